"""Copies the rows that still matter out of hash tables, and back into new ones."""

from collections.abc import Iterator

import numpy as np

from flowjury.core.lru_table import WAYS
from flowjury.flows.features.decaying_counters import Keyed, Table

MOST_ROWS = 1 << 16  # of each table

_DEPTH = 4


def tables_in(holder: object, path: str, depth: int = _DEPTH) -> Iterator[tuple[str, Table]]:
    """The tables among an object's attributes and dictionaries, named by the way to them."""
    if isinstance(holder, Keyed):
        yield path, holder.table()
    elif depth:
        parts = holder if isinstance(holder, dict) else getattr(holder, "__dict__", {})
        for name, part in parts.items():
            yield from tables_in(part, f"{path} {name}", depth - 1)


def compact(table: Table, now: float) -> dict[str, np.ndarray]:
    """The `places`, `slots` and `rows` that the table itself would keep longest."""
    places = np.flatnonzero(table.slots["tag"])
    used = table.slots["used"][places]
    if len(places) > MOST_ROWS:
        latest = np.sort(np.argpartition(used, -MOST_ROWS)[-MOST_ROWS:])
        places, used = places[latest], used[latest]
    places = places[used >= now - table.memory].astype(np.int32)
    parts = {"places": places, "slots": table.slots.take(places)}
    return parts if table.rows is None else parts | {"rows": table.rows.take(places)}


def refill(table: Table, parts: dict[str, np.ndarray]) -> None:
    """Rows are copied field by field, so a table may have gained or lost some."""
    # A search ends at the first free slot of a set, so the gaps of rows left out must be closed.
    sets = parts["places"] // WAYS
    tags = table.slots["tag"].reshape(-1, WAYS)[sets]
    same = tags == parts["slots"]["tag"][:, None]
    new = ~same.any(axis=1)
    ways = np.where(new, np.count_nonzero(tags, axis=1), same.argmax(axis=1))
    ways[new] += np.arange(new.sum()) - np.searchsorted(sets[new], sets[new])
    fits = ways < WAYS
    places = (sets * WAYS + ways)[fits]
    table.slots[places] = parts["slots"][fits]
    if table.rows is not None and "rows" in parts:
        copy_fields(table.rows, places, parts["rows"][fits])


def copy_fields(rows: np.ndarray, places: np.ndarray, saved: np.ndarray) -> None:
    for name in set(rows.dtype.names or ()) & set(saved.dtype.names or ()):
        if rows.dtype[name] == saved.dtype[name]:
            rows[name][places] = saved[name]
