"""What each output has yet to take."""

import json
import sqlite3
from collections.abc import Iterable
from dataclasses import replace

from flowjury.detection.incidents.incident import Incident
from flowjury.store import incidents


def add(db: sqlite3.Connection, incident: int, outputs: Iterable[str]) -> None:
    """Also for any output that had an earlier revision, so that it hears of a withdrawal."""
    rows = [(incident, output) for output in outputs]
    db.executemany("INSERT OR IGNORE INTO audiences VALUES (?, ?)", rows)
    db.execute(
        "INSERT OR REPLACE INTO outbox"
        " SELECT NULL, output, incident FROM audiences WHERE incident = ?",
        [incident],
    )


def number_of(db: sqlite3.Connection, key: str) -> int:
    return db.execute("SELECT number FROM incidents WHERE id = ?", [key]).fetchone()[0]


def last_told(db: sqlite3.Connection, key: str) -> tuple[Incident | None, set[str]]:
    """An incident's latest revision, if it has one, and the outputs that had any."""
    told = [stored.incident for stored in incidents.where(db, "id = ?", [key])]
    query = "SELECT output FROM audiences JOIN incidents ON incident = number WHERE id = ?"
    return next(iter(told), None), {output for (output,) in db.execute(query, [key])}


def repeats(incident: Incident, before: Incident) -> bool:
    """Whether the store would make no revision of it."""
    body = json.dumps(before.as_json())
    return incidents.adds_nothing(replace(incident, revision=before.revision), body)


def renumber(db: sqlite3.Connection, incident: int, revision: int) -> None:
    """Raise the number of an incident's latest revision to that under which outputs know it."""
    query = "SELECT revision, body FROM incidents JOIN bodies ON incident = number WHERE number = ?"
    stored, body = db.execute(query, [incident]).fetchone()
    if stored < revision:
        body = json.dumps(json.loads(body) | {"revision": revision})
        db.execute("UPDATE bodies SET body = ? WHERE incident = ?", [body, incident])
        db.execute("UPDATE incidents SET revision = ? WHERE number = ?", [revision, incident])
        db.execute(
            "UPDATE revisions SET revision = ? WHERE incident = ? AND revision = ?",
            [revision, incident, stored],
        )


def waiting(
    db: sqlite3.Connection, output: str, limit: int, after: int = 0
) -> list[tuple[int, Incident]]:
    """The oldest past number `after`, each with the number that `taken` wants."""
    rows = db.execute(
        "SELECT number, body FROM outbox JOIN bodies USING (incident)"
        " WHERE output = ? AND number > ? ORDER BY number LIMIT ?",
        [output, after, limit],
    )
    return [(number, Incident.from_json(json.loads(body))) for number, body in rows]


def taken(db: sqlite3.Connection, numbers: Iterable[int]) -> None:
    """A revision that came meanwhile has another number, and so still waits."""
    db.executemany("DELETE FROM outbox WHERE number = ?", [(number,) for number in numbers])


def backlog(db: sqlite3.Connection) -> dict[str, int]:
    return dict(db.execute("SELECT output, count(*) FROM outbox GROUP BY output").fetchall())
