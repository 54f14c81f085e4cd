"""How much traffic each sensor saw in each minute."""

import sqlite3
from collections.abc import Mapping

import numpy as np

from flowjury.store.database import sensor_column

_MOST_ROWS = 1 << 20  # two years of one sensor


def save(
    db: sqlite3.Connection,
    minutes: Mapping[int, np.ndarray],
    now: float,
    add: bool,
    sensor: str | None = None,
) -> None:
    """Without `add`, a sensor's larger count stands, so that a file can be read twice."""
    merged = "{0} = {0} + excluded.{0}" if add else "{0} = max({0}, excluded.{0})"
    changes = ", ".join(map(merged.format, ("flows", "packets", "bytes")))
    name = sensor_column(sensor)
    db.executemany(
        "INSERT INTO traffic VALUES (?, ?, ?, ?, ?, ?)"
        f" ON CONFLICT (minute, sensor) DO UPDATE SET {changes}, updated = excluded.updated",
        [(minute, name, *map(int, counts), now) for minute, counts in minutes.items()],
    )


def total(db: sqlite3.Connection, start: int, end: int) -> tuple[int, int]:
    """The flows and the bytes of all sensors, from one whole minute up to another."""
    query = "SELECT total(flows), total(bytes) FROM traffic WHERE minute >= ? AND minute < ?"
    flows, size = db.execute(query, [start // 60, end // 60]).fetchone()
    return int(flows), int(size)


def prune(db: sqlite3.Connection, updated_before: float) -> None:
    db.execute("DELETE FROM traffic WHERE updated < ?", [updated_before])
    db.execute(
        "DELETE FROM traffic WHERE (minute, sensor) IN (SELECT minute, sensor FROM traffic"
        " ORDER BY updated, minute LIMIT max((SELECT count(*) FROM traffic) - ?, 0))",
        [_MOST_ROWS],
    )
