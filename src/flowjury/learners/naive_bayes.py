"""Naive Bayes over nominal and numeric columns (John and Langley, 1995)."""

from typing import Any, Self

import numpy as np

from flowjury.learners.ensembles.composite import Composite
from flowjury.scoring.graph import run_nodes
from flowjury.scoring.nodes.bayes import Bayes
from flowjury.scoring.nodes.votes import Link
from flowjury.selection.columns import Encoded, encode_training

DEFAULT_PRECISION = 0.01  # of a column with one value
LEAST_LIKELIHOOD = 1e-75  # so that no one column can veto a class


class NaiveBayes(Composite):
    """Each column is taken as independent evidence. Missing values give none.

    A nominal column's counts get one added. A number is rounded to its column's precision, the mean
    gap between its distinct values, and its likelihood is the normal probability of that one step.
    Traffic is far from normally distributed and its columns are correlated, so expect confident
    mistakes.

    prior_: [class]
    tables_: for each column, P(value | class) as [value, class]; no rows, for a numeric column
    precision_: [column]; 1 for a nominal one
    mean_, deviation_: [column, class]; 0 and 1 for a nominal one

    >>> rows = [["tcp", 1], ["tcp", 2], ["udp", 8], ["udp", 9]]
    >>> NaiveBayes().fit(rows, ["a", "a", "b", "b"]).predict([["udp", None], ["gre", 0]]).tolist()
    ['b', 'a']
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        table, target, weights = encode_training(self, X, y, sample_weight)
        columns, classes = table.shape[1], len(self.classes_)
        self.prior_ = _add_one(np.bincount(target, weights, classes))
        self.tables_ = [np.empty((0, classes))] * columns
        self.precision_ = np.ones(columns)
        self.mean_, self.deviation_ = np.zeros((columns, classes)), np.ones((columns, classes))
        for j, levels in enumerate(table.columns.cardinality):
            known = np.flatnonzero(~np.isnan(table.values[:, j]) & (weights > 0))
            values, labels, weight = table.values[:, j][known], target[known], weights[known]
            if levels:
                cells = np.bincount(values.astype(int) * classes + labels, weight, levels * classes)
                self.tables_[j] = _add_one(cells.reshape(levels, classes))
            else:
                self._fit_normal(j, values, labels, weight)
        return self

    def _fit_normal(self, j: int, values: np.ndarray, labels: np.ndarray, weights: Any) -> None:
        classes, distinct = len(self.classes_), np.unique(values)
        step = np.diff(distinct).mean() if len(distinct) > 1 else DEFAULT_PRECISION
        values = np.rint(values / step) * step
        totals = np.bincount(labels, weights, classes)
        shares = weights / totals[labels]
        mean = np.bincount(labels, shares * values, classes)
        variance = np.bincount(labels, shares * (values - mean[labels]) ** 2, classes)
        # At least three deviations fit on each side of the middle of a step.
        self.deviation_[j] = np.maximum(np.sqrt(variance), step / 6)
        self.precision_[j], self.mean_[j] = step, mean

    def scorer(self) -> Bayes:
        """The node that gives each class's log probability, but for a constant."""
        return Bayes(
            prior=self.prior_,
            levels=np.array([len(table) for table in self.tables_]),
            table=np.vstack(self.tables_),
            step=self.precision_,
            mean=self.mean_,
            deviation=self.deviation_,
            floor=LEAST_LIKELIHOOD,
        )

    def _probabilities(self, table: Encoded) -> np.ndarray:
        return run_nodes(table.values, self.scorer(), Link(function="softmax"))


def _add_one(counts: np.ndarray) -> np.ndarray:
    return (counts + 1) / (counts + 1).sum(axis=0)
