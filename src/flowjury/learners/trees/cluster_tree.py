"""A layered k-means that splits each impure cluster again."""

import collections
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from flowjury.learners.ensembles.composite import Learner
from flowjury.scoring.kmeans import first_centres, kmeans
from flowjury.scoring.nodes.clusters import Clusters
from flowjury.selection.columns import encode_target, whole_rows


class ClusterTree(Learner):
    """A row descends by the nearest centre, and gets the class shares of the leaf it reaches.

    Labels decide which clusters are split and play no part in where the cuts fall, so columns of
    noise mislead it as they do nearest neighbours. It wants complete, scaled numbers.

    parts: how many parts a split makes. By default, one for each class in the cluster.
    purity: a cluster is a leaf once its commonest class has this share of its weight.
    max_depth: the most layers under the root.

    >>> tree = ClusterTree(random_state=0).fit([[0], [1], [10], [11], [14]], list("aabba"))
    >>> tree.predict([[2], [9], [20]]).tolist()
    ['a', 'b', 'a']
    """

    def __init__(
        self,
        parts: int | None = None,
        *,
        purity: float = 1.0,
        max_depth: int = 40,
        random_state: Any = None,
    ) -> None:
        self.parts = parts
        self.purity = purity
        self.max_depth = max_depth
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if self.parts is not None:
            check_scalar(self.parts, "parts", Integral, min_val=2)
        check_scalar(self.purity, "purity", Real, min_val=0, max_val=1)
        check_scalar(self.max_depth, "max_depth", Integral, min_val=1)
        rows, y = validate_data(self, X, y, dtype=np.float64, order="C")
        self.classes_, target = encode_target(y)
        weights = _check_sample_weight(sample_weight, rows, ensure_non_negative=True)
        self.tree_ = self._grow(*_distinct(rows, target, weights))
        return self

    def apply(self, X: Any) -> np.ndarray:
        """The number of the leaf that each row reaches."""
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=np.float64, reset=False)
        return self.tree_.leaves(np.require(rows, requirements=["C", "A", "W"]))

    def predict_proba(self, X: Any) -> np.ndarray:
        leaves = self.apply(X)
        return self.tree_.answer[leaves]

    def _grow(self, points: np.ndarray, counts: np.ndarray) -> Clusters:
        """Breadth first, so that the children of a node follow one another."""
        random = check_random_state(self.random_state)
        centres = [np.average(points, axis=0, weights=counts.sum(axis=1))]
        child, branches, answer = [], [], []
        waiting = collections.deque([(np.arange(len(points)), 0)])
        while waiting:
            rows, depth = waiting.popleft()
            totals = counts[rows].sum(axis=0)
            shares = totals / totals.sum()
            impure = shares.max() < self.purity and depth < self.max_depth
            parts = self._split(points[rows], counts[rows], random) if impure else []
            child.append(len(centres) if parts else -1)
            branches.append(len(parts))
            answer.append(shares)
            centres += [centre for centre, _ in parts]
            waiting += [(rows[members], depth + 1) for _, members in parts]
        return Clusters(
            child=np.array(child),
            branches=np.array(branches),
            centres=np.array(centres),
            answer=np.array(answer),
        )

    def _split(
        self, points: np.ndarray, counts: np.ndarray, random: np.random.RandomState
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each part's centre and members. Points that are all alike have no parts."""
        weights, parts = counts.sum(axis=1), self.parts or int(counts.any(axis=0).sum())
        centres, clusters = kmeans(points, first_centres(points, parts, random, weights), weights)
        return [(c, clusters == n) for n, c in enumerate(centres)] if len(centres) > 1 else []


def _distinct(
    rows: np.ndarray, target: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows that have any weight, in an order of their own, and its sum by class."""
    _, first, group = np.unique(whole_rows(rows), return_index=True, return_inverse=True)
    counts = np.zeros((len(first), target.max() + 1))
    np.add.at(counts, (group, target), weights)
    weighty = counts.any(axis=1)
    return rows[first[weighty]], counts[weighty]
