"""Classification by the nearest class mean."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.neighbors import NearestCentroid
from sklearn.utils.validation import check_is_fitted, validate_data


class Centroids(NearestCentroid):
    """scikit-learn's NearestCentroid, with probabilities that agree with its predictions.

    The library predicts by Euclidean distance but takes its probabilities from another distance.
    Here they are the softmax of minus the squared Euclidean distances. It fails when a class has
    several clusters, as normal traffic does.

    >>> Centroids().fit([[0], [2], [8], [10]], list("aabb")).predict_proba([[5]]).tolist()
    [[0.5, 0.5]]
    """

    def __init__(self, *, shrink_threshold: float | None = None) -> None:
        super().__init__(shrink_threshold=shrink_threshold)

    def fit(self, X: Any, y: Any) -> Self:
        with warnings.catch_warnings():
            if not self.shrink_threshold:  # only shrinking divides by a column's spread
                warnings.filterwarnings("ignore", "self.within_class_std_dev_")
                warnings.filterwarnings("ignore", ".*encountered in divide", RuntimeWarning)
            return super().fit(X, y)

    def _decision_function(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        rows = validate_data(self, X, reset=False, accept_sparse="csr", dtype=np.float64)
        return -euclidean_distances(rows, self.centroids_, squared=True)
