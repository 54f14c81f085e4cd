"""From one-against-one decisions to a score for each class."""

import itertools

import numpy as np

from flowjury.scoring.nodes.base import Node, only, require


class Pairwise(Node):
    """The pairs that a class wins, plus less than a third of one for its margins.

    The input has a column for each pair (0, 1), (0, 2) ... (1, 2) ..., negative if the second wins.
    """

    classes: int

    def width(self, widths: list[int]) -> int:
        pairs = self.classes * (self.classes - 1) // 2
        require(only(widths) == pairs, "its input does not have a column for each pair")
        return self.classes

    def apply(self, inputs: list[np.ndarray]) -> np.ndarray:
        wins, margins = np.zeros((2, len(inputs[0]), self.classes))
        pairs = itertools.combinations(range(self.classes), 2)
        for (first, second), margin in zip(pairs, inputs[0].T, strict=True):
            wins[:, first] += margin >= 0
            wins[:, second] += margin < 0
            margins[:, first] += margin
            margins[:, second] -= margin
        return wins + margins / (3 * (np.abs(margins) + 1))
