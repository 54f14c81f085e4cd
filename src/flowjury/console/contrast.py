"""An incident's deciding features, each against the normal flows in the recent sample."""

import collections
import ipaddress
import sqlite3
from dataclasses import dataclass, replace

import numpy as np

from flowjury.console.wording import percent, value_text
from flowjury.core.wording import counted
from flowjury.detection.incidents.incident import Incident
from flowjury.detection.incidents.reasons import Factor
from flowjury.detection.samples import NORMAL
from flowjury.flows.addresses import address_of, within
from flowjury.flows.batch import Flows
from flowjury.flows.features.catalog import FEATURES
from flowjury.scoring.nodes.votes import compressed
from flowjury.store import benign_sample, incidents, summaries
from flowjury.store.incidents import Filter

MOST_FEATURES = 8
BINS = 28

_LEAD_SECONDS = 60
_MOST_ATTACKS = 500  # as many as a page has time to read


@dataclass(frozen=True)
class Contrast:
    """heights: a histogram of the normal flows on a logarithmic scale, in percent of its peak.
    place: where the incident's value lies along it, in percent.
    """

    feature: str
    meaning: str
    jurors: list[str]
    value: str
    usual: str | None
    standing: str
    heights: tuple[float, ...] = ()
    place: float = 0


def without_attacks(db: sqlite3.Connection, recent: Flows) -> Flows:
    """Less the flows of alarms and confirmed incidents, the first of which passed as normal."""
    passed = recent.take(np.flatnonzero(recent["judged"] == NORMAL))
    if not len(passed):
        return passed
    pairs = set(zip(passed["src_hi"].tolist(), passed["src_lo"].tolist(), strict=True))
    hosts = [str(address_of(*pair)) for pair in pairs]
    since = passed["start"].min() / 1e9 - _LEAD_SECONDS
    attacks = []
    for wanted in (
        Filter(since, statuses=("open", "withdrawn", "allowed")),
        Filter(since, severity="low", statuses=("confirmed",)),
    ):
        for name, sources in summaries.started_by(db, wanted, hosts, _MOST_ATTACKS).items():
            stored = incidents.get(db, name)
            known = tuple({*stored.incident.sources, *sources})  # a crowd lists few of its hosts
            attacks.append(replace(stored, incident=replace(stored.incident, sources=known)))
    return passed.take(np.flatnonzero(~benign_sample.within(passed, attacks)))


def contrasts(incident: Incident, recent: Flows) -> list[Contrast]:
    normal = _normal_rows(incident, recent)
    by_feature: dict[str, list[Factor]] = {}
    for factor in incident.factors:
        if factor.feature in FEATURES:
            by_feature.setdefault(factor.feature, []).append(factor)
    return [
        _contrast(factors, _column(recent, name)[normal])
        for name, factors in list(by_feature.items())[:MOST_FEATURES]
    ]


def _normal_rows(incident: Incident, recent: Flows) -> np.ndarray:
    """An attack's first flows pass as normal, so its sources' flows of that time are left out."""
    theirs = np.zeros(len(recent), bool)
    for source in incident.sources:
        theirs |= within(recent["src_hi"], recent["src_lo"], ipaddress.ip_network(source))
    theirs &= recent["end"] / 1e9 >= incident.first_seen.timestamp() - _LEAD_SECONDS
    theirs &= recent["start"] / 1e9 <= incident.last_seen.timestamp()
    return (recent["judged"] == NORMAL) & ~theirs


def _column(recent: Flows, name: str) -> np.ndarray:
    return recent.columns.get(name, np.full(len(recent), np.nan)).astype(np.float64)


def _contrast(factors: list[Factor], column: np.ndarray) -> Contrast:
    """A feature is null where it does not apply, as a count of probes is in most normal flows."""
    name, value, usual = factors[0].feature, factors[0].value, factors[0].usual
    feature, normal = FEATURES[name], column[np.isfinite(column)]
    about = name, feature.meaning, [factor.juror for factor in factors], value_text(value, name)
    if not len(column):
        trained = None if usual is None else value_text(usual, name)
        return Contrast(*about, trained, "The recent sample has no normal flow to compare with.")
    flows = counted(len(column), "normal flow")
    if not len(normal):
        return Contrast(*about, "absent", f"It arises in none of {flows}.")
    if len(normal) < len(column):
        flows = f"the {counted(len(normal), 'normal flow')} in which it arises"
    if feature.categories or feature.unit == "flag":
        texts = feature.categories or ("no", "yes")
        counts = collections.Counter(texts[code] for code in normal.astype(int).tolist())
        shown = about[3] if feature.categories or value is None else texts[bool(value)]
        standing = f"The same in {percent(counts[shown] / len(normal))} of {flows}."
        return Contrast(*about[:3], shown, counts.most_common(1)[0][0], standing)
    median = value_text(float(np.median(normal)), name)
    if value is None or isinstance(value, str):
        return Contrast(*about, median, f"This flow lacks it, unlike {flows}.")
    standing = f"{_standing(value, normal)} of {flows}."
    return Contrast(*about, median, standing, *_histogram(value, normal))


def _standing(value: float, normal: np.ndarray) -> str:
    """
    >>> [_standing(value, np.array([1.0, 2, 3, 4, 5])) for value in (9, 1, 3)]
    ['Higher than all', 'Lower than 80%', 'Typical']
    """
    differs = ~np.isclose(normal, value, rtol=1e-4)  # a factor's value is rounded
    below, above = (differs & (normal < value)).mean(), (differs & (normal > value)).mean()
    word, share = ("Higher", below) if below >= above else ("Lower", above)
    return "Typical" if share < 0.5 else f"{word} than {'all' if share == 1 else percent(share)}"


def _histogram(value: float, normal: np.ndarray) -> tuple[tuple[float, ...], float]:
    scaled = compressed(np.append(normal, value))
    low = min(scaled.min(), 0)
    bins = np.minimum((scaled - low) / (scaled.max() - low or 1) * BINS, BINS - 1).astype(int)
    roots = np.sqrt(np.bincount(bins[:-1], minlength=BINS))
    return tuple((roots / roots.max() * 100).tolist()), (bins[-1] + 0.5) / BINS * 100
