"""Finds a few conditions that an attack's flows meet with room to spare, and other flows do not.

Each bound lies a factor away from the attack's own values, so that the next one may be slower or
smaller. Other flows must miss it by a further factor. The widest factor that separates them wins.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from flowjury.detection.predicate import Predicate
from flowjury.flows.batch import Flows
from flowjury.flows.features import FEATURES

MOST_CONDITIONS = 5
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
    *("pair_flows_1m", "pair_ports_1m", "source_targets_1m", "source_failures_1m"),
    *("sweep_targets_10m", "channel_flows_1h", "source_targets_1h", "probed_ports_1m"),
    *("probed_hosts_10m", "logins_10m", "denials_10m", "passwords_10m", "channel_stalling_1m"),
    *("domain_names_10m", "domain_bytes_10m"),
)
# These also rise for a victim's innocent clients, so they serve only where a crowd attacks.
_OF_TARGET = (
    *("service_flows_1m", "service_sources_1m", "service_unheard_flows_1m", "reflectors_1m"),
    *("stalling_flows_1m", "target_icmp_packets_10s", "target_unheard_packets_10s"),
)
_LEAST_BOUNDS = {"s": 1.0, "bytes": 16.0, "bytes, mean": 16.0, "fading": 3.0}


class Condition(NamedTuple):
    feature: str
    text: str
    near: str  # what a flow meets if it only just misses `text`


def separate(attack: Flows, others: Flows, firm: np.ndarray, crowd: bool) -> list[Condition]:
    """Conditions that none of the `firm` others meets, and few of the rest; else the best try."""
    tries = []
    for margin in MARGINS:
        chosen = _choose(list(_candidates(attack, margin, crowd)), attack, others, firm)
        tries.append((int((meet([c.near for c in chosen], others) & firm).sum()), chosen))
        if not tries[-1][0]:
            break
    return min(tries, key=lambda attempt: attempt[0])[1]


def meet(texts: Sequence[str], flows: Flows) -> np.ndarray:
    return Predicate(" and ".join(texts))(flows) if texts else np.ones(len(flows), bool)


def _choose(
    candidates: list[Condition], attack: Flows, others: Flows, firm: np.ndarray
) -> list[Condition]:
    """Greedily, by the others that each condition rules out. Ties go to the more selective."""
    held = np.array([meet([c.text], attack) for c in candidates]).reshape(-1, len(attack))
    near = np.array([meet([c.near], others) for c in candidates]).reshape(-1, len(others))
    weights, alone = np.where(firm, 1.0, 0.25), near.mean(axis=1)
    chosen = [n for n, c in enumerate(candidates) if c.feature == "transport"]

    def best(among: Sequence[int]) -> list[int]:
        covered, left = held[chosen].all(axis=0), near[chosen].all(axis=0)
        coverage = (held & covered).mean(axis=1)
        costs = (near[:, left] @ weights[left] + 0.1 * alone + 1e-6) / np.maximum(
            coverage, 0.1
        ) ** 4
        fit = [n for n in among if coverage[n] >= _COVERAGE and n not in chosen]
        return sorted(fit, key=costs.__getitem__)[:1]

    while len(chosen) < MOST_CONDITIONS:
        left = near[chosen].all(axis=0)
        if not (step := best(np.flatnonzero((left & ~near).any(axis=1)).tolist())):
            break
        chosen += step
    # A sample misses rare traffic, so a signature also says what the flows themselves look like.
    shapes = [n for n, c in enumerate(candidates) if c.feature in (*_SIZES, *_SIGNS)]
    while len(chosen) < 3 or not set(chosen) & set(shapes):
        if not (step := best([n for n in shapes if alone[n] < 1])):
            break
        chosen += step
    return [candidates[n] for n in chosen]


def _candidates(attack: Flows, margin: float, crowd: bool) -> Iterator[Condition]:
    for name in ("transport", *_TRAITS):
        yield from _trait(name, attack[name].astype(float))
    for name in (*_SIGNS, *_SIZES, *(_OF_TARGET if crowd else _OF_SOURCE)):
        values, least = attack[name].astype(float), _LEAST_BOUNDS.get(FEATURES[name].unit, 1.0)
        low = np.quantile(np.nan_to_num(values), _TAIL, method="lower")
        bound = 1.0 if name in _SIGNS and least == 1 <= low < margin else _round(low / margin)
        if bound >= least:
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
        yield Condition(name, text, text)


def _round(value: float) -> float:
    """A whole number of two digits.

    >>> _round(1234.5), _round(2.6), _round(0.2)
    (1200, 3, 0)
    """
    return round(round(value), 1 - math.floor(math.log10(max(value, 1))))
