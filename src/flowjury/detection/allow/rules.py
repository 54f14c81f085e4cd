"""Allow rules: traffic that the user knows about, and does not want reported."""

import ipaddress
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from flowjury.core.config import read_settings
from flowjury.core.strict import Strict
from flowjury.detection.kinds import KINDS
from flowjury.errors import InputError
from flowjury.flows.addresses import Address, within
from flowjury.flows.batch import Flows

MAX_RULES = 5000


def _listed(value: Any) -> list[Any]:
    if value == []:
        raise ValueError("the list is empty")
    return value if isinstance(value, list) else [value]


def _networks(value: Any) -> list[Any]:
    return [ipaddress.ip_network(str(text).strip(), strict=False) for text in _listed(value)]


def _domains(value: Any) -> list[str]:
    names = [str(name).strip().lower().removeprefix("*.").strip(".") for name in _listed(value)]
    if any("*" in name or "/" in name for name in names):
        raise ValueError("give a name such as example.com, which covers all names under it")
    return [name.encode("idna").decode() for name in names]


Networks = Annotated[tuple[Any, ...], BeforeValidator(_networks)]


class AllowRule(Strict):
    """A flow is allowed if it fits every field that is set. A field may list alternatives."""

    source: Networks = ()
    target: Networks = ()
    address: Networks = ()  # either end
    port: Annotated[
        tuple[Annotated[int, Field(ge=0, le=65535)], ...], BeforeValidator(_listed)
    ] = ()
    name: Annotated[tuple[str, ...], BeforeValidator(_domains)] = ()
    kind: Annotated[tuple[str, ...], BeforeValidator(_listed)] = ()
    note: str = ""

    @model_validator(mode="after")
    def _narrows(self) -> Self:
        if not self.model_fields_set - {"note"}:
            raise ValueError("a rule needs a source, target, address, port, name or kind")
        return self

    def __str__(self) -> str:
        fields = ((key, value) for key, value in self if value and key != "note")
        return self.note or ", ".join(f"{k} {' '.join(map(str, values))}" for k, values in fields)

    def names_source(self, source: Address) -> bool:
        """Whether it was written for this source, and not for anyone."""
        return any(net.prefixlen and source in net for net in (*self.source, *self.address))

    def fits(self, flows: Flows, names: dict[int, str]) -> np.ndarray:
        """Which flows fit, whatever their kind. `names` spells the names that occur in them."""
        fit = np.ones(len(flows), bool)
        for networks, ends in (
            (self.source, "src"),
            (self.target, "dst"),
            (self.address, "src dst"),
        ):
            if networks:
                halves = [(flows[f"{end}_hi"], flows[f"{end}_lo"]) for end in ends.split()]
                fit &= np.any([within(*pair, net) for pair in halves for net in networks], axis=0)
        if self.port:
            fit &= np.isin(flows["dst_port"], self.port) & (flows["tcp"] | flows["udp"])
        if self.name:
            endings = tuple(f".{name}" for name in self.name)
            ids = [key for key, text in names.items() if f".{text}".endswith(endings)]
            fit &= np.isin(flows["name"], ids) | np.isin(flows["domain"], ids)
        return fit


class _File(Strict):
    allow: Annotated[tuple[AllowRule, ...], Field(max_length=MAX_RULES)] = ()


def read_allow_rules(path: Path, kinds: Sequence[str]) -> Sequence[AllowRule]:
    rules = read_settings(path, _File).allow
    for number, rule in enumerate(rules, 1):
        for kind in set(rule.kind) - set(kinds):
            known = ", ".join(sorted(set(kinds)))
            raise InputError(path, f"allow {number}: no kind is named {kind}; there are {known}")
    return rules


def allowed_outright(rules: Sequence[AllowRule], flows: Flows) -> np.ndarray:
    """The flows that are allowed whatever the jurors make of them.

    Any flow may be an anomaly, so a rule for the anomalies of some hosts allows all that it fits.
    """
    narrow = [rule for rule in rules if rule.model_fields_set - {"kind", "note"}]
    unexplained = [name for name, kind in KINDS.items() if kind.unexplained]
    return first_fitting(narrow, unexplained, flows).max(axis=0) > 0


def first_fitting(rules: Sequence[AllowRule], kinds: Sequence[str], flows: Flows) -> np.ndarray:
    """For each kind and flow, the number of the first rule that allows it, from 1; or 0.

    Rules with a source come before the rest, since only they can hide a success.
    """
    numbers = np.zeros((len(kinds), len(flows)), np.int16)
    names = {}
    if any(rule.name for rule in rules):
        ids = np.union1d(flows["name"], flows["domain"]).tolist()
        names = {key: flows.spell(key) for key in ids if key}
    for number, rule in sorted(enumerate(rules, 1), key=lambda n: (bool(n[1].source), -n[0])):
        covered = np.array([kind in rule.kind or not rule.kind for kind in kinds])
        numbers[np.ix_(covered, rule.fits(flows, names))] = number
    return numbers
