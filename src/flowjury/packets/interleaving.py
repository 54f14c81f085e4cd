"""Merges captures that cover the same time, such as the two directions of a tap."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

MAX_OPEN = 16
# A later file joins only when the open ones are this far past its start, in nanoseconds, so that
# rotated files are read one after another even if their packets are a little out of order.
SLACK = 10_000_000

Chunk = tuple[np.ndarray, np.ndarray]  # bytes, and the frames in them


class _Reading:
    """One open capture, and the frames of its current chunk that have not been passed on."""

    def __init__(self, chunks: Iterator[Chunk], start: int) -> None:
        self._chunks, self.latest = chunks, start
        self.turns = np.zeros(0, np.int64)

    def refill(self) -> bool:
        """Returns whether it still has frames."""
        if not len(self.turns) and (chunk := next(self._chunks, None)):
            self.chunk, self.frames = chunk
            self.turns = np.maximum.accumulate(self.frames["time"].clip(self.latest))
            self.latest = int(self.turns[-1])
        return bool(len(self.turns))

    def take(self, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        taken = self.chunk, self.frames[:count], self.turns[:count]
        self.frames, self.turns = self.frames[count:], self.turns[count:]
        return taken


def interleave(captures: Sequence[tuple[int, Callable[[], Iterator[Chunk]]]]) -> Iterator[Chunk]:
    """Each capture is its first time and a function that reads it. Each keeps its own order."""
    if len(captures) == 1:
        yield from captures[0][1]()
        return
    waiting = list(reversed(captures))
    readings: list[_Reading] = []
    while waiting or readings:
        joins = waiting[-1][0] + SLACK if waiting and len(readings) < MAX_OPEN else None
        if not readings or (joins and all(r.turns[0] > joins for r in readings)):
            start, read = waiting.pop()
            readings.append(_Reading(read(), start + SLACK if readings else start))
        else:
            yield _next_chunk(readings, joins)
        readings = [reading for reading in readings if reading.refill()]


def _next_chunk(readings: list[_Reading], joins: int | None) -> Chunk:
    """All frames that no unread one can precede. Of equal times, the earlier file's come first."""
    horizon, owner = min((reading.latest, number) for number, reading in enumerate(readings))
    if joins and joins < horizon:
        horizon, owner = joins, len(readings)
    parts = [
        reading.take(int(reading.turns.searchsorted(horizon + (number <= owner))))
        for number, reading in enumerate(readings)
    ]
    parts = [part for part in parts if len(part[1])]
    if len(parts) == 1:
        return parts[0][:2]
    pieces, moved, size = [], [], 0
    for chunk, frames, _ in parts:
        first, last = int(frames["start"][0]), int(frames["end"][-1])
        pieces.append(chunk[first:last])
        moved.append(frames.copy())
        for field in ("start", "end"):
            moved[-1][field] += size - first
        size += last - first
    order = np.concatenate([turns for *_, turns in parts]).argsort(kind="stable")
    return np.concatenate(pieces), np.concatenate(moved)[order]
