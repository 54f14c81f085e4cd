"""A worker's first step: some frames of an archive to packets, and a digest for the driver."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from flowjury.cluster.arrays import Excerpts, joined
from flowjury.cluster.timing import Times, times_of
from flowjury.packets import layout
from flowjury.packets.capture import Capture, CaptureReader
from flowjury.packets.decode import Decoder
from flowjury.packets.interleaving import Chunk
from flowjury.packets.layout import FRAME, LOOKUP, NO_TIME, PACKET

MOST_EXCERPT_BYTES = 1 << 29
_FRAGMENT_BYTES = 64  # of payload are kept with the headers
_KEY_BITS = 22


class NeedsOneProcess(Exception):
    """Workers cannot give the records of one process, or not sooner. The message says why."""


class Digest(NamedTuple):
    """What the ordered stages need of a piece. Packets are numbered from its first."""

    packets: int
    times: Times  # that give the clock at each of the named
    outcomes: np.ndarray
    flows: int  # roughly
    named: tuple[np.ndarray, np.ndarray, np.ndarray]  # DNS messages, and packets that name a host
    lookups: np.ndarray  # whose `packet` counts among the named
    fragments: tuple[np.ndarray, np.ndarray, np.ndarray]  # as frames


class Survey(NamedTuple):
    frames: np.ndarray  # how many come before the first cut, between each two, and after the last
    cut_short: list[str]


def decode(
    captures: Sequence[Capture], skip: int, count: int, seed: int
) -> tuple[np.ndarray, Digest]:
    """`count` frames of the captures, taken as one, after the first `skip`."""
    piece = _Piece(count, seed)
    for chunk, frames in piece.reader.frames(captures):
        piece.add(chunk, frames[skip : skip + count])
        skip, count = max(skip - len(frames), 0), count - len(frames[skip : skip + count])
        if not count:
            break
    return piece.result()


def decode_first(
    capture: Capture, cuts: np.ndarray, count: int, seed: int
) -> tuple[np.ndarray, Digest, Survey]:
    """Up to `count` frames from before the first of some times, and a survey of the whole file."""
    piece, totals = _Piece(count, seed), np.zeros(len(cuts) + 1, np.int64)
    for chunk, frames, turns in _with_turns(piece.reader.frames([capture])):
        between = np.diff(turns.searchsorted(cuts, "right"), prepend=0, append=len(turns))
        piece.add(chunk, frames[: min(between[0], max(count - totals[0], 0))])
        totals += between
    return *piece.result(), Survey(totals, piece.reader.cut_short)


def _with_turns(chunks: Iterator[Chunk]) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """A frame's turn is the latest time up to it: `interleaving` merges files by that."""
    latest = NO_TIME
    for chunk, frames in chunks:
        turns = np.maximum.accumulate(frames["time"].clip(latest))
        latest = turns.max(initial=latest)
        yield chunk, frames, turns


class _Piece:
    def __init__(self, most: int, seed: int) -> None:
        self._decoder = Decoder(seed)
        self.reader = CaptureReader(decoder=self._decoder)
        self._packets, self._times = np.empty(most, PACKET), np.empty(most, np.int64)
        self._count = self._queries = 0
        self._keys = np.zeros(1 << _KEY_BITS, bool)
        self._named = Excerpts(PACKET, "payload_start", "payload_end")
        self._fragments = Excerpts(FRAME, "start", "end")
        self._lookups: list[np.ndarray] = []

    def add(self, chunk: np.ndarray, frames: np.ndarray) -> None:
        if not len(frames):
            return
        packets, lookups = self.reader.decode(chunk, frames)
        self._keys[packets["key"] & (1 << _KEY_BITS) - 1] = True
        self._excerpt(chunk, frames, packets)
        packets["lookup"][lookups["packet"]] += self._queries
        lookups["packet"] += self._count
        self._lookups.append(joined([lookups], LOOKUP))
        rows = slice(self._count, self._count + len(packets))
        self._packets[rows].view(np.uint8)[:] = packets.view(np.uint8)
        self._times[rows] = packets["time"]
        self._count, self._queries = rows.stop, self._queries + len(lookups)

    def _excerpt(self, chunk: np.ndarray, frames: np.ndarray, packets: np.ndarray) -> None:
        hints = packets["hints"].copy()
        rows = np.flatnonzero((packets["app"] == layout.DNS) | (hints & layout.OWN_NAME != 0))
        self._named.add(self._count + rows, packets.take(rows), chunk)
        if len(rows := np.flatnonzero(hints & layout.FRAGMENT)):
            heads = frames.take(packets["frame"][rows])
            heads["end"] = heads["end"].clip(max=packets["payload_start"][rows] + _FRAGMENT_BYTES)
            self._fragments.add(self._count + rows, heads, chunk)
        if self._named.size + self._fragments.size > MOST_EXCERPT_BYTES:
            raise NeedsOneProcess("most of the bytes are in packets that must be read in order")

    def result(self) -> tuple[np.ndarray, Digest]:
        named, lookups = self._named.whole(), joined(self._lookups, LOOKUP)
        lookups["packet"] = named[0].searchsorted(lookups["packet"])
        digest = Digest(
            self._count,
            times_of(self._times[: self._count], named[0]),
            self._decoder.outcomes,
            int(np.count_nonzero(self._keys)),
            named,
            lookups,
            self._fragments.whole(),
        )
        return self._packets[: self._count], digest
