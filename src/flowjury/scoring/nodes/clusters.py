"""A tree of clusters, descended by the nearest centre."""

import numpy as np

from flowjury.kernel import kernel
from flowjury.scoring.kmeans import closest
from flowjury.scoring.nodes.base import (
    Indexes,
    Matrix,
    Node,
    only,
    require,
    require_length,
    require_trees,
)


class Clusters(Node):
    """The answer of the leaf that a row reaches from node 0, taking the nearest child each time."""

    child: Indexes  # the first; the others follow it
    branches: Indexes  # 0 at a leaf
    centres: Matrix  # [node, column]
    answer: Matrix  # [node, output]

    def width(self, widths: list[int]) -> int:
        require(self.centres.shape[1] == only(widths), "the centres have the wrong width")
        require_length(
            len(self.child), branches=self.branches, centres=self.centres, answer=self.answer
        )
        require_trees(np.zeros(1, np.int32), self.child, self.branches)
        return self.answer.shape[1]

    def leaves(self, rows: np.ndarray) -> np.ndarray:
        leaves = np.empty(len(rows), np.int64)
        _descend(rows, self.child, self.branches, self.centres, leaves)
        return leaves

    def apply(self, inputs: list[np.ndarray]) -> np.ndarray:
        return self.answer[self.leaves(inputs[0])]


@kernel
def _descend(
    rows: np.ndarray,
    child: np.ndarray,
    branches: np.ndarray,
    centres: np.ndarray,
    leaves: np.ndarray,
) -> None:
    for row in range(len(rows)):
        node = 0
        while branches[node]:
            first = child[node]
            node = first + closest(rows[row], centres[first : first + branches[node]])[0]
        leaves[row] = node
