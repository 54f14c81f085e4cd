"""Correlation-based feature selection (Hall, 1999)."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state, check_scalar

from flowjury.selection.best_first import best_first
from flowjury.selection.columns import encode_training, require_choice
from flowjury.selection.merit import Correlations
from flowjury.selection.selector import Selector
from flowjury.selection.swarm import swarm

SEARCHES = ("best-first", "swarm")


class CFS(Selector):
    """Keep columns that each say much about the class and little about one another.

    It judges columns one or two at a time, so it misses those that matter only together, and those
    that matter only to a rare class. If no column says anything, it keeps none.

    search: "best-first", which gives up after `patience` steps without progress, or "swarm", which
        moves `particles` subsets for `iterations` steps.
    locally_predictive: then add, best first, each column that has more in common with the class
        than with any column already kept.

    merit_: of the subset that the search found, before any locally predictive column is added.
    scores_: each column's symmetrical uncertainty with the class.

    >>> rows = [[1, 10, 5], [2, 20, 6], [3, 30, 5], [7, 70, 6], [8, 80, 5], [9, 90, 6]]
    >>> selector = CFS().fit(rows, list("aaabbb"))
    >>> selector.get_support().tolist(), selector.merit_
    ([True, False, False], 1.0)
    """

    def __init__(
        self,
        search: str = "best-first",
        *,
        locally_predictive: bool = True,
        patience: int = 5,
        particles: int = 40,
        iterations: int = 100,
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.search = search
        self.locally_predictive = locally_predictive
        self.patience = patience
        self.particles = particles
        self.iterations = iterations
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        require_choice("search", self.search, SEARCHES)
        for name in ("patience", "particles", "iterations"):
            check_scalar(getattr(self, name), name, Integral, min_val=1)
        correlations = Correlations(*encode_training(self, X, y, sample_weight), self.n_jobs)
        subset = self._search(correlations)
        self.merit_ = correlations.merit(subset)
        if self.locally_predictive:
            _add_locally_predictive(subset, correlations)
        self.support_, self.scores_ = subset, correlations.with_class
        return self

    def _search(self, correlations: Correlations) -> np.ndarray:
        if self.search == "best-first":
            return best_first(correlations, self.patience)
        random = check_random_state(self.random_state)
        columns = len(correlations.with_class)
        return swarm(correlations.merit, columns, self.particles, self.iterations, random)


def _add_locally_predictive(subset: np.ndarray, correlations: Correlations) -> None:
    for column in np.argsort(-correlations.with_class, kind="stable"):
        redundancy = correlations.between(subset)[:, column].max(initial=0.0)
        subset[column] |= correlations.with_class[column] > redundancy
