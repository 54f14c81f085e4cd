"""Groups a sample of flows by behaviour, and lays the groups out as discs of dots.

k-means finds the groups. The first two principal components of their centres place the discs,
which are then pushed apart until none overlaps, so nearness on the map is only a rough guide.
"""

import itertools

import numpy as np

from flowjury.flows.batch import Flows
from flowjury.flows.features.catalog import FEATURES
from flowjury.scoring.kmeans import first_centres, kmeans
from flowjury.scoring.nodes.votes import compressed

MOST_CLUSTERS = 10

_NUMBERS = (
    *("duration", "fwd_packets", "bwd_packets", "fwd_bytes", "bwd_bytes", "failed", "unicast"),
    *("source_flows_1m", "source_targets_1m", "pair_ports_1m", "target_sources_1m"),
)
_CATEGORIES = ("transport", "app")
_CATEGORY_WEIGHT = 2.0
_FLOWS_PER_CLUSTER = 5
_GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))
_PULL_X, _PULL_Y = 0.992, 0.95  # to the middle, and most from above and below: screens are wide
_ROUNDS = 150


def cluster(flows: Flows) -> tuple[np.ndarray, np.ndarray]:
    """The centres, and each flow's cluster, numbered from 0 for the largest."""
    numbers = compressed(np.nan_to_num(np.array([flows[n] for n in _NUMBERS], np.float64).T))
    numbers = (numbers - numbers.mean(axis=0)) / np.maximum(numbers.std(axis=0), 0.3)
    marks = [flows[n][:, None] == np.arange(len(FEATURES[n].categories)) for n in _CATEGORIES]
    points = np.ascontiguousarray(np.hstack([numbers, _CATEGORY_WEIGHT * np.hstack(marks)]))
    count = min(MOST_CLUSTERS, 1 + len(points) // _FLOWS_PER_CLUSTER)
    centres, clusters = kmeans(points, first_centres(points, count, np.random.RandomState(0)))
    order = np.argsort(-np.bincount(clusters), kind="stable")
    return centres[order], np.argsort(order)[clusters]


def load_kernels() -> None:
    """Compile or load k-means now, so that the first map does not wait for it."""
    kmeans(np.zeros((1, 1)), np.zeros((1, 1)))


def spiral(count: int) -> np.ndarray:
    """Evenly spread dots, from the middle of a disc of radius `sqrt(count)` outwards."""
    steps = np.arange(count)
    return np.sqrt(steps + 0.5 if count > 1 else steps) * np.exp(1j * _GOLDEN_ANGLE * steps)


def arrange(centres: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """The middles of discs that do not overlap, as complex numbers."""
    left, spread, _ = np.linalg.svd(centres - centres.mean(axis=0), full_matrices=False)
    plane = np.pad(left * spread, ((0, 0), (0, 1)))
    rough = plane[:, 0] + 1j * plane[:, 1] + 1e-3 * spiral(len(radii))
    middles = (rough / (np.abs(rough).max() or 1) * radii.sum()).tolist()
    sizes = radii.tolist()
    for turn in range(_ROUNDS):
        if turn < 0.8 * _ROUNDS:
            middles = [complex(m.real * _PULL_X, m.imag * _PULL_Y) for m in middles]
        for one, other in itertools.combinations(range(len(sizes)), 2):
            apart = middles[other] - middles[one] or 1e-6
            if (overlap := sizes[one] + sizes[other] - abs(apart)) > 0:
                middles[one] -= apart / abs(apart) * overlap / 2
                middles[other] += apart / abs(apart) * overlap / 2
    return _lying_flat(np.array(middles), radii)


def _lying_flat(middles: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """The same discs, turned to be as low as they can."""
    turned = np.exp(1j * np.linspace(0, np.pi, 36))[:, None] * middles
    heights = (turned.imag + radii).max(axis=1) - (turned.imag - radii).min(axis=1)
    return turned[heights.argmin()]
