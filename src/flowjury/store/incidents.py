"""Saves incidents and finds them again."""

import json
import sqlite3
from dataclasses import dataclass, replace
from typing import Any, Literal

from flowjury.detection.incidents.incident import Incident
from flowjury.detection.incidents.severity import SUCCESS
from flowjury.detection.juror import SEVERITIES, Severity
from flowjury.errors import InputError

KEPT_REVISIONS = 20  # the first so many, and the latest so many

Status = Literal["open", "confirmed", "dismissed", "allowed", "withdrawn"]

JOINED = "incidents LEFT JOIN verdicts ON verdicts.incident = incidents.number"
STATUS = """CASE WHEN attack THEN 'confirmed' WHEN hidden_by THEN 'allowed'
    WHEN NOT attack THEN 'dismissed' WHEN withdrawn THEN 'withdrawn' ELSE 'open' END"""
RANK = "severity DESC, direction = 'inbound', last_seen DESC, incidents.number DESC"


@dataclass(frozen=True)
class Stored:
    """An incident's latest revision, and what has been decided about it."""

    number: int
    incident: Incident
    status: Status
    label: str
    note: str
    hidden_by: int | None  # the number of an allow rule
    lapse: str  # why it is no longer a false alarm, until the next verdict


@dataclass(frozen=True)
class Filter:
    """Times are seconds since 1970. `severity` is the least that passes."""

    since: float | None = None
    until: float | None = None
    host: str | None = None
    kind: str | None = None
    severity: Severity = "medium"
    statuses: tuple[Status, ...] = ("open", "confirmed")

    def sql(self) -> tuple[str, list[Any]]:
        """A condition on JOINED, and its parameters."""
        terms = {
            "severity >= ?": SEVERITIES.index(self.severity),
            "last_seen >= ?": self.since,
            "first_seen <= ?": self.until,
            "kind = ?": self.kind,
            "incidents.number IN (SELECT incident FROM parties WHERE address = ?)": self.host,
        }
        given = {term: value for term, value in terms.items() if value is not None}
        status = f"{STATUS} IN ({', '.join('?' * len(self.statuses))})"
        return " AND ".join([*given, status]), [*given.values(), *self.statuses]


def save(db: sqlite3.Connection, incident: Incident, now: float) -> tuple[int, Incident | None]:
    """Its number in the store and, unless it says nothing new, its new revision."""
    before = db.execute(
        "SELECT * FROM incidents JOIN bodies ON incident = number WHERE id = ?",
        [incident.id],
    ).fetchone()
    if before and adds_nothing(replace(incident, revision=before["revision"]), before["body"]):
        return before["number"], None
    incident = replace(incident, revision=before["revision"] + 1 if before else 1)
    row = {
        **{name: getattr(incident, name) for name in ("id", "revision", "kind", "direction")},
        "severity": SEVERITIES.index(incident.severity),
        "first_seen": incident.first_seen.timestamp(),
        "last_seen": incident.last_seen.timestamp(),
        "flows": incident.flows,
        "withdrawn": incident.withdrawn,
        "updated": now,
    }
    names, places = ", ".join(row), ", ".join(f":{name}" for name in row)
    written = db.execute(
        f"INSERT INTO incidents ({names}) VALUES ({places})"
        f" ON CONFLICT (id) DO UPDATE SET ({names}) = ({places})",
        row,
    )
    row["number"] = number = before["number"] if before else written.lastrowid or 0
    db.execute("INSERT OR REPLACE INTO bodies VALUES (?, ?)", [number, _body(incident)])
    db.execute(
        "INSERT INTO revisions VALUES (:number, :revision, :last_seen, :severity, :flows)", row
    )
    db.execute(
        "DELETE FROM revisions WHERE incident = ? AND revision > ? AND revision <= ?",
        [number, KEPT_REVISIONS, incident.revision - KEPT_REVISIONS],
    )
    parties = [(number, *party) for party in incident.all_parties()]
    db.executemany("INSERT OR IGNORE INTO parties VALUES (?, ?, ?)", parties)
    return number, incident


def adds_nothing(incident: Incident, body: str) -> bool:
    """Whether the stored `body` says all that the incident does."""
    told = Incident.from_json(fields := json.loads(body))
    if "folded" not in fields:  # as release 0.1.0 stored it
        incident = replace(incident, folded=())
    if _body(incident) == _body(told):
        return True
    if incident.withdrawn == told.withdrawn and _is_part_of(incident, told):
        return True
    # A sensor that starts again words all open incidents at once, and has time to explain few.
    explained = replace(incident, votes=told.votes, factors=told.factors)
    return len(incident.factors) < len(told.factors) and _body(explained) == _body(told)


def _is_part_of(part: Incident, whole: Incident) -> bool:
    """Whether it has less of the same traffic. A login that worked shows only in `raised_by`."""
    less, more = (
        (i.flows, i.packets, i.last_seen.timestamp(), SUCCESS in i.raised_by) for i in (part, whole)
    )
    graver = SEVERITIES.index(part.severity) > SEVERITIES.index(whole.severity)
    return less != more and not graver and all(a <= b for a, b in zip(less, more, strict=True))


def _body(incident: Incident) -> str:
    return json.dumps(incident.as_json())


def find(db: sqlite3.Connection, wanted: Filter, limit: int = -1, offset: int = 0) -> list[Stored]:
    """The most severe first; then those that start at home; then the latest."""
    condition, values = wanted.sql()
    rows = db.execute(
        f"SELECT incidents.number FROM {JOINED} WHERE {condition} ORDER BY {RANK} LIMIT ? OFFSET ?",
        [*values, limit, offset],
    )
    found = (_read(db, "incidents.number", number) for (number,) in rows.fetchall())
    return [stored for stored in found if stored]


def count(db: sqlite3.Connection, wanted: Filter) -> int:
    condition, values = wanted.sql()
    return db.execute(f"SELECT count(*) FROM {JOINED} WHERE {condition}", values).fetchone()[0]


def get(db: sqlite3.Connection, incident_id: str) -> Stored:
    stored = _read(db, "id", incident_id.strip().lower())
    if not stored:
        raise InputError(incident_id, "the store holds no such incident")
    return stored


def _read(db: sqlite3.Connection, column: str, value: object) -> Stored | None:
    row = db.execute(
        f"SELECT incidents.number, body, {STATUS}, coalesce(label, ''), coalesce(note, ''),"
        f" hidden_by, coalesce(account, '') FROM {JOINED}"
        " JOIN bodies ON bodies.incident = incidents.number"
        f" LEFT JOIN lapses ON lapses.incident = incidents.number WHERE {column} = ?",
        [value],
    ).fetchone()
    return Stored(row[0], Incident.from_json(json.loads(row[1])), *row[2:]) if row else None
