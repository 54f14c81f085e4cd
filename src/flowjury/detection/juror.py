"""What a juror tells the table: the rules that it applies, and its mark for each record."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

import numpy as np

from flowjury.flows.batch import CONN, Flows

Severity = Literal["low", "medium", "high"]
SEVERITIES: tuple[Severity, ...] = ("low", "medium", "high")
LOW, MEDIUM, HIGH = range(3)

# A mark above MEMBER is a trigger: 1 for the rule's first, and so on.
# A VOTE objects to a record that an earlier juror has flagged, and opens nothing.
VOTE, OUTCOME, UNMARKED, MEMBER = -3, -2, -1, 0
VOTERS = ("classifiers", "profile")  # the jurors whose votes on each flow are counted

Value = bool | float | str | None
Values = Mapping[str, float]  # the features of one record, with categories as their codes


@dataclass(frozen=True)
class Rule:
    """How marked records become incidents.

    scope, window: a trigger draws in members that share these columns, within so many seconds.
    group, gap: triggers of a kind that share these columns, this close, are one incident.
    rank: of two kinds that claim a flow, the higher wins.
    triggers: a severity and a sentence for each, the weightiest first.
    min_flows: an incident with fewer flows is not reported.
    background: the incident is never raised, and still takes flows from lower ranks.
    echo: its juror reads the same signs as the signatures, so their agreement raises nothing.
    event: the table whose records it marks.
    sign: the name of the sign that it finds. Its rows are evidence for cases, and no findings.
    alone: its anomalies are of one host each, and join no family.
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
    echo: bool = False
    event: str = CONN
    sign: str = ""
    alone: bool = False


class Explanation(NamedTuple):
    scores: dict[str, float]  # by member
    deciding: dict[str, Value]  # the features that weighed most, the weightiest first


class Juror(Protocol):
    """features: the columns that it needs in order to testify.
    usual: the usual values of features in normal traffic, as far as it knows them.
    """

    @property
    def name(self) -> str: ...
    @property
    def rules(self) -> tuple[Rule, ...]: ...
    @property
    def features(self) -> tuple[str, ...]: ...
    @property
    def usual(self) -> Mapping[str, Value]: ...

    def mark(self, flows: Flows, flagged: np.ndarray) -> Iterable[np.ndarray | None]:
        """A row of int8 marks, or none, for each rule. `flagged` has earlier jurors' triggers."""
        ...

    def explain(self, values: Values, trigger: tuple[Rule, int] | None) -> Explanation:
        """Why it objects to a record. `trigger` is the rule and mark, if they are its own."""
        ...
