"""Counts and rankings over many incidents. None of them reads an incident's body."""

import json
import sqlite3
from collections.abc import Sequence
from typing import NamedTuple

from flowjury.store.incidents import JOINED, RANK, Filter


class SeverityCounts(NamedTuple):
    low: int
    medium: int
    high: int

    @property
    def alarms(self) -> int:
        return self.medium + self.high


class Side(NamedTuple):
    """The sources or the targets of one incident."""

    kind: str
    severity: int
    direction: str
    role: str
    addresses: list[str]


class Revision(NamedTuple):
    last_seen: float
    severity: int
    flows: int


def extent(db: sqlite3.Connection) -> tuple[float, float] | None:
    """The times of the earliest and the latest traffic, or None if the store holds none."""
    first, last = db.execute(
        "SELECT min(time), max(time) FROM ("
        " SELECT min(minute) * 60 AS time FROM traffic UNION ALL"
        " SELECT max(minute) * 60 + 59 FROM traffic UNION ALL"
        " SELECT min(last_seen) FROM incidents UNION ALL SELECT max(last_seen) FROM incidents)"
    ).fetchone()
    return None if first is None else (first, last)


def span(db: sqlite3.Connection, wanted: Filter) -> tuple[int, float, float]:
    """The number of incidents, and the first and last sight of any. All are 0 if there is none."""
    condition, values = wanted.sql()
    times = "coalesce(min(first_seen), 0), coalesce(max(last_seen), 0)"
    query = f"SELECT count(*), {times} FROM {JOINED} WHERE {condition}"
    return tuple(db.execute(query, values).fetchone())


def tally(db: sqlite3.Connection, wanted: Filter) -> SeverityCounts:
    condition, values = wanted.sql()
    counts = ", ".join(f"count(*) FILTER (WHERE severity = {level})" for level in range(3))
    return SeverityCounts(
        *db.execute(f"SELECT {counts} FROM {JOINED} WHERE {condition}", values).fetchone()
    )


def kinds(db: sqlite3.Connection) -> list[str]:
    return sorted(kind for (kind,) in db.execute("SELECT DISTINCT kind FROM incidents"))


def starts(
    db: sqlite3.Connection, wanted: Filter, origin: int, step: int
) -> dict[int, SeverityCounts]:
    """The incidents that began in each `step` seconds from `origin`."""
    condition, values = wanted.sql()
    rows = db.execute(
        "SELECT CAST(first_seen - ? AS INTEGER) / ? AS place,"
        " sum(severity = 0), sum(severity = 1), sum(severity = 2)"
        f" FROM {JOINED} WHERE first_seen >= ? AND {condition} GROUP BY place",
        [origin, step, origin, *values],
    )
    return {place: SeverityCounts(*counts) for place, *counts in rows}


def traffic(db: sqlite3.Connection, start: int, end: int) -> tuple[int, int]:
    """The flows and the bytes from one whole minute up to another."""
    flows, size = db.execute(
        "SELECT total(flows), total(bytes) FROM traffic WHERE minute >= ? AND minute < ?",
        [start // 60, end // 60],
    ).fetchone()
    return int(flows), int(size)


def sides(db: sqlite3.Connection, wanted: Filter, limit: int, most: int) -> list[Side]:
    """Of the `limit` highest-ranked incidents, the sides that have at most `most` hosts."""
    condition, values = wanted.sql()
    ends = ", ".join(
        "(SELECT group_concat(address, ' ') FROM (SELECT address FROM parties"
        f" WHERE incident = ranked.number AND role = '{role}' LIMIT {most + 1}))"
        for role in ("source", "target")
    )
    rows = db.execute(
        f"SELECT kind, severity, direction, {ends} FROM"
        f" (SELECT incidents.number, kind, severity, direction FROM {JOINED}"
        f" WHERE {condition} ORDER BY {RANK} LIMIT ?) AS ranked",
        [*values, limit],
    )
    return [
        Side(kind, severity, direction, role, addresses.split())
        for kind, severity, direction, sources, targets in rows
        for role, addresses in (("source", sources), ("target", targets))
        if addresses and addresses.count(" ") < most
    ]


def started_by(
    db: sqlite3.Connection, wanted: Filter, hosts: Sequence[str], limit: int
) -> dict[str, list[str]]:
    """By id, the highest-ranked incidents with some of these hosts as sources, and those hosts."""
    condition, values = wanted.sql()
    rows = db.execute(
        f"SELECT id, group_concat(address, ' ') FROM {JOINED}"
        " JOIN parties ON parties.incident = incidents.number AND role = 'source'"
        f" WHERE address IN (SELECT value FROM json_each(?)) AND {condition}"
        f" GROUP BY incidents.number ORDER BY {RANK} LIMIT ?",
        [json.dumps(hosts), *values, limit],
    )
    return {name: sources.split() for name, sources in rows}


def nearest(db: sqlite3.Connection, wanted: Filter, time: float, limit: int) -> list[str]:
    """The ids of the incidents that began nearest to a time, the nearest first."""
    return _ids(db, wanted, f"abs(first_seen - {time:f})", limit, 0)


def latest(db: sqlite3.Connection, wanted: Filter, limit: int, offset: int) -> list[str]:
    """The ids of the incidents, the last seen first."""
    return _ids(db, wanted, "-last_seen", limit, offset)


def _ids(db: sqlite3.Connection, wanted: Filter, order: str, limit: int, offset: int) -> list[str]:
    condition, values = wanted.sql()
    rows = db.execute(
        f"SELECT id FROM {JOINED} WHERE {condition} ORDER BY {order}, id LIMIT ? OFFSET ?",
        [*values, limit, offset],
    )
    return [found for (found,) in rows]


def revisions(db: sqlite3.Connection, incident: int) -> list[Revision]:
    query = "SELECT last_seen, severity, flows FROM revisions WHERE incident = ? ORDER BY revision"
    return [Revision(*row) for row in db.execute(query, [incident])]


def confirmed(db: sqlite3.Connection) -> int:
    return db.execute("SELECT count(*) FROM verdicts WHERE attack").fetchone()[0]
