"""What the selectors that understand nominal columns have in common."""

from typing import Any

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from flowjury.selection.columns import Encoded, as_array, encode


class Selector(SelectorMixin, BaseEstimator):
    """`fit` sets the mask `support_`. A frame stays a frame, so nominal columns stay so."""

    support_: np.ndarray
    _supervised = True

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self, "support_")
        return self.support_

    def transform(self, X: Any) -> Any:
        kept = self.get_support(indices=True)
        if isinstance(X, Encoded):
            return encode(self, X, reset=False).select(kept)
        if isinstance(X, pl.DataFrame) or hasattr(X, "iloc"):
            validate_data(self, X, reset=False, skip_check_array=True)
            return X[:, kept.tolist()] if isinstance(X, pl.DataFrame) else X.iloc[:, kept]
        cells = as_array(X, self)
        validate_data(self, cells, reset=False, skip_check_array=True)
        return cells[:, kept]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan, tags.target_tags.required = True, self._supervised
        return tags
