"""An archive of captures or logs, read by a cluster."""

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from flowjury.cluster.captures import SpreadMetering
from flowjury.cluster.decoding import NeedsOneProcess
from flowjury.cluster.files import SharedFile
from flowjury.cluster.workers import Workers
from flowjury.flows.batch import Flows
from flowjury.flows.metering import Metering
from flowjury.packets.capture import Capture, first_time
from flowjury.readers.traffic import Traffic


class SpreadTraffic(Traffic):
    """The same records as `Traffic`, in the same order."""

    def __init__(self, paths: Iterable[str | Path], workers: Workers) -> None:
        super().__init__(paths)
        self._shared = [
            Capture(first_time(source.head_stream()), SharedFile.of(source).open)
            for source in self._inputs.captures
        ]
        if self.is_capture:
            self.reader = SpreadMetering(workers)
        else:
            from flowjury.cluster.logs import SpreadLogReader  # captures need no Polars

            self.reader = SpreadLogReader(self._inputs.logs, None, workers)

    def __iter__(self) -> Iterator[Flows]:
        if isinstance(self.reader, SpreadMetering):
            return map(self.context.add, self._metered(self.reader))
        return super().__iter__()

    def _metered(self, metering: SpreadMetering) -> Iterator[Flows]:
        given = 0
        try:
            for flows in metering.run(sorted(self._shared, key=lambda capture: capture.start)):
                given += len(flows)
                yield flows
        except NeedsOneProcess as reason:
            note = f"Metering again in one process, for the same result: {reason}."
            logging.getLogger("flowjury").info("%s", note)
            self.reader = Metering()
            yield from _after(given, self.reader.run(self.captures()))


def _after(records: int, batches: Iterator[Flows]) -> Iterator[Flows]:
    for flows in batches:
        if records < len(flows):
            yield flows.take(np.arange(records, len(flows))) if records else flows
        records = max(records - len(flows), 0)
