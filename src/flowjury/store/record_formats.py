"""Packed records, which carry the description of their fields with them."""

import functools
import json
import sqlite3
import zlib
from collections.abc import Iterable

import numpy as np

from flowjury.flows.features.catalog import FEATURE_VERSION


def layout_of(db: sqlite3.Connection, dtype: np.dtype) -> int:
    key = FEATURE_VERSION, json.dumps(dtype.descr)
    db.execute("INSERT OR IGNORE INTO layouts VALUES (NULL, ?, ?)", key)
    found = db.execute("SELECT number FROM layouts WHERE feature_version = ? AND fields = ?", key)
    return found.fetchone()[0]


def pack(record: bytes) -> bytes:
    return zlib.compress(record, 1)


def unpack(db: sqlite3.Connection, layout: int, packed: Iterable[bytes]) -> np.ndarray:
    (fields,) = db.execute("SELECT fields FROM layouts WHERE number = ?", [layout]).fetchone()
    return np.frombuffer(b"".join(map(zlib.decompress, packed)), _dtype(fields))


@functools.lru_cache(maxsize=16)
def _dtype(fields: str) -> np.dtype:
    return np.lib.format.descr_to_dtype(json.loads(fields))
