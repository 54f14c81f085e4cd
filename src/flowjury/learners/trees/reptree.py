"""A tree by information gain, with reduced-error pruning (Quinlan, 1987) and backfitting."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state, check_scalar

from flowjury.kernel import kernel
from flowjury.learners.trees.growth import Grower
from flowjury.learners.trees.holdout import hold_out
from flowjury.learners.trees.nodes import as_tree, branch_of, errors_below, majority, reachable
from flowjury.learners.trees.splits import Rules
from flowjury.learners.trees.tree import Tree
from flowjury.learners.trees.tree_classifier import TreeClassifier
from flowjury.selection.columns import Encoded
from flowjury.selection.cuts import NOISE, SLACK
from flowjury.selection.ranks import Ranks, rank_table


class REPTree(TreeClassifier):
    """Grow on most of the rows, prune on the rest, then count all of them into the leaves.

    Information gain favours nominal columns with many values, and the tree changes with the seed.

    folds: one of this many is held out for pruning. None grows on all rows and does not prune.
    min_leaf: a split needs two branches with this much weight.

    >>> tree = REPTree(random_state=0).fit([[1]] * 6 + [[9]] * 6, ["ok"] * 6 + ["bad"] * 6)
    >>> print(tree.describe())
    x0 <= 5: ok (6)
    x0 > 5: bad (6)
    """

    def __init__(
        self,
        *,
        folds: int | None = 3,
        min_leaf: float = 2,
        max_depth: int | None = None,
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.folds = folds
        self.min_leaf = min_leaf
        self.max_depth = max_depth
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _grow(self, table: Encoded, cases: np.ndarray) -> Tree:
        check_scalar(self.min_leaf, "min_leaf", Real, min_val=0, include_boundaries="neither")
        if self.max_depth is not None:
            check_scalar(self.max_depth, "max_depth", Integral, min_val=1)
        held = cases[:0]
        if self.folds is not None:
            check_scalar(self.folds, "folds", Integral, min_val=2)
            seed = check_random_state(self.random_state).randint(2**31)
            cases, held = hold_out(table, cases, self.folds, seed)
        rules = Rules(float(self.min_leaf), min_side=0.0, side_share=0.0, gap=0.0, margin=NOISE)
        ranks = table.derived(rank_table, self.n_jobs)
        grower = Grower(ranks, len(self.classes_), rules, _by_gain, self.n_jobs)
        nodes, counts = reachable(*grower.grow(cases, self.max_depth))
        if len(held):
            grown, held_counts = as_tree(nodes, counts), np.zeros_like(counts)
            _send_all(nodes, grown.share, ranks, held, held_counts)
            _prune(nodes, grown.proba.argmax(axis=1), held_counts)
            nodes, counts = reachable(nodes, counts + held_counts)
        return as_tree(nodes, counts)


def _by_gain(splits: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The first best gain. If its branches are too light, the node stays a leaf."""
    gain = splits["gain"]
    feature = (gain >= gain.max(axis=0) - NOISE).argmax(axis=0)
    best = splits[feature, np.arange(len(weight))]
    return np.where((best["gain"] > NOISE) & (best["sizeable"] >= 2), feature, -1)


@kernel
def _send(
    nodes: np.ndarray,
    shares: np.ndarray,
    ranks: Ranks,
    at: int,
    row: int,
    weight: float,
    arrived: np.ndarray,
) -> None:
    """Add a row's weight to every node on its way down from `at`."""
    node = nodes[at]
    arrived[at] += weight
    if not node.branches:
        return
    branch = branch_of(node, ranks, row)
    if branch < node.branches:
        _send(nodes, shares, ranks, node.child + branch, row, weight, arrived)
        return
    for child in range(np.int64(node.child), node.child + node.branches):
        if shares[child]:
            _send(nodes, shares, ranks, child, row, weight * shares[child], arrived)


@kernel
def _send_all(
    nodes: np.ndarray, shares: np.ndarray, ranks: Ranks, cases: np.ndarray, counts: np.ndarray
) -> None:
    for case in cases:
        _send(nodes, shares, ranks, 0, case.row, case.weight, counts[:, case.label])


@kernel
def _prune(nodes: np.ndarray, answers: np.ndarray, held_counts: np.ndarray) -> None:
    """From the leaves up, drop each subtree that does no better than a leaf on the held rows."""
    for at in range(len(nodes) - 1, -1, -1):
        node = nodes[at]
        _, weight = majority(held_counts[at])
        as_leaf = weight - held_counts[at, answers[at]]
        node.errors = errors_below(nodes, at)
        if not node.branches or as_leaf <= node.errors + SLACK:
            node.branches, node.errors = 0, as_leaf
