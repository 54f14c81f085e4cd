"""Selection by the F statistic of a one-way analysis of variance."""

import math
import warnings
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.feature_selection import f_classif
from sklearn.impute import SimpleImputer
from sklearn.utils import check_scalar

from flowjury.selection.columns import encode_training, indicators
from flowjury.selection.selector import Selector


class AnovaF(Selector):
    """Keep the columns whose class means differ most: `k` of them, or else the top `percentile`.

    A nominal column scores as its best indicator, and a missing number counts as the mean. It
    misses a column whose classes differ only in spread, and a few huge values can hide a good one.

    >>> rows = [["tcp", 1, 5], ["tcp", 2, 6], ["udp", 2, 8], ["udp", 1, 9]]
    >>> AnovaF(k=2).fit(rows, list("aabb")).get_support().tolist()
    [True, False, True]
    """

    def __init__(self, k: int | None = None, *, percentile: float = 50) -> None:
        self.k = k
        self.percentile = percentile

    def fit(self, X: Any, y: Any) -> Self:
        check_scalar(
            self.percentile, "percentile", Real, min_val=0, max_val=100, include_boundaries="right"
        )
        table, target, _ = encode_training(self, X, y)
        k = math.ceil(table.shape[1] * self.percentile / 100) if self.k is None else self.k
        check_scalar(k, "k", Integral, min_val=1)
        encoder = indicators(table)
        rows = SimpleImputer(keep_empty_features=True).fit_transform(encoder.apply([table.values]))
        with warnings.catch_warnings(action="ignore"):  # about constant columns, which score zero
            statistics = f_classif(rows - rows.mean(axis=0), target)[0]
        # Rounding can make the variance within the classes negative where it is zero.
        statistics = np.nan_to_num(np.abs(statistics)) * (np.ptp(rows, axis=0) > 0)
        self.scores_ = np.zeros(table.shape[1])
        np.maximum.at(self.scores_, encoder.columns, statistics)
        self.support_ = np.isin(range(table.shape[1]), np.argsort(-self.scores_, kind="stable")[:k])
        return self
