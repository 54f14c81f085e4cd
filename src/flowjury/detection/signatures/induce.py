"""Finds a few conditions that an attack's flows meet with room to spare, and other flows do not.

Each bound lies a factor away from the attack's own values, so that the next one may be slower or
smaller. Other flows must miss it by a further factor. The widest factor that separates them wins.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from flowjury.detection.signatures.predicate import Predicate
from flowjury.flows.batch import Flows
from flowjury.flows.features.catalog import FEATURES

MOST_CONDITIONS = 6
MARGINS = (4.0, 2.5, 1.5)

_CLEARANCE = 1.3
_COVERAGE = 0.6  # of the attack's flows, since an incident also sweeps up some others
_TAIL = 0.25

# Only behaviour counts: no address or port, no mark of a system, such as its TCP window, and
# nothing that depends on the distance to the target or on how long the sensor has run.
_TRAITS = ("app", "state", "failed", "empty", "reflected", "stalling", "server_first", "login")
_SIZES = (
    *("fwd_payload", "bwd_payload", "fwd_payload_max", "bwd_payload_max", "fwd_packets"),
    *("bwd_packets", "fwd_payload_mean", "bwd_payload_mean", "duration", "turns"),
)
_SIGNS = (
    *("dns_queries", "dns_name_max", "icmp_payload_max", "echo_variety", "echo_mismatches"),
    *("fragments", "urg_flags", "fwd_zero_windows", "fwd_monologue", "denials", "passwords"),
)
_OF_SOURCE = (
    *("pair_flows_1m", "channel_flows_1h", "logins_10m", "denials_10m", "passwords_10m"),
    *("channel_stalling_1m", "domain_names_10m", "domain_bytes_10m"),
)
# A source may be busy with other things, so these serve only if its flows vary in that column.
_SPREADS = {
    "dst_port": ("pair_ports_1m", "probed_ports_1m"),
    "dst": ("sweep_targets_10m", "probed_hosts_10m", "probed_neighbours_1m"),
}
# These also rise for a victim's innocent clients, so they serve only where a crowd attacks.
_OF_TARGET = (
    *("service_flows_1m", "service_sources_1m", "service_unheard_flows_1m", "reflectors_1m"),
    *("stalling_flows_1m", "target_icmp_packets_10s", "target_unheard_packets_10s"),
)
_COUNTS = tuple(name for name, feature in FEATURES.items() if feature.unit == "fading")
_LEAST_BOUNDS = {"s": 1.0, "bytes": 16.0, "bytes, mean": 16.0, "fading": 3.0}


class Condition(NamedTuple):
    feature: str
    text: str
    near: str  # what a flow meets if it only just misses `text`


def separate(attack: Flows, others: Flows, firm: np.ndarray, crowd: bool) -> list[Condition]:
    """Conditions that none of the `firm` others meets, and few of the rest; else the best try."""
    tries = []
    for margin in MARGINS:
        chosen = _choose(_Choice(list(_candidates(attack, margin, crowd)), attack, others, firm))
        tries.append((int((meet([c.near for c in chosen], others) & firm).sum()), chosen))
        if not tries[-1][0]:
            break
    return min(tries, key=lambda attempt: attempt[0])[1]


def meet(texts: Sequence[str], flows: Flows) -> np.ndarray:
    return Predicate(" and ".join(texts))(flows) if texts else np.ones(len(flows), bool)


class _Choice:
    """Conditions taken greedily, by the others that they rule out and the attack that they keep."""

    def __init__(
        self, candidates: list[Condition], attack: Flows, others: Flows, firm: np.ndarray
    ) -> None:
        self.taken: list[Condition] = []
        self._held = {c: meet([c.text], attack) for c in candidates}
        self._near = {c: meet([c.near], others) for c in candidates}
        self._covered, self._left = np.ones(len(attack), bool), np.where(firm, 1.0, 0.25)

    def take(self, features: Sequence[str], must_help: bool) -> bool:
        """Add the best condition on one of the features, if there is any."""
        costs = {}
        for condition, near in self._near.items():
            if condition.feature in features and condition not in self.taken:
                coverage = (self._covered & self._held[condition]).mean()
                if coverage >= _COVERAGE and (not must_help or self._left[~near].any()):
                    # Of two that rule out as much, the one that is rarer by itself wins.
                    left = self._left[near].sum() + 0.1 * near.mean() + 1e-6
                    costs[condition] = left / coverage**4
        if costs:
            best = min(costs, key=costs.__getitem__)
            self.taken.append(best)
            self._covered &= self._held[best]
            self._left *= self._near[best]
        return bool(costs)


def _choose(choice: _Choice) -> list[Condition]:
    """A sample misses rare traffic, so separating the two is not enough.

    The conditions also say what the flows look like, how many there are, and what they are.
    """
    choice.take(["transport"], must_help=False)
    shapes, counts = (*_SIGNS, *_SIZES), _COUNTS
    choice.take((*shapes, *counts), must_help=True)
    for features in (shapes, counts, _TRAITS):
        held = any(condition.feature in features for condition in choice.taken)
        if not held and not choice.take(features, must_help=False):
            choice.take(shapes, must_help=False)
    while len(choice.taken) < MOST_CONDITIONS:
        if not choice.take((*shapes, *counts, *_TRAITS), must_help=True):
            break
    return choice.taken


def _candidates(attack: Flows, margin: float, crowd: bool) -> Iterator[Condition]:
    for name in ("transport", *_TRAITS):
        yield from _trait(name, attack[name].astype(float))
    spreads = [n for key, names in _SPREADS.items() if len(set(attack[key])) > 2 for n in names]
    for name in (*_SIGNS, *_SIZES, *(_OF_TARGET if crowd else (*_OF_SOURCE, *spreads))):
        values, least = attack[name].astype(float), _LEAST_BOUNDS.get(FEATURES[name].unit, 1.0)
        # A count starts from nothing, so its lower quartile says little.
        tail = 0.5 if name in _COUNTS else _TAIL
        low = np.quantile(np.nan_to_num(values), tail, method="lower")
        if low >= least * (1 if least == 1 and name in _SIGNS else MARGINS[-1]):
            bound = _round(max(low / margin, least))
            yield Condition(name, f"{name} >= {bound:.0f}", f"{name} >= {bound / _CLEARANCE}")
        high = np.quantile(np.nan_to_num(values, nan=np.inf), 1 - _TAIL, method="higher")
        if name in _SIZES and np.isfinite(high):
            bound = _round(max(high * margin, least))
            yield Condition(name, f"{name} <= {bound:.0f}", f"{name} <= {bound * _CLEARANCE}")


def _trait(name: str, values: np.ndarray) -> Iterator[Condition]:
    codes, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    if counts.max(initial=0) >= _COVERAGE * len(values):
        code, categories = int(codes[counts.argmax()]), FEATURES[name].categories
        text = (
            f'{name} == "{categories[code]}"' if categories else f"{'' if code else 'not '}{name}"
        )
        if text != 'app == "unknown"':
            yield Condition(name, text, text)


def _round(value: float) -> float:
    """A whole number of two digits.

    >>> _round(1234.5), _round(2.6), _round(0.2)
    (1200, 3, 0)
    """
    return round(round(value), 1 - math.floor(math.log10(max(value, 1))))
