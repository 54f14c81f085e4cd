"""One tree with many-way splits, where a missing value descends every branch, as in C4.5."""

import functools

import numpy as np

from flowjury.kernel import Record, kernel
from flowjury.scoring.nodes.base import (
    Indexes,
    Limits,
    Matrix,
    Node,
    Vector,
    only,
    require,
    require_length,
    require_trees,
    require_within,
)

_SPLIT = np.dtype(
    [("threshold", "f8"), ("share", "f8"), ("column", "i4"), ("child", "i4"), ("branches", "i4")],
    align=True,
)
_VISIT = np.dtype([("node", "i8"), ("weight", "f8")], align=True)


class ManyWayTree(Node):
    """The answers of the leaves that a row reaches from node 0, each by the weight that arrives."""

    child: Indexes  # the first; the others follow it
    branches: Indexes  # 0 at a leaf
    column: Indexes
    threshold: Limits  # up to this takes the first branch, above it the second; NaN if nominal
    share: Vector  # the part of a value missing at the parent that comes here
    answer: Matrix  # [node, output]

    def width(self, widths: list[int]) -> int:
        require_length(
            len(self.child), **{name: getattr(self, name) for name in _SPLIT.names or ()}
        )
        require_length(len(self.child), answer=self.answer)
        require_trees(np.zeros(1, np.int32), self.child, self.branches)
        require_within(self.column[self.branches > 0], only(widths), "column")
        lone = (self.branches == 1) & ~np.isnan(self.threshold)
        require(not lone.any(), "a numeric split has one branch")
        return self.answer.shape[1]

    @functools.cached_property
    def _splits(self) -> np.ndarray:
        splits = np.zeros(len(self.child), _SPLIT)
        for name in _SPLIT.names or ():
            splits[name] = getattr(self, name)
        return splits

    def apply(self, inputs: list[np.ndarray]) -> np.ndarray:
        sums = np.zeros((len(inputs[0]), self.answer.shape[1]))
        # A row visits no node twice, so there are never more visits pending than nodes.
        _descend(inputs[0], self._splits, self.answer, np.empty(len(self.child), _VISIT), sums)
        return sums


@kernel(checked=False, inline=True)
def _branch(split: Record, value: float) -> int:
    """-1 for a missing value, or a code that the split does not know."""
    if np.isnan(split.threshold):
        return int(value) if 0 <= value < split.branches else -1
    return -1 if np.isnan(value) else int(value > split.threshold)


@kernel(checked=False, inline=True)
def _follow(splits: np.ndarray, row: np.ndarray, node: int) -> int:
    """Down to a leaf, or to a split whose value is missing."""
    while splits[node].branches:
        branch = _branch(splits[node], row[splits[node].column])
        if branch < 0:
            break
        node = splits[node].child + branch
    return node


@kernel(checked=False)
def _descend(
    rows: np.ndarray, splits: np.ndarray, answer: np.ndarray, pending: np.ndarray, sums: np.ndarray
) -> None:
    for row in range(len(rows)):
        pending[0].node, pending[0].weight, waiting = 0, 1.0, 1
        while waiting:
            waiting -= 1
            node, weight = (
                _follow(splits, rows[row], pending[waiting].node),
                pending[waiting].weight,
            )
            first, branches = splits[node].child, splits[node].branches
            if not branches:
                for output in range(sums.shape[1]):
                    sums[row, output] += weight * answer[node, output]
            for child in range(first + branches - 1, first - 1, -1):
                if splits[child].share:
                    pending[waiting].node = child
                    pending[waiting].weight = weight * splits[child].share
                    waiting += 1
