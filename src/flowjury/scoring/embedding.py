"""Rows as points, in a space where distance means difference in behaviour."""

import numpy as np

from flowjury.scoring.nodes.base import Indexes, Node, Vector, only, require_length, require_within
from flowjury.scoring.nodes.votes import compressed

REACH = 1e4  # no coordinate is larger, so that squared distances fit float32


class Embedding(Node):
    """Coordinate `i` comes from column `columns[i]`, and is `(value - centre) * factor`.

    With a code of -1 the value is the number, `compressed`, and a missing one is at the centre.
    Otherwise the value is 1 where the column holds that category, and 0 elsewhere.
    """

    columns: Indexes
    codes: Indexes
    centre: Vector
    factor: Vector

    def width(self, widths: list[int]) -> int:
        require_within(self.columns, only(widths), "columns")
        require_length(len(self.columns), **dict(self))
        return len(self.columns)

    def apply(self, inputs: list[np.ndarray]) -> np.ndarray:
        values = inputs[0].take(self.columns, axis=1)
        numeric = self.codes < 0
        with np.errstate(all="ignore"):
            numbers = compressed(values[:, numeric])
            np.equal(values, self.codes, out=values)
            values[:, numeric] = numbers
            values -= self.centre
            values *= self.factor
        values[np.isnan(values)] = 0
        return values.clip(-REACH, REACH, out=values)
