"""How much traffic there was in each minute."""

import sqlite3
from collections.abc import Mapping

import numpy as np


def save(db: sqlite3.Connection, minutes: Mapping[int, np.ndarray], now: float, add: bool) -> None:
    """Without `add`, the larger count stands, so that a file can be read twice."""
    merged = "{0} = {0} + excluded.{0}" if add else "{0} = max({0}, excluded.{0})"
    changes = ", ".join(map(merged.format, ("flows", "packets", "bytes")))
    db.executemany(
        "INSERT INTO traffic VALUES (?, ?, ?, ?, ?)"
        f" ON CONFLICT (minute) DO UPDATE SET {changes}, updated = excluded.updated",
        [(minute, *map(int, counts), now) for minute, counts in minutes.items()],
    )
