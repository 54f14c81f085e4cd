"""An analyst's word on an incident: it was an attack, or a false alarm."""

import json
import re
import sqlite3
from collections.abc import Sequence

from flowjury.detection.ballot import SEVERITIES
from flowjury.detection.evidence import LISTED
from flowjury.errors import InputError
from flowjury.store import hiding, incidents
from flowjury.store.incidents import JOINED, Stored

MAX_NOTE = 2000

_NAME = re.compile(r"[a-z][a-z0-9_]{0,39}")


def give(
    db: sqlite3.Connection,
    stored: Stored,
    attack: bool,
    now: float,
    note: str = "",
    label: str = "",
) -> None:
    """Replaces an earlier verdict. One that agrees keeps the note and label that it omits."""
    if len(note) > MAX_NOTE:
        raise InputError("the note", f"has {len(note):,} characters, and the limit is {MAX_NOTE:,}")
    if label.strip() and not attack:
        raise InputError(label, "only a confirmed incident takes a label")
    label = attack_name(label) if label.strip() else ""
    note = note.strip().encode(errors="replace").decode()
    before = db.execute(
        "SELECT label, note FROM verdicts WHERE incident = ? AND attack = ?",
        [stored.number, attack],
    ).fetchone()
    if before:
        label, note = label or before["label"], note or before["note"]
        if (label, note) == tuple(before):
            return
    db.execute(
        "INSERT OR REPLACE INTO verdicts (incident, attack, label, note, given)"
        " VALUES (?, ?, ?, ?, ?)",
        [stored.number, attack, label, note, now],
    )
    db.execute("DELETE FROM lapses WHERE incident = ?", [stored.number])
    hiding.review(db, [stored.number])


def take_back(db: sqlite3.Connection, stored: Stored) -> None:
    """An allow rule or a signature that was made from the incident stays."""
    if not db.execute("DELETE FROM verdicts WHERE incident = ?", [stored.number]).rowcount:
        raise InputError(stored.incident.id, "has no verdict to take back")
    hiding.review(db, [stored.number])


def dismissed_among(db: sqlite3.Connection, ids: Sequence[str]) -> list[Stored]:
    query = f"SELECT id FROM {JOINED} WHERE NOT attack AND id IN (SELECT value FROM json_each(?))"
    return [incidents.get(db, name) for (name,) in db.execute(query, [json.dumps(ids)]).fetchall()]


def reopen_if_outgrown(db: sqlite3.Connection, dismissed: Stored) -> None:
    """A crowd takes the id of its first member, whose verdict must not hide those who join it."""
    before, stored = dismissed.incident, incidents.get(db, dismissed.incident.id)
    if stored.hidden_by:
        return
    if SEVERITIES.index(stored.incident.severity) > SEVERITIES.index(before.severity):
        change = "its severity rose"
    elif before.source_count < min(stored.incident.source_count, LISTED):
        change = "another source joined it"
    else:
        return
    account = f"It was a false alarm until {change}."
    account += f" The note was: {stored.note}" * bool(stored.note)
    take_back(db, stored)
    db.execute("INSERT OR REPLACE INTO lapses VALUES (?, ?)", [stored.number, account])


def attack_name(text: str) -> str:
    """A label or a signature's name, spelled as kinds are.

    >>> attack_name(" Data-theft ")
    'data_theft'
    """
    name = re.sub(r"[ -]+", "_", text.strip().lower())
    if not _NAME.fullmatch(name):
        cause = "a name has up to 40 letters, digits and underscores, and starts with a letter"
        raise InputError(text[:60] or "the name", cause)
    if name in ("normal", "anomaly"):
        raise InputError(name, "cannot be the name of an attack")
    return name
