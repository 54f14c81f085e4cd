"""Lloyd's k-means (1982), with sums in row order so that no thread count changes the result."""

import numpy as np

from flowjury.kernel import kernel

_ROUNDS = 30


def kmeans(
    points: np.ndarray, centres: np.ndarray, weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Move the centres until they settle. Returns those that have points, and each point's one.

    >>> kmeans(np.array([[0.0], [2], [8], [10]]), np.array([[0.0], [2]]))
    (array([[1.],
           [9.]]), array([0, 0, 1, 1]))
    """
    weights = np.ones(len(points)) if weights is None else weights
    clusters = nearest(points, centres)[0]
    for _ in range(_ROUNDS):
        sums, totals = np.zeros(centres.shape), np.bincount(clusters, weights, len(centres))
        _add_up(points, weights, clusters, sums)
        centres = sums[totals > 0] / totals[totals > 0, None]
        before, clusters = clusters, nearest(points, centres)[0]
        if np.array_equal(before, clusters):
            break
    used, clusters = np.unique(clusters, return_inverse=True)
    return centres[used], clusters


def nearest(points: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's nearest centre, and the squared distance to it."""
    clusters, squares = np.empty(len(points), np.int64), np.empty(len(points))
    _assign(points, centres, clusters, squares)
    return clusters, squares


def first_centres(
    points: np.ndarray,
    count: int,
    random: np.random.RandomState | None = None,
    weights: np.ndarray | None = None,
) -> np.ndarray:
    """Up to `count` distinct points to start from.

    Each is the farthest from those before it (Gonzalez, 1985) or, given `random`, is drawn by its
    weight and squared distance (k-means++, Arthur and Vassilvitskii, 2007).
    """
    weights = np.ones(len(points)) if weights is None else weights
    chosen: list[int] = []
    squares, odds = np.full(len(points), np.inf), weights
    while len(chosen) < count and odds.any():
        if random is None:
            chosen.append(int(odds.argmax()))
        else:
            ends = odds.cumsum()
            chosen.append(int(np.searchsorted(ends, (1 - random.random_sample()) * ends[-1])))
        squares = np.minimum(squares, nearest(points, points[chosen[-1:]])[1])
        odds = weights * squares
    return points[chosen]


@kernel(inline=True)
def closest(point: np.ndarray, centres: np.ndarray) -> tuple[int, float]:
    """The nearest centre and its squared distance. Of equally near ones, the first."""
    best, least = 0, np.inf
    for centre in range(len(centres)):
        square = 0.0
        for column in range(len(point)):
            square += (point[column] - centres[centre, column]) ** 2
        if square < least:
            best, least = centre, square
    return best, least


@kernel
def _assign(
    points: np.ndarray, centres: np.ndarray, clusters: np.ndarray, squares: np.ndarray
) -> None:
    for row in range(len(points)):
        clusters[row], squares[row] = closest(points[row], centres)


@kernel
def _add_up(
    points: np.ndarray, weights: np.ndarray, clusters: np.ndarray, sums: np.ndarray
) -> None:
    for row in range(len(points)):
        for column in range(points.shape[1]):
            sums[clusters[row], column] += weights[row] * points[row, column]
