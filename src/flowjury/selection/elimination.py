"""Recursive feature elimination (Guyon et al., 2002)."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.feature_selection import RFE
from sklearn.impute import SimpleImputer
from sklearn.utils import check_scalar

from flowjury.selection.columns import encode_training
from flowjury.selection.selector import Selector


class RecursiveElimination(Selector):
    """Fit extra trees, drop the least important columns, and repeat until `k` are left.

    k: half of the columns by default.
    step: how many go in each round or, below 1, what share of all the columns.

    The trees split a nominal column on its codes, so that it stays or goes as a whole. Their
    importances favour columns with many values.

    >>> rows = [[5, "tcp"], [6, "tcp"], [6, "udp"], [5, "udp"]]
    >>> RecursiveElimination(random_state=0).fit(rows, list("aabb")).get_support().tolist()
    [False, True]
    """

    def __init__(
        self,
        k: int | None = None,
        *,
        step: float = 0.1,
        n_estimators: int = 30,
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.k = k
        self.step = step
        self.n_estimators = n_estimators
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        table, target, _ = encode_training(self, X, y)
        k = (table.shape[1] + 1) // 2 if self.k is None else self.k
        check_scalar(k, "k", Integral, min_val=1)
        if k >= table.shape[1]:
            self.support_ = np.ones(table.shape[1], bool)
            return self
        rows = SimpleImputer(keep_empty_features=True).fit_transform(table.values)
        trees = ExtraTreesClassifier(
            self.n_estimators, n_jobs=self.n_jobs, random_state=self.random_state
        )
        elimination = RFE(trees, n_features_to_select=k, step=self.step)
        self.support_ = elimination.fit(rows, target).support_
        return self
