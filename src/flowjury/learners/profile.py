"""A profile of normal traffic: distance to the nearest prototypes (Ramaswamy et al., 2000).

It fails on attacks that look like normal rows, and on those that were common in its training rows.
"""

from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils import check_random_state, check_scalar

from flowjury.learners import progress
from flowjury.learners.calibration import FOLDS, row_folds, threshold_for
from flowjury.scoring.embedding import Embedding
from flowjury.scoring.nearest import distances
from flowjury.scoring.nodes.neighbours import MAX_K
from flowjury.scoring.nodes.votes import compressed
from flowjury.selection.columns import Encoded, encode, indicators

_MOST_ROWS = 50_000  # that one set of prototypes is chosen from
_CATEGORIES = 32
_LEAST_DEVIATION = 0.1
_DRAWN_AT_ONCE = 64
_REFERENCE_ROWS = 1024  # rows that stand for the bulk of the input


class NormalProfile(OutlierMixin, BaseEstimator):
    """Flag rows that are far from every prototype of the training rows. Labels are not used.

    false_alarms: the share of normal rows to flag. Cross-validation finds the threshold.
    attacks: the share of the training rows that may be attacks. Twice that share, the most isolated
        rows, give no prototypes, and the threshold flags `false_alarms + attacks` of all rows.
    ordered: the rows are in order of time, so whole stretches are held out.

    After fitting, `held_out_` has each training row's distance from prototypes chosen without it,
    and `rate_` the share of those above `threshold_`.

    >>> rows = np.random.default_rng(0).normal(1000, 50, size=(500, 2))
    >>> NormalProfile(random_state=0).fit(rows).predict([[1000, 1020], [1000, 3]]).tolist()
    [1, -1]
    """

    def __init__(
        self,
        false_alarms: float = 0.01,
        *,
        attacks: float = 0.0,
        n_prototypes: int = 2048,
        n_neighbors: int = 2,
        ordered: bool = False,
        random_state: Any = None,
    ) -> None:
        self.false_alarms = false_alarms
        self.attacks = attacks
        self.n_prototypes = n_prototypes
        self.n_neighbors = n_neighbors
        self.ordered = ordered
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        check_scalar(self.false_alarms, "false_alarms", Real, min_val=0, max_val=0.5)
        check_scalar(self.attacks, "attacks", Real, min_val=0, max_val=0.2)
        check_scalar(self.n_prototypes, "n_prototypes", Integral, min_val=1)
        check_scalar(self.n_neighbors, "n_neighbors", Integral, min_val=1, max_val=MAX_K)
        table, random = encode(self, X, reset=True), check_random_state(self.random_state)
        if len(table) < 2:
            raise ValueError("A profile needs more than 1 sample.")
        self.embedding_ = _embedding(table)
        points = self._embed(table)
        trusted = _trusted(points, self.attacks, random)
        self.prototypes_ = _prototypes(points[trusted], self.n_prototypes, random)
        self.k_ = min(self.n_neighbors, len(self.prototypes_))
        self.held_out_ = self._held_out(points, trusted, random)
        return self.set_threshold(threshold_for(self.held_out_, self.false_alarms + self.attacks))

    def set_threshold(self, threshold: float) -> Self:
        self.threshold_, self.offset_ = threshold, -threshold
        self.rate_ = float((self.held_out_ > threshold).mean())
        return self

    def distances(self, X: Any) -> np.ndarray:
        points = self._embed(encode(self, X, reset=False))
        return distances(points, self.prototypes_, self.k_).astype(np.float64)

    def score_samples(self, X: Any) -> np.ndarray:
        return -self.distances(X)

    def decision_function(self, X: Any) -> np.ndarray:
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> np.ndarray:
        """1 for a normal row and -1 for an anomaly."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def _embed(self, table: Encoded) -> np.ndarray:
        blocks = np.array_split(table.values, len(table) // _MOST_ROWS + 1)
        return np.concatenate([self.embedding_.apply([b]).astype(np.float32) for b in blocks])

    def _held_out(self, points: np.ndarray, trusted: np.ndarray, random: Any) -> np.ndarray:
        folds, found = row_folds(len(points), self.ordered, random), np.empty(len(points))
        with progress.task("profile", FOLDS) as task:
            for fold in np.unique(folds):
                held = folds == fold
                others = points[~held & trusted] if trusted[~held].any() else points[~held]
                prototypes = _prototypes(others, self.n_prototypes, random)
                found[held] = distances(points[held], prototypes, min(self.k_, len(prototypes)))
                task.advance()
        return found

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _embedding(table: Encoded) -> Embedding:
    """Divide by the root of the deviation: a z-score would drown sizes in rarely set flags."""
    encoder = indicators(table, _CATEGORIES)
    centre, factor = np.zeros(len(encoder.codes)), np.ones(len(encoder.codes))
    for coordinate in np.flatnonzero(encoder.codes < 0):
        column = table.values[:, encoder.columns[coordinate]]
        if len(values := compressed(column[~np.isnan(column)])):
            centre[coordinate] = np.median(values)
            factor[coordinate] = max(values.std(), _LEAST_DEVIATION) ** -0.5
    return Embedding(columns=encoder.columns, codes=encoder.codes, centre=centre, factor=factor)


def _trusted(points: np.ndarray, attacks: float, random: Any) -> np.ndarray:
    """All but the isolated points. Attacks cluster, so look past as many neighbours as they are."""
    if not attacks:
        return np.ones(len(points), bool)
    reference = points[random.permutation(len(points))[:_REFERENCE_ROWS]]
    near = max(1, round(attacks * len(reference)))
    outer, inner = min(2 * near, len(reference)), near // 2
    # The mean distance to the neighbours ranked between `inner` and `outer`.
    isolation = outer * distances(points, reference, outer).astype(np.float64)
    if inner:
        isolation -= inner * distances(points, reference, inner)
    return isolation <= threshold_for(isolation, 2 * attacks)


def _prototypes(points: np.ndarray, count: int, random: Any) -> np.ndarray:
    """A quarter at random, for the dense places, then mostly those far from all chosen so far."""
    points = points[random.permutation(len(points))[:_MOST_ROWS]]
    if len(points) <= count:
        return points
    chosen = np.arange(len(points)) < max(count // 4, 1)
    gaps = distances(points, points[chosen], 1)
    while (wanted := min(_DRAWN_AT_ONCE, count - chosen.sum(), np.count_nonzero(gaps))) > 0:
        weights = gaps.astype(np.float64) ** 4
        drawn = random.choice(len(points), wanted, replace=False, p=weights / weights.sum())
        chosen[drawn] = True
        np.minimum(gaps, distances(points, points[drawn], 1), out=gaps)
    return points[chosen]
