"""Signatures: known behaviour, described in TOML. The built-in ones are in `rules/`."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field

from flowjury.core.config import parse_settings, read_settings
from flowjury.core.strict import Strict
from flowjury.detection.incidents.grouping import MAX_TRIGGERS
from flowjury.detection.juror import OUTCOME, UNMARKED, Explanation, Rule, Severity, Value, Values
from flowjury.detection.messages import FACTS, check_sentence, fields_of
from flowjury.detection.signatures.predicate import Predicate
from flowjury.errors import InputError
from flowjury.flows.batch import Flows

BUILT_IN = Path(__file__).parents[1] / "rules"
MAX_SIGNATURES = 2000

Condition = Annotated[Predicate, BeforeValidator(lambda text: Predicate(str(text)))]
Column = Literal["src", "dst", "peer", "protocol", "src_port", "dst_port", "domain", "day"]
Key = Annotated[tuple[Column, ...], Field(min_length=1, max_length=8)]
Seconds = Annotated[float, Field(gt=0, le=2 * 86400)]


class Trigger(Strict):
    when: Condition
    severity: Severity = "medium"
    sentence: Annotated[str, AfterValidator(check_sentence)]


class Signature(Strict):
    """`juror.Rule` explains the fields. `outcome` marks a later flow that suggests success."""

    kind: Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,39}$")]
    flows: Condition
    scope: Key
    window: Seconds = 60
    group: Key | None = None
    gap: Seconds = 3600
    rank: Annotated[int, Field(ge=3, le=100)] = 50
    min_flows: Annotated[int, Field(ge=1)] = 1
    background: bool = False
    outcome: Condition | None = None
    trigger: Annotated[list[Trigger], Field(min_length=1, max_length=MAX_TRIGGERS)]

    def rule(self) -> Rule:
        return Rule(
            juror=Signatures.name,
            kind=self.kind,
            scope=self.scope,
            window=self.window,
            group=self.group or self.scope,
            gap=max(self.gap, self.window),
            rank=self.rank,
            triggers=tuple((trigger.severity, trigger.sentence) for trigger in self.trigger),
            min_flows=self.min_flows,
            background=self.background,
        )

    def mark(self, flows: Flows) -> np.ndarray:
        members = self.flows(flows)
        row = members.view(np.int8) + np.int8(UNMARKED)  # MEMBER is one above it
        if self.outcome:
            row[self.outcome(flows) & ~members] = OUTCOME
        if members.any():
            for number, trigger in reversed(list(enumerate(self.trigger, 1))):
                row[members & trigger.when(flows)] = number
        return row


class _File(Strict):
    signature: list[Signature]


def parse_signatures(text: str, source: object) -> list[Signature]:
    return parse_settings(text.encode(), source, _File).signature


class Signatures:
    """The juror that knows the built-in signatures, those in the given files, and `more`."""

    name = "signatures"

    def __init__(self, files: Iterable[Path] = (), more: Iterable[Signature] = ()) -> None:
        self.usual: dict[str, Value] = {}
        self._signatures: list[Signature] = []
        for path in (*sorted(BUILT_IN.glob("*.toml")), *files):
            self._signatures += read_settings(path, _File).signature
            if len(self._signatures) > MAX_SIGNATURES:
                raise InputError(path, f"there are more than {MAX_SIGNATURES:,} signatures in all")
        self._signatures += more
        self.rules = tuple(signature.rule() for signature in self._signatures)
        triggers = [trigger for signature in self._signatures for trigger in signature.trigger]
        named = {name for t in triggers for name in (*t.when.names, *fields_of(t.sentence))}
        # Of the facts in a sentence, only the transport is a feature too.
        self.features = tuple(sorted(named - (FACTS - {"transport"})))

    def explain(self, values: Values, trigger: tuple[Rule, int] | None) -> Explanation:
        assert trigger is not None
        number = next(n for n, rule in enumerate(self.rules) if rule is trigger[0])
        names = self._signatures[number].trigger[trigger[1] - 1].when.deciding(values)
        return Explanation({}, {name: values[name] for name in names})

    def mark(self, flows: Flows, flagged: np.ndarray | None = None) -> Iterator[np.ndarray]:
        return (signature.mark(flows) for signature in self._signatures)
