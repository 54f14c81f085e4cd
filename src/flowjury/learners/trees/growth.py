"""Grow a tree a level at a time, so that threads can share out the columns of a whole level."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from flowjury.kernel import kernel
from flowjury.learners.trees.nodes import NODE, measure_branches, partition
from flowjury.learners.trees.splits import BUD, SPLIT, Rules, score_columns
from flowjury.selection.columns import thread_count
from flowjury.selection.contingency import CASE, weigh_classes, workspace
from flowjury.selection.cuts import SLACK
from flowjury.selection.ranks import Ranks

DEEPEST = 1000  # pruning recurses, and a thread's stack is finite
MOST_SPLITS = 1 << 19  # scored at once
WORTH_A_THREAD = 50_000  # cells of a level; less work is done before a thread wakes

# From `splits[column, node]` and each node's weight, the column to split each on, or -1.
Choose = Callable[[np.ndarray, np.ndarray], np.ndarray]


class TreeLevel(NamedTuple):
    buds: np.ndarray
    cases: np.ndarray  # each bud has a span of them
    constant: np.ndarray  # [column, bud]
    depth: int

    def part(self, buds: slice | np.ndarray) -> "TreeLevel":
        return self._replace(buds=self.buds[buds], constant=self.constant[:, buds])


@kernel
def _measure(
    nodes: np.ndarray,
    buds: np.ndarray,
    cases: np.ndarray,
    ranks: Ranks,
    sizes: np.ndarray,
    shares: np.ndarray,
) -> None:
    first = 0
    for at, bud in enumerate(buds):
        measure_branches(
            nodes[at], ranks, cases[bud.start : bud.stop], sizes[first:], shares[first:]
        )
        first += nodes[at].branches


@kernel
def _partition(
    nodes: np.ndarray,
    buds: np.ndarray,
    cases: np.ndarray,
    ranks: Ranks,
    shares: np.ndarray,
    slots: np.ndarray,
    parts: np.ndarray,
) -> None:
    first = 0
    for at, bud in enumerate(buds):
        partition(
            nodes[at], ranks, cases[bud.start : bud.stop], shares[first:], slots[first:], parts
        )
        first += nodes[at].branches


@kernel
def _weigh(buds: np.ndarray, cases: np.ndarray, counts: np.ndarray) -> None:
    for at, bud in enumerate(buds):
        bud.weight = weigh_classes(cases[bud.start : bud.stop], counts[at])


class Grower:
    """Grows trees on one table by one set of rules."""

    def __init__(
        self, ranks: Ranks, classes: int, rules: Rules, choose: Choose, n_jobs: int | None
    ) -> None:
        self.ranks, self.classes, self.rules = ranks, classes, rules
        self.choose = choose
        self.columns, rows = ranks.of.shape
        stripes = min(thread_count(n_jobs), self.columns)
        self.stripes = [
            (np.arange(first, self.columns, stripes), workspace(rows, classes))
            for first in range(stripes)
        ]

    def grow(
        self, cases: np.ndarray, max_depth: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The nodes, and the weight of each class at each."""
        # Not joblib, which looks for results only every 10 ms: most levels take less than that.
        with ThreadPoolExecutor(len(self.stripes)) as self.pool:
            return self._grow(cases, max_depth)

    def _grow(self, cases: np.ndarray, max_depth: int | None) -> tuple[np.ndarray, np.ndarray]:
        self.counts: list[np.ndarray] = []
        self.size = 0
        forks = []
        constant = np.zeros((self.columns, 1), dtype=bool)
        pending = [self._sprout(np.array([len(cases)]), cases, constant, depth=0)]
        while pending:
            level = pending.pop()
            if not len(level.buds) or level.depth >= min(max_depth or DEEPEST, DEEPEST):
                continue
            if self._is_crowded(level):
                half = len(level.buds) // 2
                pending += [level.part(slice(half, None)), level.part(slice(half))]
                continue
            level, nodes = self._fork(level)
            forks.append((level.buds["node"], nodes))
            pending.append(self._descend(level, nodes))
        tree = np.zeros(self.size, dtype=NODE)
        for places, nodes in forks:
            tree[places] = nodes
        return tree, np.concatenate(self.counts)

    def _is_crowded(self, level: TreeLevel) -> bool:
        """Missing values copy cases into every branch, so a level can outgrow the table."""
        cases = (level.buds["stop"] - level.buds["start"]).sum()
        too_many = cases > 2 * self.ranks.of.shape[1] or level.constant.size > MOST_SPLITS
        return too_many and len(level.buds) > 1

    def _sprout(
        self, sizes: np.ndarray, cases: np.ndarray, constant: np.ndarray, depth: int
    ) -> TreeLevel:
        """Add a node for each run of cases. Those that are mixed and heavy enough are buds."""
        buds = np.empty(len(sizes), dtype=BUD)
        buds["node"] = self.size + np.arange(len(sizes))
        buds["stop"] = sizes.cumsum()
        buds["start"] = buds["stop"] - sizes
        counts = np.empty((len(sizes), self.classes))
        _weigh(buds, cases, counts)
        self.counts.append(counts)
        self.size += len(sizes)
        mixed = buds["weight"] - counts.max(axis=1) > SLACK
        heavy = buds["weight"] >= 2 * self.rules.min_leaf - SLACK
        return TreeLevel(buds, cases, constant, depth).part(mixed & heavy)

    def _score(self, level: TreeLevel) -> np.ndarray:
        splits = np.zeros(level.constant.shape, dtype=SPLIT)
        splits["constant"] = level.constant

        def score(stripe: tuple) -> None:
            columns, work = stripe
            score_columns(splits, columns, level.buds, level.cases, self.ranks, self.rules, work)

        parallel = len(self.stripes) > 1 and len(level.cases) * self.columns >= WORTH_A_THREAD
        list(self.pool.map(score, self.stripes) if parallel else map(score, self.stripes))
        return splits

    def _fork(self, level: TreeLevel) -> tuple[TreeLevel, np.ndarray]:
        """The buds that are worth splitting, and a node for each."""
        splits = self._score(level)
        feature = self.choose(splits, level.buds["weight"])
        forking = np.flatnonzero(feature >= 0)
        feature = feature[forking]
        best = splits[feature, forking]
        branches = np.where(self.ranks.nominal[feature], self.ranks.sizes[feature], 2)
        nodes = np.zeros(len(forking), dtype=NODE)
        nodes["feature"], nodes["branches"] = feature, branches
        nodes["child"] = self.size + branches.cumsum() - branches
        nodes["cut"], nodes["threshold"] = best["cut"], best["threshold"]
        return level._replace(constant=splits["constant"]).part(forking), nodes

    def _descend(self, level: TreeLevel, nodes: np.ndarray) -> TreeLevel:
        constant = level.constant.repeat(nodes["branches"], axis=1)
        sizes, shares = np.zeros(constant.shape[1], dtype=np.int64), np.zeros(constant.shape[1])
        _measure(nodes, level.buds, level.cases, self.ranks, sizes, shares)
        parts = np.empty(sizes.sum(), dtype=CASE)
        _partition(
            nodes, level.buds, level.cases, self.ranks, shares, sizes.cumsum() - sizes, parts
        )
        return self._sprout(sizes, parts, constant, level.depth + 1)
