"""Logarithmic scaling, for sizes and counts that span many orders of magnitude."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from flowjury.scoring.nodes.votes import compressed


class LogScaler(TransformerMixin, BaseEstimator):
    """`sign(x) log(1 + |x|)`. Missing values stay missing.

    Extra trees cut at random between a column's extremes. Unscaled, nearly every cut falls among
    the few largest values.

    >>> LogScaler().fit_transform(np.array([[-1.0, 0.0, 1e6]])).round(1).tolist()
    [[-0.7, 0.0, 13.8]]
    """

    def fit(self, X: np.ndarray, y: Any = None) -> Self:
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        return compressed(X)
