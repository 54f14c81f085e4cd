"""k-nearest neighbours (Aha, Kibler and Albert, 1991)."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from flowjury.learners.ensembles.composite import Learner
from flowjury.scoring.graph import run_nodes
from flowjury.scoring.nodes.neighbours import MAX_K, Neighbours
from flowjury.selection.columns import encode_target, whole_rows


class NearestNeighbours(Learner):
    """A vote of the nearest training rows by Euclidean distance. Among equals, the earlier wins.

    Flow tables are full of equally near rows. scikit-learn's choice among them depends on its
    search tree and its rounding, so no model file could repeat it; this searches as the file does.
    It wants complete, scaled numbers, and a prediction costs a pass over the training rows.

    >>> NearestNeighbours(1).fit([[0], [2], [9]], list("abc")).predict([[1], [8]]).tolist()
    ['a', 'c']
    """

    def __init__(self, n_neighbors: int = 5) -> None:
        self.n_neighbors = n_neighbors

    def fit(self, X: Any, y: Any) -> Self:
        check_scalar(self.n_neighbors, "n_neighbors", Integral, min_val=1, max_val=MAX_K)
        rows, y = validate_data(self, X, y, dtype=np.float64, order="C")
        self.classes_, target = encode_target(y)
        needed = _earlier_copies(rows) < self.n_neighbors
        self.search_ = Neighbours(
            points=rows[needed],
            labels=target[needed],
            outputs=len(self.classes_),
            k=min(self.n_neighbors, len(rows)),
        )
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return run_nodes(validate_data(self, X, dtype=np.float64, reset=False), self.search_)


def _earlier_copies(rows: np.ndarray) -> np.ndarray:
    """For each row, how many identical ones come before it."""
    group = np.unique(whole_rows(rows), return_inverse=True)[1]
    order = np.argsort(group, kind="stable")
    return (np.arange(len(rows)) - np.searchsorted(group[order], group[order]))[np.argsort(order)]
