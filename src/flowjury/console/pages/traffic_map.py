"""Recent traffic by cluster, with a dot for each sampled flow."""

import collections
from typing import NamedTuple

import numpy as np

from flowjury.console import clusters, samples
from flowjury.console.rendering import Page
from flowjury.console.snapshot import Snapshot
from flowjury.detection.samples import ANOMALOUS, ATTACK, NORMAL
from flowjury.flows.batch import Flows

JUDGEMENTS = {"attack": ATTACK, "anomalous": ANOMALOUS, "normal": NORMAL}

_PITCH = 10  # units of the drawing for each unit of a spiral
_RIM, _GAP = 1.2, 2.2
_LEAST_WIDTH, _LEAST_HEIGHT = 900, 360
_READ_FLOWS = 40


class Cluster(NamedTuple):
    x: float
    y: float
    radius: float
    dots: dict[str, str]  # by judgement, as an SVG path
    counts: dict[str, int]
    service: str
    state: str
    source: str | None  # if it sent most of the flows
    target: str | None
    packets: float
    seconds: float


def traffic_map(store: Snapshot) -> Page:
    recent = store.recent
    if not len(recent):
        return Page("map", "Map", {"clusters": []})
    centres, members = clusters.cluster(recent)
    radii = np.sqrt(np.bincount(members)) + _RIM
    middles = clusters.arrange(centres, radii + _GAP)
    found = [
        _cluster(recent, np.flatnonzero(members == number), middle * _PITCH, radius * _PITCH)
        for number, (middle, radius) in enumerate(zip(middles, radii, strict=True))
    ]
    values = {
        "clusters": found,
        "box": _box(middles * _PITCH, (radii + 2 * _GAP) * _PITCH),
        "size": len(recent),
        "totals": {name: sum(each.counts[name] for each in found) for name in JUDGEMENTS},
        "first": recent["start"].min() / 1e9,
        "last": recent["end"].max() / 1e9,
    }
    return Page("map", "Map", values)


def _cluster(recent: Flows, places: np.ndarray, middle: complex, radius: float) -> Cluster:
    judged = np.sort(recent["judged"][places])[::-1]
    spots = middle + clusters.spiral(len(places)) * _PITCH
    rows = [samples.row(recent, place) for place in places[:: 1 + len(places) // _READ_FLOWS]]
    protocol = _commonest([row.protocol for row in rows])
    return Cluster(
        x=middle.real,
        y=middle.imag,
        radius=radius,
        dots={
            name: "".join(f"M{s.real:.0f} {s.imag:.0f}h0" for s in spots[judged == code].tolist())
            for name, code in JUDGEMENTS.items()
        },
        counts={name: int((judged == code).sum()) for name, code in JUDGEMENTS.items()},
        service=_commonest([row.service for row in rows])
        or (f"{protocol}, various ports" if protocol else "Mixed"),
        state=_commonest([row.state for row in rows]) or "mixed",
        source=_commonest([row.source for row in rows]),
        target=_commonest([row.target for row in rows]),
        packets=float(np.median(recent["all_packets"][places])),
        seconds=float(np.median(np.nan_to_num(recent["duration"][places]))),
    )


def _commonest(texts: list[str]) -> str | None:
    """The text that most of them are, if there is one."""
    [(text, count)] = collections.Counter(texts).most_common(1)
    return text if 2 * count > len(texts) else None


def _box(middles: np.ndarray, reach: np.ndarray) -> str:
    """An SVG viewBox around the discs. A small sample is not blown up."""
    corner, sizes = [], []
    for along, least in ((middles.real, _LEAST_WIDTH), (middles.imag, _LEAST_HEIGHT)):
        low, high = (along - reach).min(), (along + reach).max()
        sizes.append(max(high - low, least))
        corner.append((low + high - sizes[-1]) / 2)
    return " ".join(f"{value:.0f}" for value in (*corner, *sizes))
