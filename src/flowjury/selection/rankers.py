"""Selectors that score each column on its own and keep the best."""

from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.utils import check_scalar

from flowjury.selection.columns import Encoded, encode_training, in_threads
from flowjury.selection.information import as_binned, entropies
from flowjury.selection.mdl import discretise
from flowjury.selection.selector import Selector

ROUNDING = 1e-12  # a smaller covariance, of values scaled to at most 1, is zero


class Ranker(Selector):
    """A ranker keeps both of two columns that say the same thing. CFS does not.

    k: keep at most this many.
    threshold: keep only scores above this. With neither setting, those above zero are kept.

    scores_: of each column.
    ranking_: the columns' indexes, best first. Among equals the earlier comes first.
    """

    def __init__(
        self, k: int | None = None, *, threshold: float | None = None, n_jobs: int | None = -1
    ) -> None:
        self.k = k
        self.threshold = threshold
        self.n_jobs = n_jobs

    def _score(self, table: Encoded, target: np.ndarray, weights: np.ndarray) -> list[float]:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        floor = 0.0
        if self.k is not None:
            check_scalar(self.k, "k", Integral, min_val=1)
            floor = -np.inf
        if self.threshold is not None:
            floor = check_scalar(self.threshold, "threshold", Real)
        self.scores_ = np.array(self._score(*encode_training(self, X, y, sample_weight)))
        self.ranking_ = np.argsort(-self.scores_.round(12), kind="stable")
        self.support_ = self.scores_ > floor
        self.support_[self.ranking_[self.k or len(self.ranking_) :]] = False
        return self


class _InformationRanker(Ranker):
    _measure: str  # a property of `Entropies`

    def _score(self, table: Encoded, target: np.ndarray, weights: np.ndarray) -> list[float]:
        labels = as_binned(target, len(self.classes_))
        columns = discretise(table, target, weights, self.n_jobs)
        return [getattr(entropies(column, labels, weights), self._measure) for column in columns]


class InformationGain(_InformationRanker):
    """The bits that a discretised column gives about the class. It favours many-valued columns.

    >>> InformationGain().fit([["u", 1], ["u", 2], ["t", 1], ["t", 2]], [0, 0, 1, 1]).scores_
    array([1., 0.])
    """

    _measure = "gain"


class GainRatio(_InformationRanker):
    """Information gain over the column's own entropy. It favours nearly constant columns."""

    _measure = "gain_ratio"


class SymmetricalUncertainty(_InformationRanker):
    """Information gain over the mean entropy of the column and the class: from 0 to 1."""

    _measure = "symmetrical_uncertainty"


class Pearson(Ranker):
    """The absolute linear correlation with the class. A few huge values can hide a good column.

    Each class, and each value of a nominal column, is an indicator, and their correlations are
    averaged by frequency (Hall, 2000). A missing number counts as the mean.

    >>> Pearson(k=1).fit([[5, 1], [6, 1], [6, 2], [5, 2]], [0, 0, 1, 1]).ranking_.tolist()
    [1, 0]
    """

    def _score(self, table: Encoded, target: np.ndarray, weights: np.ndarray) -> list[float]:
        shares = weights / weights.sum()
        prior = np.bincount(target, shares, len(self.classes_))

        def score(column: int) -> float:
            known = ~np.isnan(table.values[:, column]) & (shares > 0)
            values, labels, weight = table.values[known, column], target[known], shares[known]
            if table.columns.levels[column]:
                return _indicator_correlation(values.astype(int), labels, weight, prior)
            return _number_correlation(values, labels, weight, prior)

        return in_threads(score, range(table.shape[1]), self.n_jobs, table.values.size)


def _mean_correlation(covariance: np.ndarray, variance: Any, prior: np.ndarray) -> np.ndarray:
    """Over the classes, which are the last axis."""
    spread = np.sqrt(np.maximum(variance * prior * (1 - prior), 0))
    measurable = (spread > 0) & (np.abs(covariance) > ROUNDING)
    correlation = np.divide(covariance, spread, out=np.zeros(spread.shape), where=measurable)
    return (np.abs(correlation) * prior).sum(axis=-1)


def _number_correlation(
    values: np.ndarray, labels: np.ndarray, shares: np.ndarray, prior: np.ndarray
) -> float:
    if not len(values) or values.min() == values.max():
        return 0.0
    centred = values - np.average(values, weights=shares)
    centred /= np.abs(centred).max()
    covariance = np.bincount(labels, shares * centred, len(prior))
    return float(_mean_correlation(covariance, (shares * centred**2).sum(), prior))


def _indicator_correlation(
    codes: np.ndarray, labels: np.ndarray, shares: np.ndarray, prior: np.ndarray
) -> float:
    joint = np.zeros((codes.max(initial=0) + 1, len(prior)))
    np.add.at(joint, (codes, labels), shares)
    frequency = joint.sum(axis=1, keepdims=True)
    by_value = _mean_correlation(joint - frequency * prior, frequency * (1 - frequency), prior)
    return float((by_value * frequency[:, 0]).sum())
