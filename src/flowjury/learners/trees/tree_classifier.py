"""What the learners that fit one `Tree` have in common."""

from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from flowjury.learners import progress
from flowjury.learners.ensembles.composite import Composite
from flowjury.learners.trees.tree import Tree
from flowjury.scoring.graph import run_nodes
from flowjury.selection.columns import (
    Columns,
    Encoded,
    declared_classes,
    encode_training,
    thread_count,
)
from flowjury.selection.contingency import as_cases


class TreeClassifier(Composite):
    """After `fit`, `tree_` holds the arrays and `describe()` the text.

    A tie at a leaf goes to the commoner class in training. If the labels are a Polars Enum or a
    pandas category, it goes to the first declared, as in Weka.
    """

    columns_: Columns
    n_jobs: int | None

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
        return run_nodes(table.values, self.tree_.scorer(), threads=thread_count(self.n_jobs))
