"""Rows of any number of logs in start order, in bounded memory.

A log is written as flows end, so a long flow's row comes after those of many that began later.
The latest `HELD_ROWS` rows wait, and the earliest of them leave. Both steps here count rows, so
no result depends on the size of a block or on where a file ends.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from flowjury.readers.log import ANSWER, ROW

HELD_ROWS = 1 << 20
STEP_ROWS = 1 << 17
MOST_OPEN_FILES = 16
STALE_ROWS, STALE_SECONDS = 100, 1000

_NEVER = np.iinfo(np.int64).max


class _Cursor:
    """A file's unread rows. A row's `reach` is the latest start up to it, so it never falls."""

    def __init__(self, time: int, batches: Iterator[np.ndarray]) -> None:
        self._batches = (rows for rows in batches if len(rows))
        self.rows, self.reach = np.empty(0, ROW), np.empty(0, np.int64)
        self.latest = time

    def refill(self) -> bool:
        """Whether any rows are left."""
        if not len(self.rows) and (rows := next(self._batches, None)) is not None:
            self.rows, self.reach = rows, np.maximum.accumulate(rows["start"]).clip(self.latest)
            self.latest = int(self.reach[-1])
        return len(self.rows) > 0

    def take(self, horizon: int) -> tuple[np.ndarray, np.ndarray]:
        count = np.searchsorted(self.reach, horizon, "right")
        taken = self.rows[:count], self.reach[:count]
        self.rows, self.reach = self.rows[count:], self.reach[count:]
        return taken


def interleave(files: Sequence[tuple[int, Iterator[np.ndarray]]]) -> Iterator[np.ndarray]:
    """The rows of files, each given with its first time, as if one sensor had logged them."""
    waiting = sorted((_Cursor(*file) for file in files), key=lambda cursor: cursor.latest)
    cursors: list[_Cursor] = []
    while (cursors := [cursor for cursor in cursors if cursor.refill()]) or waiting:
        horizon = min((cursor.latest for cursor in cursors), default=_NEVER)
        if waiting and waiting[0].latest < horizon and len(cursors) < MOST_OPEN_FILES:
            cursors.append(waiting.pop(0))
            continue
        rows, reaches = zip(*(cursor.take(horizon) for cursor in cursors), strict=True)
        if len(rows) == 1:
            yield rows[0]
        else:
            yield np.concatenate(rows).take(np.argsort(np.concatenate(reaches), kind="stable"))


class Sorter:
    """Sorts rows by start, exactly unless one comes over `held` rows after a later one.

    Such a row leaves as soon as it can. When most rows are that late, time has gone back: all
    that wait leave first, and the order starts anew.
    """

    def __init__(self, held: int = HELD_ROWS, step: int = STEP_ROWS) -> None:
        self._step = step
        self._pool = np.empty(held + step, ROW)
        self._free = np.arange(held + step)
        self._slots = self._starts = np.empty(0, np.int64)
        self._left = -_NEVER

    def sort(self, batches: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Steps of rows. A row's `time` is its start or, if it is late, that of the row before."""
        for rows in _in_steps(batches, self._step):
            if len(rows) == self._step and np.median(rows["start"]) < self._left:
                yield from self._flush()
            self._hold(rows)
            if not len(self._free):
                yield self._release()
        yield from self._flush()

    def _flush(self) -> Iterator[np.ndarray]:
        while len(self._slots):
            yield self._release()
        self._left = -_NEVER

    def _hold(self, rows: np.ndarray) -> None:
        slots, self._free = self._free[: len(rows)], self._free[len(rows) :]
        _opaque(self._pool)[slots] = _opaque(rows)
        starts = np.concatenate([self._starts, rows["start"]])
        order = np.argsort(starts, kind="stable")
        self._slots, self._starts = np.concatenate([self._slots, slots])[order], starts[order]

    def _release(self) -> np.ndarray:
        slots, self._slots = self._slots[: self._step], self._slots[self._step :]
        rows = self._pool.take(slots)
        rows["time"] = self._starts[: len(slots)].clip(self._left)
        self._left = int(rows["time"][-1])
        self._starts, self._free = self._starts[len(slots) :], np.concatenate([self._free, slots])
        return rows


class Arrivals:
    """Orders the rows of a followed log as they come, holding none back.

    A row is logged within minutes of its flow's end. So when many in a row ended long before the
    latest start, time has gone back or that start was wrong, and the order starts anew.
    """

    def __init__(self) -> None:
        self._left, self._stale = -_NEVER, 0

    def sort(self, rows: np.ndarray) -> np.ndarray:
        """A flow's `time` is its start or, if it is late, the latest start before it."""
        rows = rows.take(np.argsort(rows["start"], kind="stable"))
        if len(flows := rows[rows["kind"] < ANSWER]):
            stale = int(flows["end"].max()) + STALE_SECONDS * 1_000_000_000 < self._left
            self._stale = self._stale + len(flows) if stale else 0
            if self._stale >= STALE_ROWS:
                self._left, self._stale = -_NEVER, 0
            rows["time"] = rows["start"].clip(self._left)
            self._left = max(self._left, int(flows["start"][-1]))
        return rows


def _opaque(rows: np.ndarray) -> np.ndarray:
    """NumPy copies plain bytes several times as fast as records."""
    return rows.view(f"V{ROW.itemsize}")


def _in_steps(batches: Iterable[np.ndarray], size: int) -> Iterator[np.ndarray]:
    """The rows in arrays of one size, but for the last. Each is overwritten by the next."""
    step, filled = np.empty(size, ROW), 0
    for rows in batches:
        while len(rows):
            count = min(len(rows), size - filled)
            _opaque(step)[filled : filled + count] = _opaque(rows[:count])
            rows, filled = rows[count:], filled + count
            if filled == size:
                yield step
                filled = 0
    if filled:
        yield step[:filled]
