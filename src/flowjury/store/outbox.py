"""What each output has yet to take."""

import json
import sqlite3
from collections.abc import Iterable

from flowjury.detection.incidents import Incident


def add(db: sqlite3.Connection, incident: int, outputs: Iterable[str]) -> None:
    """Also for any output that had an earlier revision, so that it hears of a withdrawal."""
    rows = [(incident, output) for output in outputs]
    db.executemany("INSERT OR IGNORE INTO audiences VALUES (?, ?)", rows)
    db.execute(
        "INSERT OR REPLACE INTO outbox"
        " SELECT NULL, output, incident FROM audiences WHERE incident = ?",
        [incident],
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
