"""An analyst's word on an incident: it was an attack, or a false alarm.

A note and a label outlast the verdict. Where one is a parameter, None keeps it and "" erases it.
"""

import json
import re
import sqlite3
from collections.abc import Sequence

from flowjury.detection.cases import is_case
from flowjury.detection.incidents.records import LISTED
from flowjury.detection.juror import SEVERITIES
from flowjury.detection.kinds import CASE, kind_of
from flowjury.errors import InputError
from flowjury.store import cases, incidents, suppression
from flowjury.store.incidents import AMONG, BARE_ID, Stored

MAX_NOTE = 2000

_NAME = re.compile(r"[a-z][a-z0-9_]{0,39}")
_DROP_EMPTY = "DELETE FROM verdicts WHERE incident = ? AND attack IS NULL AND label || note = ''"


def give(
    db: sqlite3.Connection,
    stored: Stored,
    attack: bool,
    now: float,
    note: str | None = None,
    label: str | None = None,
) -> None:
    """Replaces an earlier verdict."""
    if label and not attack:
        raise InputError(label, "only a confirmed incident takes a label")
    annotate(db, stored, now, note, label)
    if _set(db, stored.number, attack, now):
        db.execute("DELETE FROM lapses WHERE incident = ?", [stored.number])
    db.execute("DELETE FROM given_with WHERE incident = ?", [stored.number])  # it is its own
    pass_to_members(db, stored, attack, now)


def pass_to_members(db: sqlite3.Connection, case: Stored, attack: bool, now: float) -> None:
    """A case's verdict and label go to its open members. A low one is too weak to be confirmed."""
    for member in cases.own_members(db, case):
        if member.status == "open" and (member.incident.is_alarm or not attack):
            label = member.label or incidents.get(db, case.incident.key).label
            give(db, member, attack, now, label=label if attack else None)
            db.execute("INSERT INTO given_with VALUES (?, ?)", [member.number, case.number])


def annotate(
    db: sqlite3.Connection, stored: Stored, now: float, note: str | None, label: str | None
) -> None:
    """Leaves the verdict as it is, and needs none."""
    if note and len(note) > MAX_NOTE:
        raise InputError("the note", f"has {len(note):,} characters, and the limit is {MAX_NOTE:,}")
    words = {
        "incident": stored.number,
        "note": note and note.strip().encode(errors="replace").decode(),
        "label": label and label.strip() and attack_name(label),
        "now": now,
    }
    db.execute(
        "INSERT INTO verdicts (incident, label, note, given)"
        " VALUES (:incident, coalesce(:label, ''), coalesce(:note, ''), :now)"
        " ON CONFLICT (incident)"
        " DO UPDATE SET label = coalesce(:label, label), note = coalesce(:note, note)",
        words,
    )
    db.execute(_DROP_EMPTY, [stored.number])


def take_back(db: sqlite3.Connection, stored: Stored) -> None:
    """An allow rule or a signature that was made from the incident stays."""
    if not _set(db, stored.number, None, None):
        raise InputError(stored.incident.key, "has no verdict to take back")


def _set(db: sqlite3.Connection, incident: int, attack: bool | None, now: float | None) -> bool:
    """Whether that changes the verdict. If so it gets a new number, by which a sensor notices."""
    query = "SELECT attack, label, note, given FROM verdicts WHERE incident = ?"
    before, label, note, given = db.execute(query, [incident]).fetchone() or (None, "", "", now)
    if before == attack:
        return False
    db.execute(
        "INSERT OR REPLACE INTO verdicts (incident, attack, label, note, given)"
        " VALUES (?, ?, ?, ?, coalesce(?, ?))",
        [incident, attack, label, note, now, given],
    )
    db.execute(_DROP_EMPTY, [incident])
    db.execute("DELETE FROM allowed_with WHERE incident = ?", [incident])
    db.execute("DELETE FROM given_with WHERE incident = ?", [incident])
    suppression.review(db, [incident])
    if before == 0:
        cases.restore(db, [incident])
    followers = db.execute("SELECT incident FROM given_with WHERE holder = ?", [incident])
    for (member,) in followers.fetchall():
        _set(db, member, None, None)
    return True


def judged(db: sqlite3.Connection) -> list[Stored]:
    """The incidents that have a verdict, by id. A case's flows are its members', so it is none."""
    return incidents.where(db, "attack IS NOT NULL AND kind != ? ORDER BY id", [CASE])


def dismissed_among(db: sqlite3.Connection, ids: Sequence[str]) -> list[Stored]:
    """The false alarms with these ids, at any sensor."""
    dismissed = "incidents.number IN (SELECT incident FROM verdicts WHERE NOT attack)"
    return incidents.where(db, f"{dismissed} AND {BARE_ID} {AMONG}", [json.dumps(ids)])


def reopen_if_outgrown(db: sqlite3.Connection, dismissed: Stored) -> None:
    """A crowd takes the id of its first member, whose verdict must not hide those who join it."""
    before, stored = dismissed.incident, incidents.get(db, dismissed.incident.key)
    if stored.hidden_by:
        return
    if is_case(before) and _has_new_alarm(db, stored, before.members):
        change = "another alarm joined it"
    elif SEVERITIES.index(stored.incident.severity) > SEVERITIES.index(before.severity):
        change = "its severity rose"
    elif before.source_count < min(stored.incident.source_count, LISTED):
        change = "another source joined it"
    else:
        return
    account = f"It was a false alarm until {change}."
    if stored.note:
        account += f" The note was: {stored.note}"
    db.execute("DELETE FROM given_with WHERE holder = ?", [stored.number])  # they stay dismissed
    take_back(db, stored)
    db.execute("INSERT OR REPLACE INTO lapses VALUES (?, ?)", [stored.number, account])


def _has_new_alarm(db: sqlite3.Connection, case: Stored, known: Sequence[str]) -> bool:
    """A host has one case a day, so the verdict on it must not hide the next infection."""
    return any(
        member.status == "open"
        and member.incident.is_alarm
        and (member.incident.source_count == 1 or member.incident.id not in known)
        for member in cases.members(db, case)
    )


def attack_name(text: str) -> str:
    """A label or a signature's name, spelled as kinds are.

    >>> attack_name(" Data-theft ")
    'data_theft'
    """
    name = re.sub(r"[ -]+", "_", text.strip().lower())
    if not _NAME.fullmatch(name):
        cause = "a name has up to 40 letters, digits and underscores, and starts with a letter"
        raise InputError(text[:60] or "the name", cause)
    if name == "normal" or kind_of(name).unexplained:
        raise InputError(name, "cannot be the name of an attack")
    return name
