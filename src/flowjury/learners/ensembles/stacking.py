"""Stacked generalisation (Wolpert, 1992)."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

from flowjury.learners.ensembles.composite import Composite, member_probabilities
from flowjury.learners.folds import assign_folds, fit_each, held_out_probabilities
from flowjury.learners.numeric import Numeric
from flowjury.selection.columns import Encoded, encode_training


class Stacking(Composite):
    """A final learner, logistic regression by default, over the members' probabilities.

    It learns from cross-validated probabilities, so fitting costs `cv + 1` fits of each member.
    Unlike scikit-learn's stacking, it keeps identical rows in one fold.

    >>> from sklearn.tree import DecisionTreeClassifier
    >>> stack = Stacking([DecisionTreeClassifier()], random_state=0)
    >>> stack.fit([[1], [2], [3], [7], [8], [9]], list("aaabbb")).predict([[0]]).tolist()
    ['a']
    """

    def __init__(
        self,
        estimators: list[Any],
        final_estimator: Any = None,
        *,
        cv: int = 5,
        random_state: Any = None,
    ) -> None:
        self.estimators = estimators
        self.final_estimator = final_estimator
        self.cv = cv
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        table, target, _ = encode_training(self, X, y)
        folds = assign_folds(table, target, self.cv, self.random_state)
        held_out = held_out_probabilities(self.estimators, table, target, folds)
        final = self.final_estimator
        if final is None:
            final = Numeric(LogisticRegression(max_iter=1000), impute=None, scale=None)
        self.final_estimator_ = clone(final).fit(np.hstack(list(held_out)), target)
        self.estimators_ = fit_each(self.estimators, table, target)
        return self

    def _probabilities(self, table: Encoded) -> np.ndarray:
        classes = len(self.classes_)
        features = np.hstack([member_probabilities(m, table, classes) for m in self.estimators_])
        return member_probabilities(self.final_estimator_, features, classes)
