"""Runs the jurors over batches of flows, and gathers what they find."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from flowjury.detection.allow import AllowRule
from flowjury.detection.ballot import Juror
from flowjury.detection.crowds import fold_crowds
from flowjury.detection.evidence import Entry
from flowjury.detection.home import SAMPLE_RECORDS, Home
from flowjury.detection.incidents import Incident, id_of, incident_of, ranked, stands
from flowjury.detection.ledger import Ledger
from flowjury.flows.batch import Flows


@dataclass(frozen=True)
class Hidden:
    """What one allow rule kept out of the list."""

    rule: AllowRule
    incidents: int
    flows: int


class Detector:
    """One run of detection. With `trace`, the ledger can name each incident's flows afterwards."""

    def __init__(
        self,
        jurors: Sequence[Juror],
        home: Home | None = None,
        allow: Sequence[AllowRule] = (),
        trace: bool = False,
    ) -> None:
        self.jurors = jurors
        self.home = home or Home()
        self.ledger = Ledger([rule for juror in jurors for rule in juror.rules], allow, trace)

    def run(self, batches: Iterable[Flows]) -> list[Incident]:
        """Judge batches that have their context, and return the incidents in order of rank."""
        for flows in self._after_finding_home(iter(batches)):
            self.home.mark(flows)
            self.ledger.enter(flows, np.concatenate([juror.mark(flows) for juror in self.jurors]))
        return ranked(incident_of(e.record, e.quoted, self.ledger) for e in self._reported())

    def _standing(self) -> list[Entry]:
        return [entry for entry in self.ledger.entries() if stands(entry.record, self.ledger)]

    def _reported(self) -> Iterator[Entry]:
        shown = [entry for entry in self._standing() if not entry.record["allowed_by"]]
        return fold_crowds(shown, self.ledger.rules)

    def _after_finding_home(self, batches: Iterator[Flows]) -> Iterator[Flows]:
        held, sample, wanted = [], [], SAMPLE_RECORDS
        while wanted > 0 and (flows := next(batches, None)) is not None:
            held.append(flows)
            sample.append(flows if len(flows) <= wanted else flows.take(np.arange(wanted)))
            wanted -= len(flows)
        self.home.infer(sample)
        sample.clear()
        while held:
            yield held.pop(0)
        yield from batches

    def flow_ids(self, incident_id: str) -> np.ndarray:
        """The sorted ids of an incident's flows, or none if there is no such incident."""
        wanted = [entry for entry in self._reported() if id_of(entry.record) == incident_id]
        return self.ledger.flow_ids([serial for entry in wanted for serial in entry.serials])

    def hidden(self) -> list[Hidden]:
        sizes: list[list[int]] = [[] for _ in range(len(self.ledger.allow) + 1)]
        for entry in self._standing():
            sizes[entry.record["allowed_by"]].append(int(entry.record["flows"]))
        pairs = zip(self.ledger.allow, sizes[1:], strict=True)
        return [Hidden(rule, len(flows), sum(flows)) for rule, flows in pairs]
