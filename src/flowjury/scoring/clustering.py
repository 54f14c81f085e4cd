"""Families of unlabelled points, by a k-means that splits a cluster only where it has a gap.

k-means will cut anything in two, so a cut counts only if one of two things shows that the parts
are separate groups: a part lies far from the others for their size, or the points thin out between
the parts. Groups that touch, or that wind around each other, stay one family.
"""

import numpy as np

from flowjury.scoring.kmeans import first_centres, kmeans, nearest

_MOST_CLUSTERS = 8
_FEWEST_POINTS = 3  # for each cluster, on average; fewer say nothing about its radius
_RADII_APART = 4.0
_STRAYS = 4  # up to this many points are no group unless they are very far out
_STARTS = 4
_BINS, _WINDOW = 16, 4  # from one centre to the other, and in one count of the density
_THINNING = 0.25  # the highest density in a valley, as a share of the lower peak
_DEVIATIONS = 3.0  # by which a valley's count must lie below the peak's


def families(points: np.ndarray, max_families: int, min_distance: float = 1.0) -> np.ndarray:
    """Each point's family, numbered from 0 for the largest. The points are finite, as [n, d].

    Groups whose means are nearer than `min_distance` stay together however clean the gap, since
    whole numbers leave gaps everywhere. The default suits columns with a spread of about 1.
    The order of the points does not matter.

    >>> families(np.array([[0.0], [0.1], [9.0], [9.1], [9.2], [9.3]]), 4).tolist()
    [1, 1, 0, 0, 0, 0]
    """
    order = np.lexsort(points.T)
    points = np.ascontiguousarray(points[order], np.float64)
    groups = [np.arange(len(points))]
    gaps = [_gap(points, min_distance)]
    while len(groups) < max_families and any(worth for worth, _ in gaps):
        best = int(np.argmax([worth for worth, _ in gaps]))
        rows, (_, side) = groups.pop(best), gaps.pop(best)
        for part in rows[side], rows[~side]:
            groups.append(part)
            gaps.append(_gap(points[part], min_distance))
    family = np.empty(len(points), np.int64)
    for number, rows in enumerate(sorted(groups, key=len, reverse=True)):
        family[order[rows]] = number
    return family


def _gap(points: np.ndarray, min_distance: float) -> tuple[float, np.ndarray]:
    """What the best split is worth, 0 if there is none, and the points on one side of it."""
    best = 0.0, np.zeros(len(points), bool)
    if len(points) < 2 * _FEWEST_POINTS:
        return best
    for side in _islands(points) + _valleys(points):
        distance = _length(points[side].mean(axis=0) - points[~side].mean(axis=0))
        # The root keeps a far stray from outranking two crowds.
        worth = side.sum() * (~side).mean() * np.sqrt(distance)
        if distance >= min_distance and worth > best[0]:
            best = float(worth), side
    return best


def _length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt((vectors**2).sum(axis=-1))


def _islands(points: np.ndarray) -> list[np.ndarray]:
    """Clusters whose centre is several of the widest cluster's radii from every other centre."""
    starts = first_centres(points, min(_MOST_CLUSTERS, len(points) // _FEWEST_POINTS))
    for count in range(2, len(starts) + 1):
        centres, clusters = kmeans(points, starts[:count])
        radius = np.sqrt(nearest(points, centres)[1].max())
        apart = _length(centres[:, None] - centres) > _RADII_APART * radius
        alone = np.flatnonzero(apart.sum(axis=1) == max(len(centres) - 1, 1))
        if sides := [clusters == c for c in alone if not _in_tail(points, clusters == c)]:
            return sides
    return []


def _in_tail(points: np.ndarray, side: np.ndarray) -> bool:
    """Whether these are a few points at the edge of the others, where gaps are usual."""
    if side.sum() > _STRAYS:
        return False
    middle = points[~side].mean(axis=0)
    reach = _length(points[~side] - middle).max()
    return bool(_length(points[side].mean(axis=0) - middle) <= _RADII_APART * reach)


def _valleys(points: np.ndarray) -> list[np.ndarray]:
    """Cuts across the line between two centres, where the points along it thin out.

    Half of the points place the centres and the others judge the line: with many columns,
    k-means finds a line with a gap in any sample.
    """
    random = np.random.RandomState(0)
    sides = []
    for _ in range(_STARTS):
        placing, judging = np.array_split(random.permutation(len(points)), 2)
        centres, _ = kmeans(points[placing], first_centres(points[placing], 2, random))
        if len(centres) == 2:
            line = centres[1] - centres[0]
            along = ((points - centres[0]) * line).sum(axis=1) / (line**2).sum()
            if (cut := _thinnest(along[judging])) is not None:
                sides.append(along < cut)
    return sides


def _thinnest(along: np.ndarray) -> float | None:
    """The middle of the deepest valley in the density of places on a line with centres at 0, 1."""
    edges = np.arange(-2 * _BINS, 3 * _BINS + 1) / _BINS
    counts = np.convolve(np.histogram(along, edges)[0], np.ones(_WINDOW, int), "valid")
    peaks = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
    depths = np.where(
        counts <= _THINNING * peaks, (peaks - counts) / np.sqrt(peaks + counts + 1), 0
    )
    first = int(depths.argmax())
    if depths[first] < _DEVIATIONS:
        return None
    floor = int((depths[first:] < depths[first]).argmax())
    return float(edges[first] + (floor - 1 + _WINDOW) / 2 / _BINS)
