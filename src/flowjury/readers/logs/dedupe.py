"""Drops the rows that another log holds too, as two exports of one hour do.

Identical rows within one log are no copies: a row that stands m times in one log and n times in
another counts max(m, n) times. Rows are the same if their start, endpoints, packets and bytes are.
The log's own id is left aside, since Zeek draws a new one each time that it reads a capture.
Events are the same if all their fields are.
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import polars as pl

from flowjury.packets.layout import ENDPOINTS
from flowjury.readers.logs.ordering import HELD_ROWS, joined
from flowjury.readers.logs.schema import ANSWER, ROW

RECENT_ROWS = 1 << 19  # of followed logs, among which a copy is found

_IDENTITY = ("start", "kind", *dict(ENDPOINTS[1:]))
_IDENTITY += ("fwd_packets", "bwd_packets", "fwd_bytes", "bwd_bytes", "name")


class Dedupe:
    """For rows in start order, where a row and its copies have one time.

    forget: is given the rows that are dropped.
    """

    def __init__(self, forget: Callable[[np.ndarray], None] = lambda rows: None) -> None:
        self.dropped, self._forget = 0, forget

    def unique(self, steps: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        waiting = np.empty(0, ROW)  # the rows of the latest time, which the next step may add to
        for step in steps:
            rows = joined([waiting, step])
            earlier = np.flatnonzero(rows["time"] != rows["time"][-1])
            ready = earlier[-1] + 1 if len(earlier) else 0
            if len(rows) - ready > HELD_ROWS:
                ready = len(rows)
            waiting = rows[ready:]
            yield self._unique(rows[:ready])
        yield self._unique(waiting)

    def _unique(self, rows: np.ndarray) -> np.ndarray:
        times, files = rows["time"], rows["file"]
        shared = times[1:][(times[1:] == times[:-1]) & (files[1:] != files[:-1])]
        if not len(shared):
            return rows
        places = np.flatnonzero(np.isin(times, shared) & (rows["kind"] < ANSWER))
        places = places[np.argsort(rows["label"][places] < 0, kind="stable")]  # labelled ones stay
        copies = places[_are_copies(_keys(rows)[places], files[places])]
        self.dropped += len(copies)
        self._forget(rows[copies])
        kept = np.ones(len(rows), bool)
        kept[copies] = False
        return rows.compress(kept)


class RecentDedupe:
    """For followed logs, whose rows come in any order and cannot wait."""

    def __init__(self, forget: Callable[[np.ndarray], None] = lambda rows: None) -> None:
        self.dropped, self._seen, self._forget = 0, 0, forget
        self._keys, self._files = np.zeros(RECENT_ROWS, np.uint64), np.zeros(RECENT_ROWS, np.int32)

    def unique(self, rows: np.ndarray, file: int) -> np.ndarray:
        """Those of one log's next rows that no other log has given."""
        places = np.flatnonzero(rows["kind"] < ANSWER)
        if not len(places):
            return rows
        keys, kept = _keys(rows)[places], np.ones(len(rows), bool)
        recent_keys, recent_files = self._keys[: self._seen], self._files[: self._seen]
        if (recent_files != file).any():
            same = pl.Series(recent_keys).is_in(pl.Series(keys).implode()).to_numpy()
            files = np.append(recent_files[same], np.full(len(keys), file))
            kept[places] = ~_are_copies(np.append(recent_keys[same], keys), files)[-len(keys) :]
        slots = np.arange(self._seen, self._seen + len(keys)) % RECENT_ROWS
        self._keys[slots], self._files[slots] = keys, file
        self._seen += len(keys)
        self.dropped += len(rows) - int(kept.sum())
        self._forget(rows[~kept])
        return rows if kept.all() else rows.compress(kept)


def _keys(rows: np.ndarray) -> np.ndarray:
    columns = {name: np.ascontiguousarray(rows[name]) for name in _IDENTITY}
    return pl.DataFrame(columns).hash_rows().to_numpy()


def _are_copies(keys: np.ndarray, files: np.ndarray) -> np.ndarray:
    """The n-th row with a key in one file is a copy if another file has given an n-th before."""
    order = np.lexsort((files, keys))
    begins = np.ones(len(keys), bool)
    begins[1:] = (np.diff(keys[order]) != 0) | (np.diff(files[order]) != 0)
    places, nth = np.arange(len(keys)), np.empty(len(keys), np.int64)
    nth[order] = places - np.maximum.accumulate(np.where(begins, places, 0))
    rows = pl.DataFrame({"key": keys, "nth": nth})
    return ~rows.select(pl.struct("key", "nth").is_first_distinct()).to_series().to_numpy()
