"""Packing records and bytes for a journey between processes."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from flowjury.kernel import kernel
from flowjury.unpacking import zstd

_FRAME_BYTES = 1 << 19  # stays in cache


def joined(parts: Iterable[np.ndarray], dtype: np.dtype) -> np.ndarray:
    """A fresh array of all the records. NumPy copies plain bytes several times as fast."""
    plain = [part.view(np.uint8) for part in parts]
    return np.concatenate([np.zeros(0, np.uint8), *plain]).view(dtype)


class Packed(NamedTuple):
    """Compressed records. All of the driver's traffic passes through one thread of Dask's."""

    size: int
    frames: list[bytes]


def packed(parts: Iterable[np.ndarray]) -> Packed:
    plain = [part.view(np.uint8) for part in parts]
    cut = (
        each[at : at + _FRAME_BYTES] for each in plain for at in range(0, len(each), _FRAME_BYTES)
    )
    return Packed(sum(map(len, plain)), [zstd.compress(frame.data, 1) for frame in cut])


def unpacked(parts: Iterable[Packed], dtype: np.dtype) -> np.ndarray:
    parts, at = list(parts), 0
    plain = np.empty(sum(part.size for part in parts), np.uint8)
    for frame in (zstd.decompress(frame) for part in parts for frame in part.frames):
        plain.data[at : at + len(frame)] = frame
        at += len(frame)
    return plain.view(dtype)


class Excerpts:
    """Records that point into chunks, kept with only the bytes that they point to.

    start, end: the fields that point.
    """

    def __init__(self, dtype: np.dtype, start: str, end: str) -> None:
        self._dtype, self._start, self._end = dtype, start, end
        self._parts: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        self.size = 0

    def add(self, numbers: np.ndarray, records: np.ndarray, chunk: np.ndarray) -> None:
        """`numbers` has each record's packet number. The records are changed and kept."""
        starts = records[self._start].astype(np.int64)
        lengths = records[self._end] - starts
        kept = np.empty(lengths.sum(), np.uint8)
        _copy(chunk, starts, lengths, kept)
        records[self._end] = self.size + lengths.cumsum()
        records[self._start] = records[self._end] - lengths
        self._parts.append((numbers, records, kept))
        self.size += len(kept)

    def whole(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """All the numbers, the records, and one chunk for them."""
        numbers, records, chunk = (
            joined((part[place] for part in self._parts), dtype)
            for place, dtype in enumerate((np.dtype(np.int64), self._dtype, np.dtype(np.uint8)))
        )
        return numbers, records, chunk


@kernel
def _copy(chunk: np.ndarray, starts: np.ndarray, lengths: np.ndarray, kept: np.ndarray) -> None:
    at = 0
    for number in range(len(starts)):
        for offset in range(lengths[number]):
            kept[at + offset] = chunk[starts[number] + offset]
        at += lengths[number]
