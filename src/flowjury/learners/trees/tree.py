"""A fitted tree with many-way splits, as plain arrays."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from flowjury.errors import printable
from flowjury.scoring.nodes.tree import ManyWayTree
from flowjury.selection.columns import Columns

TIE_MARGIN = 1e-10


@dataclass(frozen=True)
class Tree:
    """One entry a node. Node 0 is the root; a node's children are adjacent and come after it.

    A numeric value goes to the first child if it is at most the threshold, compared as float64, and
    else to the second. Nominal code i goes to child i. A missing value goes to every child, and
    their answers are summed by `share`.
    """

    feature: np.ndarray  # the column tested; -1 at a leaf
    threshold: np.ndarray  # NaN at a nominal split and at a leaf
    child: np.ndarray  # the first child; -1 at a leaf
    branches: np.ndarray  # how many children; 0 at a leaf
    share: np.ndarray  # the part of a value missing at the parent that comes here
    counts: np.ndarray  # [node, class]: the training weight that came here
    proba: np.ndarray  # [node, class]: the answer; the parent's, where no weight came

    @property
    def n_nodes(self) -> int:
        return len(self.feature)

    @property
    def n_leaves(self) -> int:
        return int((self.branches == 0).sum())

    def scorer(self) -> ManyWayTree:
        return ManyWayTree(
            child=self.child,
            branches=self.branches,
            column=self.feature,
            threshold=self.threshold,
            share=self.share,
            answer=self.proba,
        )

    def settle_ties(self, precedence: np.ndarray) -> "Tree":
        """Where classes tie, put the one that comes first in `precedence` just ahead."""
        leading = self.proba >= self.proba.max(axis=1, keepdims=True) - TIE_MARGIN
        tied = np.flatnonzero(leading.sum(axis=1) > 1)
        proba = self.proba.copy()
        proba[tied, precedence[leading[tied][:, precedence].argmax(axis=1)]] += 2 * TIE_MARGIN
        proba[tied] /= 1 + 2 * TIE_MARGIN
        return replace(self, proba=proba)

    def text(self, columns: Columns, classes: np.ndarray) -> str:
        """A branch a line. A leaf shows its class, its weight and the part that it gets wrong."""
        if not self.branches[0]:
            return self.leaf_text(0, classes)
        lines = []
        pending = [(0, *branch) for branch in self._branches(0, columns)][::-1]
        while pending:
            depth, node, test = pending.pop()
            verdict = "" if self.branches[node] else f": {self.leaf_text(node, classes)}"
            lines.append("|   " * depth + printable(test) + verdict)
            pending += [(depth + 1, *branch) for branch in self._branches(node, columns)][::-1]
        return "\n".join(lines)

    def leaf_text(self, node: int, classes: np.ndarray) -> str:
        best = self.proba[node].argmax()
        weight = self.counts[node].sum()
        wrong = round(weight - self.counts[node, best], 2)
        figures = f"{round(weight, 2):.12g}" + (f"/{wrong:.12g}" if wrong else "")
        return printable(f"{classes[best]} ({figures})")

    def _branches(self, node: int, columns: Columns) -> Iterator[tuple[int, str]]:
        if not self.branches[node]:
            return
        feature, limit = self.feature[node], f"{self.threshold[node]:.12g}"
        tests = [f"= {level}" for level in columns.levels[feature] or ()]
        for branch, test in enumerate(tests or [f"<= {limit}", f"> {limit}"]):
            yield self.child[node] + branch, f"{columns.labels[feature]} {test}"
