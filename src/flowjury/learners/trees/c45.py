"""C4.5 (Quinlan, 1993), with the charge on numeric thresholds of its eighth release (1996)."""

import functools
from numbers import Real

import numpy as np
from sklearn.utils import check_scalar

from flowjury.learners.trees.error_pruning import collapse, prune
from flowjury.learners.trees.growth import Grower
from flowjury.learners.trees.nodes import as_tree, reachable
from flowjury.learners.trees.splits import Rules
from flowjury.learners.trees.tree import Tree
from flowjury.learners.trees.tree_classifier import TreeClassifier
from flowjury.selection.columns import Encoded
from flowjury.selection.cuts import SLACK
from flowjury.selection.ranks import Ranks, rank_table

GAP = 1e-5  # closer values are never parted
SIDE_SHARE = 0.1  # of the mean weight of a class, needed on each side of a threshold
MANY_VALUES = 0.3  # per row: a nominal column with so many has no say in the mean gain
NEAR_THE_MEAN = 1e-3  # bits


class C45(TreeClassifier):
    """A decision tree by gain ratio, as Weka's J48 builds it.

    A nominal column splits into a branch for each value. A row with a missing value goes down every
    branch in part. Values within 0.00001 of each other count as equal, so scale up a column whose
    differences are finer.

    confidence: lower prunes more. None leaves the tree unpruned.
    min_leaf: a split needs two branches with this much weight.
    subtree_raising: pruning may put a node's largest branch in its place.

    >>> rows = [["tcp", 1], ["tcp", 2], ["tcp", 8], ["tcp", 9], ["udp", 8], ["udp", 9]]
    >>> print(C45().fit(rows, ["ok", "ok", "bad", "bad", "bad", "bad"]).describe())
    x1 <= 2: ok (2)
    x1 > 2: bad (4)
    """

    def __init__(
        self,
        *,
        confidence: float | None = 0.25,
        min_leaf: float = 2,
        subtree_raising: bool = True,
        n_jobs: int | None = -1,
    ) -> None:
        self.confidence = confidence
        self.min_leaf = min_leaf
        self.subtree_raising = subtree_raising
        self.n_jobs = n_jobs

    def _grow(self, table: Encoded, cases: np.ndarray) -> Tree:
        check_scalar(self.min_leaf, "min_leaf", Real, min_val=0, include_boundaries="neither")
        if self.confidence is not None:
            limits = {"min_val": 0, "max_val": 0.5, "include_boundaries": "right"}
            check_scalar(self.confidence, "confidence", Real, **limits)
        least, present = float(self.min_leaf), np.count_nonzero(np.bincount(cases["label"]))
        rules = Rules(least, min_side=least, side_share=SIDE_SHARE / present, gap=GAP, margin=SLACK)
        ordinary = table.columns.cardinality < MANY_VALUES * cases["weight"].sum()
        choose = functools.partial(_by_gain_ratio, ordinary if ordinary.any() else ~ordinary)
        ranks = table.derived(rank_table, self.n_jobs)
        nodes, counts = Grower(ranks, len(self.classes_), rules, choose, self.n_jobs).grow(cases)
        collapse(nodes, counts)
        if self.confidence is not None:
            confidence, raising = float(self.confidence), bool(self.subtree_raising)
            nodes, counts = prune(nodes, ranks, cases, len(self.classes_), confidence, raising)
        nodes, counts = reachable(nodes, counts)
        _lower_thresholds(nodes, ranks, cases["row"])
        return as_tree(nodes, counts)


def _by_gain_ratio(ordinary: np.ndarray, splits: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The first best ratio among the splits whose gain is at least the mean."""
    gain = splits["gain"] - np.log2(np.maximum(splits["candidates"], 1)) / weight
    allowed = (splits["sizeable"] >= 2) & ((splits["candidates"] == 0) | (gain > SLACK))
    counted = allowed & ordinary[:, None]
    voters = counted.sum(axis=0)
    mean = (gain * counted).sum(axis=0) / np.maximum(voters, 1)
    allowed &= (voters > 0) & (gain >= mean - NEAR_THE_MEAN) & (splits["information"] > 0)
    ratio = np.divide(gain, splits["information"], out=np.zeros(gain.shape), where=allowed)
    best = ratio.max(axis=0)
    return np.where(best > SLACK, (ratio >= best - SLACK).argmax(axis=0), -1)


def _lower_thresholds(nodes: np.ndarray, ranks: Ranks, rows: np.ndarray) -> None:
    """Move each threshold down to the nearest value in the training rows."""
    numeric = (nodes["branches"] > 0) & ~ranks.nominal[nodes["feature"]]
    for feature in np.unique(nodes["feature"][numeric]):
        testing = numeric & (nodes["feature"] == feature)
        cuts = nodes["cut"][testing]
        if len(rows) < ranks.of.shape[1]:
            occurring = np.flatnonzero(np.bincount(ranks.of[feature].take(rows)))
            cuts = occurring[occurring.searchsorted(cuts, side="right") - 1]
        nodes["threshold"][testing] = ranks.values[ranks.starts[feature] + cuts]
