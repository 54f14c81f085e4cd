"""What a juror tells the ledger: the rules that it applies, and its mark for each record."""

from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np

from flowjury.flows.batch import Flows

Severity = Literal["low", "medium", "high"]
SEVERITIES: tuple[Severity, ...] = ("low", "medium", "high")
LOW, MEDIUM, HIGH = range(3)

# A mark above MEMBER is a trigger: 1 for the rule's first, and so on.
OUTCOME, UNMARKED, MEMBER = -2, -1, 0


@dataclass(frozen=True)
class Rule:
    """How marked records become incidents.

    scope, window: a trigger draws in members that share these columns, within so many seconds.
    group, gap: triggers of a kind that share these columns, this close, are one incident.
    rank: of two kinds that claim a flow, the higher wins.
    triggers: a severity and a sentence for each, the weightiest first.
    min_flows: an incident with fewer flows is not reported.
    background: the incident is never raised, and still takes flows from lower ranks.
    """

    juror: str
    kind: str
    scope: tuple[str, ...]
    window: float
    group: tuple[str, ...]
    gap: float
    rank: int
    triggers: tuple[tuple[Severity, str], ...]
    min_flows: int = 1
    background: bool = False


class Juror(Protocol):
    rules: tuple[Rule, ...]

    def mark(self, flows: Flows) -> np.ndarray:
        """One row of marks for each rule, as int8."""
        ...
