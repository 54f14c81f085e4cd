"""Logs parsed by workers, a file to a task. The driver sorts, names and pairs the rows."""

import functools
import logging
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from flowjury.cluster.arrays import joined
from flowjury.cluster.files import SharedFile
from flowjury.cluster.workers import Workers
from flowjury.readers.log import ANSWER, ROW, Log
from flowjury.readers.logs import LogReader
from flowjury.readers.naming import Naming
from flowjury.readers.packing import Packer
from flowjury.readers.source import Source

MOST_ROWS = 1 << 21  # that a worker holds of one file


class _Block(NamedTuple):
    rows: np.ndarray
    labels: list[str]  # those that are new to the file
    names: dict[int, str]


class SpreadLogReader(LogReader):
    def __init__(
        self, logs: Sequence[tuple[Source, Log]], label_column: str | None, workers: Workers
    ) -> None:
        super().__init__(logs, label_column)
        self._workers = workers
        self._files = {source: SharedFile.of(source) for source, _ in logs}
        self._ready: dict[Source, list[_Block] | None] = {}
        self._first_times: dict[Source, int] = {}
        self._parsed = self._parse_all()

    def _first_time(self, source: Source, found: Log) -> int:
        return self._first_times.setdefault(source, super()._first_time(source, found))

    def _parse_all(self) -> Iterator[tuple[Source, list[_Block] | None]]:
        """In the order in which the files will be asked for."""
        logs = sorted(self.logs, key=lambda file: self._first_times[file[0]])
        parse = functools.partial(_parse, self.label_column, MOST_ROWS)
        parsed = self._workers.map(parse, [(self._files[source], log) for source, log in logs])
        yield from zip((source for source, _ in logs), parsed, strict=True)

    def _rows(self, source: Source, found: Log) -> Iterator[np.ndarray]:
        while source not in self._ready:
            self._ready.update([next(self._parsed)])
        blocks = self._ready.pop(source)
        if blocks is None:
            note = f"{source.name} has over {MOST_ROWS:,} rows, so one process reads it."
            logging.getLogger("flowjury").info("%s", note)
            yield from super()._rows(source, found)
            return
        codes: list[int] = []
        while blocks:
            block = blocks.pop(0)
            rows = joined([block.rows], ROW)
            self.naming.keep(block.names.items())
            codes += [self.packer.code(label, found.namer, source.name) for label in block.labels]
            labelled = (rows["kind"] < ANSWER) & (rows["label"] >= 0)
            rows["label"][labelled] = np.array(codes, np.int32)[rows["label"][labelled]]
            yield rows


def _parse(
    label_column: str | None, most_rows: int, file: tuple[SharedFile, Log]
) -> list[_Block] | None:
    """None for a file that is too long."""
    source, found = file[0].source(), file[1]
    packer, blocks, labels = Packer(Naming()), [], 0
    for frame in filter(len, found.read(source, label_column)):
        if (most_rows := most_rows - len(frame)) < 0:
            return None
        rows = packer.pack(frame, found.namer, source.name)
        new = [label for label, _ in list(packer.labels)[labels:]]
        blocks.append(_Block(rows, new, dict(packer.naming.texts)))
        labels = len(packer.labels)
        packer.naming.texts.clear()
    return blocks
