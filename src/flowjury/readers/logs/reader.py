"""Logs to batches of flows in start order: pack, interleave, sort, dedupe, name, pair, stamp."""

from collections.abc import Iterator, Sequence

import numpy as np

from flowjury.core.threads import ahead
from flowjury.core.wording import counted
from flowjury.errors import InputError
from flowjury.flows.batch import Flows
from flowjury.flows.meter.clock import Clock
from flowjury.packets.layout import ENDPOINTS
from flowjury.readers.logs import schema
from flowjury.readers.logs.biflow import paired
from flowjury.readers.logs.dedupe import Dedupe
from flowjury.readers.logs.hostnames import MOST_NAMES, HostNames
from flowjury.readers.logs.normalise import Normaliser
from flowjury.readers.logs.ordering import HELD_ROWS, Sorter, first_time, interleave
from flowjury.readers.logs.schema import COUNTS, Log
from flowjury.readers.logs.states import state_columns
from flowjury.readers.source import Source
from flowjury.readers.text.protocols import OTHER_PROTOCOL

BATCH_ROWS = 1 << 15

_DAMAGED_LOGS_NAMED = 20
_COLUMNS = ("start", "end", *dict(ENDPOINTS[1:]), *COUNTS, "app", "name", "label")
_COLUMNS += ("src_local", "dst_local")
_SKIPPED = {schema.REPLY: "replies, joined to their requests", schema.NOT_IP: "not IP or ARP"}


class LogReader:
    """One pass over logs, which are taken as one. The batches have no context yet.

    Each batch has a `label` column, whose codes are the values of `packer.labels`, or -1.
    """

    def __init__(
        self,
        logs: Sequence[tuple[Source, Log]],
        label_column: str | None = None,
        most_names: int = MOST_NAMES,
    ) -> None:
        self.logs = logs
        self.label_column = label_column
        self.names = HostNames(most_names)
        self.packer = Normaliser(self.names)
        self.sorter = Sorter()
        self.dedupe = Dedupe()
        self.clock = Clock()
        self.flows = self.late = self.other_protocols = 0
        self.skipped: dict[str, int] = {}  # rows that are no flows of their own, by reason
        self.aside: list[np.ndarray] | None = None  # set it to a list to be given those rows

    @property
    def rows(self) -> int:
        return self.flows + sum(self.skipped.values())

    def run(self) -> Iterator[Flows]:
        return ahead(self._run())

    def _run(self) -> Iterator[Flows]:
        files = [
            (self._first_time(*file), self._rows(number, *file))
            for number, file in enumerate(self.logs)
        ]
        steps = self.sorter.sort(ahead(interleave(files)))
        if sum(found.holds == "flows" for _, found in self.logs) > 1:
            steps = self.dedupe.unique(steps)
        for rows in paired(map(self._named, steps)):
            yield from self._batches(rows)
        if not self.rows:
            source, found = next(file for file in self.logs if file[1].holds == "flows")
            advice = f"; {found.advice}" if found.advice else ""
            raise InputError(source.name, f"holds no flows{advice}")

    def batches(self, rows: np.ndarray) -> Iterator[Flows]:
        """The flows among sorted rows that were read elsewhere, and that need no pairing."""
        return self._batches(self._named(rows))

    def _batches(self, rows: np.ndarray) -> Iterator[Flows]:
        rows = self._flow_rows(rows)
        for at in range(0, len(rows), BATCH_ROWS):
            yield self._batch(rows[at : at + BATCH_ROWS])

    def _rows(self, number: int, source: Source, found: Log) -> Iterator[np.ndarray]:
        for frame in found.read(source, self.label_column):
            rows = self.packer.pack(frame, found.namer, source.bad_lines)
            rows["file"] = number
            yield rows
        source.bad_lines.refuse_if_most()

    def _first_time(self, source: Source, found: Log) -> int:
        if len(self.logs) == 1:
            return 0
        frames = found.read(source.preview(), self.label_column)
        starts = next((f["start"] for f in frames if f["start"].count()), None)
        return 0 if starts is None else first_time(starts.drop_nulls().to_numpy())

    def _named(self, rows: np.ndarray) -> np.ndarray:
        self.names.apply(rows)
        return rows

    def _flow_rows(self, rows: np.ndarray) -> np.ndarray:
        kinds = rows["kind"]
        for kind, reason in _SKIPPED.items():
            if len(others := rows[kinds == kind]):
                self.skipped[reason] = self.skipped.get(reason, 0) + len(others)
                if self.aside is not None:
                    self.aside.append(others)
        is_flow = (kinds == schema.FLOW) | (kinds == schema.ONE_WAY)
        return rows if is_flow.all() else rows.compress(is_flow)

    def _batch(self, rows: np.ndarray) -> Flows:
        stamps = np.empty(len(rows), [("time", "i8"), ("clock", "f8")])
        stamps["time"] = rows["time"]
        self.clock.stamp(stamps)
        columns = {name: np.ascontiguousarray(rows[name]) for name in _COLUMNS} | state_columns(
            rows
        )
        columns["flow_id"] = np.arange(self.flows, self.flows + len(rows)) + 1
        columns["clock"] = stamps["clock"].copy()
        self.flows += len(rows)
        self.late += int(np.count_nonzero(rows["time"] > columns["start"]))
        self.other_protocols += int(np.count_nonzero(columns["protocol"] == OTHER_PROTOCOL))
        return Flows(columns, spell=self.names.spelling(columns["name"]))

    def notes(self) -> list[str]:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in self.skipped.items())
        late = f"Flows logged over {HELD_ROWS:,} rows late, whose context is that of a later time"
        counts = {
            "Rows left out as copies of rows in another log": self.dedupe.dropped,
            late: self.late,
            "Jumps in time, after each of which context started anew": self.clock.jumps,
            f"Flows of an unknown protocol, numbered {OTHER_PROTOCOL}": self.other_protocols,
            **self.names.losses,
        }
        damaged = [source.bad_lines for source, _ in self.logs if source.bad_lines.count]
        notes = [bad.note() for bad in damaged[:_DAMAGED_LOGS_NAMED]]
        if others := damaged[_DAMAGED_LOGS_NAMED:]:
            lines = counted(sum(bad.count for bad in others), "line")
            logs = counted(len(others), "more log")
            notes.append(f"Skipped {lines} that cannot be read in {logs}.")
        if reasons:
            notes.append(f"Rows that are no flows of their own: {reasons}.")
        return notes + [f"{what}: {count:,}." for what, count in counts.items() if count]
