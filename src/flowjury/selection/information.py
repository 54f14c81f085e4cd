"""What one discrete column tells about another, in bits.

The weight of a missing value is spread over the known ones in proportion to their frequency (Hall,
1999). Between two columns with thousands of values each, it counts as a value of its own instead.
"""

from typing import NamedTuple

import numpy as np

from flowjury.kernel import kernel
from flowjury.selection.cuts import NOISE, bits
from flowjury.selection.mdl import Binned

MOST_CELLS = 1 << 20  # of a contingency table that is held whole
LANES = 4  # copies of the table, so that a run of equal rows does not wait on one sum


class Entropies(NamedTuple):
    first: float
    second: float
    joint: float

    @property
    def gain(self) -> float:
        gain = self.first + self.second - self.joint
        return gain if gain > NOISE else 0.0

    @property
    def gain_ratio(self) -> float:
        return self.gain and self.gain / self.first

    @property
    def symmetrical_uncertainty(self) -> float:
        return self.gain and 2 * self.gain / (self.first + self.second)


def as_binned(target: np.ndarray, classes: int) -> Binned:
    return Binned(target.astype(np.min_scalar_type(classes)), classes, np.empty(0))


def entropies(first: Binned, second: Binned, weights: np.ndarray) -> Entropies:
    """Of each column, and of the pair.

    >>> half = as_binned(np.array([0, 0, 1, 1]), 2)
    >>> entropies(as_binned(np.arange(4), 4), half, np.ones(4)).gain_ratio
    0.5
    """
    shape = first.size + 1, second.size + 1
    if shape[0] * shape[1] > MOST_CELLS:
        _, pairs = np.unique(first.bins * np.int64(shape[1]) + second.bins, return_inverse=True)
        parts = [np.bincount(bins, weights) for bins in (first.bins, second.bins, pairs)]
    else:
        lanes = np.zeros((*shape, LANES))
        _cross(first.bins, second.bins, weights, lanes)
        table = _spread_missing(lanes.sum(axis=2))
        parts = [table.sum(axis=1), table.sum(axis=0), table.ravel()]
    weight = float(parts[0].sum())
    return Entropies(*(weight and bits(part) / weight for part in parts))


@kernel(checked=False)
def _cross(first: np.ndarray, second: np.ndarray, weights: np.ndarray, lanes: np.ndarray) -> None:
    for row, weight in enumerate(weights):
        lanes[first[row], second[row], row & (LANES - 1)] += weight


def _spread_missing(table: np.ndarray) -> np.ndarray:
    """Share out the last row and the last column."""
    known = table[:-1, :-1]
    if not known.any() or not (table[-1].any() or table[:, -1].any()):
        return known
    rows, columns = table[:-1].sum(axis=1), table[:, :-1].sum(axis=0)
    return (
        known * (1 + table[-1, -1] / known.sum())
        + np.outer(rows / rows.sum(), table[-1, :-1])
        + np.outer(table[:-1, -1], columns / columns.sum())
    )
