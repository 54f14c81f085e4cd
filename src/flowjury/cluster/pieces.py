"""Cuts an archive into pieces that, one after another, are its frames as one process reads them.

One process opens the next file when the open ones have passed its start. Those moments cut the
archive into stretches. Where files do not overlap, a stretch is a file, and is read only once.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from distributed import Future

from flowjury.cluster.decoding import NeedsOneProcess, Survey, decode, decode_first
from flowjury.cluster.workers import Workers
from flowjury.packets.capture import Capture
from flowjury.packets.interleaving import MAX_OPEN, SLACK

PIECE_FRAMES = 1 << 21
MOST_SKIPPED = 1 << 25  # frames that a task may have to read past, as captures have no index
_MOST_CUTS = 256  # that one file may span


@dataclass
class _Open:
    capture: Capture
    coming: list[int]  # its frames in this stretch and in each later one
    passed: int = 0


def decoded_pieces(
    workers: Workers, captures: Sequence[Capture], seed: int, cut_short: list[str]
) -> Iterator[tuple[Future, Future]]:
    """Each piece's packets and digest. Files that end inside a packet are added to `cut_short`."""
    cuts = np.array([capture.start + SLACK for capture in captures[1:]], np.int64)

    def read(number: int) -> tuple[Future, ...]:
        later = cuts[number : number + _MOST_CUTS]
        whole = workers.submit(decode_first, captures[number], later, PIECE_FRAMES, seed)
        return tuple(workers.part(whole, index) for index in range(3))

    files: list[_Open] = []
    for number, (packets, digest, surveyed) in enumerate(
        workers.ahead(map(read, range(len(captures))))
    ):
        survey: Survey = workers.result(surveyed)
        cut_short += survey.cut_short
        if len(files) >= MAX_OPEN or survey.frames[_MOST_CUTS:].any():
            raise NeedsOneProcess("too many files cover the same time")
        if survey.frames.sum() > MOST_SKIPPED:
            raise NeedsOneProcess(f"a file has over {MOST_SKIPPED:,} packets")
        alone = not any(file.coming[0] for file in files)
        files.append(_Open(captures[number], survey.frames.tolist()))
        if alone:
            yield packets, digest
        for piece in _stretch(files, PIECE_FRAMES if alone else 0):
            whole = workers.submit(decode, *piece, seed)
            yield workers.part(whole, 0), workers.part(whole, 1)
        for file in files:
            file.passed += file.coming.pop(0)
        files = [file for file in files if any(file.coming)]


def _stretch(files: Sequence[_Open], done: int) -> Iterator[tuple[list[Capture], int, int]]:
    """What is left of the current stretch: captures, frames to skip, and frames to decode."""
    present = [file for file in files if file.coming[0]]
    passed, total = sum(file.passed for file in present), sum(file.coming[0] for file in present)
    for first in range(done, total, PIECE_FRAMES):
        yield [file.capture for file in present], passed + first, min(PIECE_FRAMES, total - first)
