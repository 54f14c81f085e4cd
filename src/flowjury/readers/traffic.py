"""The one way in for captures and flow logs."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from flowjury.errors import InputError
from flowjury.flows.batch import CONN, Flows
from flowjury.flows.features.catalog import features_in
from flowjury.flows.features.context import Context
from flowjury.flows.meter.run import Metering
from flowjury.packets.capture import Capture, first_time
from flowjury.readers.inputs import Inputs
from flowjury.readers.source import Source, sources_of

if TYPE_CHECKING:
    from flowjury.readers.logs.reader import LogReader


class Traffic:
    """Files, folders or `-`, recognised by content, as batches of flow records with context.

    Iterate once. The counts and `notes` are complete afterwards.

    paths: every file that was looked at.
    features: those that the inputs' kind can supply. One that a log's format lacks is null.
    reader: the `Metering` of captures, or the `LogReader` of logs.
    """

    def __init__(
        self,
        paths: str | Path | Iterable[str | Path | Source] | Inputs,
        label_column: str | None = None,
    ) -> None:
        self._inputs = inputs = (
            paths if isinstance(paths, Inputs) else Inputs.sort(sources_of(paths))
        )
        if inputs.tables:
            self._inputs = inputs = _with_tables_as_logs(inputs, label_column)
        read = (*inputs.captures, *(source for source, _ in inputs.logs))
        self.paths = [source.path for source in (*read, *inputs.copies)]
        self.is_capture = bool(inputs.captures)
        groups = ("basic", "context", "packet") if self.is_capture else ("basic", "context")
        self.features = features_in(*groups)
        formats = dict.fromkeys(log.format for _, log in inputs.logs if log.holds == "flows")
        self.format = ", ".join(formats) or "capture"
        self.context = Context()
        self.reader: Metering | LogReader
        if self.is_capture:
            self.reader = Metering()
        else:
            from flowjury.readers.logs import reader  # captures need no Polars

            self.reader = reader.LogReader(inputs.logs, label_column)

    def __iter__(self) -> Iterator[Flows]:
        return map(self.context.add, self.records())

    def records(self, events: Collection[str] = ()) -> Iterator[Flows]:
        """The batches without context, read on a thread of their own.

        events: the tables of events whose batches are to come among those of flows.
        """
        if not isinstance(self.reader, Metering):
            return self.reader.run()
        if events := set(events) - {CONN}:
            from flowjury.protocols.run import Parsing  # flows alone need no Polars

            self.reader = Parsing(events)
        return self.reader.run(self.captures())

    def captures(self) -> list[Capture]:
        """The captures, earliest first."""
        found = (Capture(first_time(s.head_stream()), s.open) for s in self._inputs.captures)
        return sorted(found, key=lambda capture: capture.start)

    @property
    def flows(self) -> int:
        return self.reader.flows

    @property
    def packets(self) -> int | None:
        """The packets in the captures, or None for logs."""
        return self.reader.reader.packets if isinstance(self.reader, Metering) else None

    @property
    def skipped(self) -> dict[str, int]:
        """The packets or rows that are part of no flow of their own, by reason."""
        return (self.reader.reader if isinstance(self.reader, Metering) else self.reader).skipped

    def notes(self) -> list[str]:
        """What the user should know: all that was skipped, late, cut or forgotten."""
        notes = self._inputs.notes() + self.reader.notes()
        if evicted := self.context.evicted:
            notes.append(f"Hosts, pairs and services forgotten to make room: {evicted:,}.")
        return notes


def _with_tables_as_logs(inputs: Inputs, label_column: str | None) -> Inputs:
    from flowjury.readers.datasets.as_flows import as_log  # captures need no Polars

    if inputs.captures:
        cause = f"is a table and {inputs.captures[0].name} is a capture: give one kind at a time"
        raise InputError(inputs.tables[0][0].name, cause)
    logs = [(source, as_log(source, table, label_column)) for source, table in inputs.tables]
    return replace(inputs, logs=inputs.logs + logs, tables=[])
