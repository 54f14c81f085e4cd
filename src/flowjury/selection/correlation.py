"""Dropping columns that repeat others."""

from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_scalar

from flowjury.selection.columns import encode
from flowjury.selection.selector import Selector


class CorrelationFilter(Selector):
    """Drop each numeric column whose absolute correlation with an earlier kept one is too high.

    It does not look at the class, so of two such columns it may keep the worse. Nominal columns
    are all kept, and a missing number counts as the mean.

    >>> CorrelationFilter().fit([[1, -2, 5], [2, -4, 1], [3, -6, 4]]).get_support().tolist()
    [True, False, True]
    """

    _supervised = False

    def __init__(self, threshold: float = 0.95) -> None:
        self.threshold = threshold

    def fit(self, X: Any, y: Any = None) -> Self:
        check_scalar(self.threshold, "threshold", Real, min_val=0, max_val=1)
        table = encode(self, X, reset=True)
        rows = SimpleImputer(keep_empty_features=True).fit_transform(table.values)
        scores = StandardScaler().fit_transform(rows) * (table.columns.cardinality == 0)
        # Rounded, so that the result does not depend on the order of BLAS's sums.
        too_close = np.abs(scores.T @ scores / len(scores)).round(10) > self.threshold
        self.support_ = np.zeros(table.shape[1], bool)
        for column in range(table.shape[1]):
            self.support_[column] = not too_close[column, self.support_].any()
        return self
