"""Runs the jurors over batches of flows, and gathers what they find."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from flowjury.detection.allow import AllowRule
from flowjury.detection.ballot import Juror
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
        self.flows = 0

    def run(self, batches: Iterable[Flows]) -> list[Incident]:
        """Judge batches that have their context, and return the incidents in order of rank."""
        for flows in self._after_finding_home(iter(batches)):
            self.home.mark(flows)
            self.ledger.enter(flows, np.concatenate([juror.mark(flows) for juror in self.jurors]))
            self.flows += int(flows["opens"].sum())
        return ranked(
            incident_of(entry, quoted, self.ledger)
            for entry, quoted in self.ledger.entries()
            if stands(entry, self.ledger) and not entry["allowed_by"]
        )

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
        serials = [e["serial"] for e, _ in self.ledger.entries() if id_of(e) == incident_id]
        return self.ledger.flow_ids(serials[0]) if serials else np.zeros(0, np.int64)

    def hidden(self) -> list[Hidden]:
        standing = [entry for entry, _ in self.ledger.entries() if stands(entry, self.ledger)]
        sizes: list[list[int]] = [[] for _ in range(len(self.ledger.allow) + 1)]
        for entry in standing:
            sizes[entry["allowed_by"]].append(int(entry["flows"]))
        pairs = zip(self.ledger.allow, sizes[1:], strict=True)
        return [Hidden(rule, len(flows), sum(flows)) for rule, flows in pairs]
