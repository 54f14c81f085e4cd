"""What the learners that fit one `Tree` have in common."""

from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from flowjury.kernel import kernel
from flowjury.learners import progress
from flowjury.learners.composite import Composite
from flowjury.learners.tree import Tree
from flowjury.selection.columns import Columns, Encoded, declared_classes, encode_training
from flowjury.selection.tally import as_cases


@kernel
def _walk(t: Any, at: int, row: np.ndarray, share: float, out: np.ndarray) -> None:
    feature, threshold, child, branches, shares, proba = t
    while branches[at]:
        value = row[feature[at]]
        if np.isnan(value):
            for node in range(child[at], child[at] + branches[at]):
                if shares[node]:
                    _walk(t, node, row, share * shares[node], out)
            return
        at = child[at] + (int(value) if np.isnan(threshold[at]) else int(value > threshold[at]))
    for label in range(len(out)):
        out[label] += share * proba[at, label]


@kernel
def _walk_all(t: Any, rows: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(rows)):
        _walk(t, 0, rows[row], 1.0, out[row])


class TreeClassifier(Composite):
    """After `fit`, `tree_` holds the arrays and `describe()` the text.

    A tie at a leaf goes to the commoner class in training. If the labels are a Polars Enum or a
    pandas category, it goes to the first declared, as in Weka.
    """

    columns_: Columns

    def _grow(self, table: Encoded, cases: np.ndarray) -> Tree:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A row of weight 2 is two rows, so weights should average about 1."""
        table, target, weights = encode_training(self, X, y, sample_weight)
        with progress.task("growing a tree"):
            tree = self._grow(table, as_cases(target, weights))
        self.tree_ = tree.settle_ties(self._precedence(y, tree.counts[0]))
        return self

    def _precedence(self, y: Any, totals: np.ndarray) -> np.ndarray:
        if declared := declared_classes(y):
            return np.argsort([declared.index(label) for label in self.classes_])
        return np.argsort(-totals, kind="stable")

    def describe(self) -> str:
        """The tree, a branch a line."""
        check_is_fitted(self, "tree_")
        return self.tree_.text(self.columns_, self.classes_)

    def _probabilities(self, table: Encoded) -> np.ndarray:
        t, out = self.tree_, np.zeros((len(table), len(self.classes_)))
        _walk_all(
            (t.feature, t.threshold, t.child, t.branches, t.share, t.proba), table.values, out
        )
        return out
