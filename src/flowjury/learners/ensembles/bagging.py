"""Bagging (Breiman, 1996)."""

import functools
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state, check_scalar

from flowjury.learners import jobs
from flowjury.learners.ensembles.composite import (
    Composite,
    fit_weighted,
    member_probabilities,
    repeatable_sums,
)
from flowjury.selection.columns import Encoded, encode_training


class Bagging(Composite):
    """The mean of the probabilities of copies of a learner, each fitted to a bootstrap sample.

    A sample is given as weights where the learner takes them, so the members share one
    table and its sort orders. Bagging helps unstable learners such as trees, and does little for
    naive Bayes or nearest neighbours.

    >>> from sklearn.tree import DecisionTreeClassifier
    >>> bagged = Bagging(DecisionTreeClassifier(), random_state=0)
    >>> bagged.fit([[1], [2], [8], [9]], ["a", "a", "b", "b"]).predict([[0], [10]]).tolist()
    ['a', 'b']
    """

    def __init__(
        self, estimator: Any, n_estimators: int = 10, *, n_jobs: int = -1, random_state: Any = None
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        check_scalar(self.n_estimators, "n_estimators", (int, np.integer), min_val=1)
        table, target, _ = encode_training(self, X, y)
        seeds = check_random_state(self.random_state).randint(2**31, size=self.n_estimators)
        fit = functools.partial(self._fit_member, table, target)
        with repeatable_sums():
            self.estimators_ = list(jobs.each("bagging", fit, seeds, self.n_jobs))
        return self

    def _fit_member(self, table: Encoded, target: np.ndarray, seed: int) -> Any:
        random = np.random.default_rng(seed)
        counts = np.bincount(random.integers(len(target), size=len(target)), minlength=len(target))
        member = clone(self.estimator)
        for name, value in sorted(member.get_params().items()):
            if name.endswith("random_state"):
                member.set_params(**{name: int(random.integers(2**31))})
            elif name.endswith("n_jobs") and value is not None:
                member.set_params(**{name: 1})
        return fit_weighted(member, table, target, counts.astype(np.float64))

    def _probabilities(self, table: Encoded) -> np.ndarray:
        share, total = 1 / len(self.estimators_), np.zeros((len(table), len(self.classes_)))
        for member in self.estimators_:
            total += share * member_probabilities(member, table, len(self.classes_))
        return total
