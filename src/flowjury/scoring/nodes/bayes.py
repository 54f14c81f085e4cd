"""Naive Bayes: each class's log prior plus the log likelihood of each value that is present."""

import functools
import math

import numpy as np

from flowjury.kernel import kernel
from flowjury.scoring.nodes.base import Indexes, Matrix, Node, Vector, only, require, require_length


class Bayes(Node):
    """A category's likelihood is in a table. A number's is the normal probability of its step."""

    prior: Vector
    levels: Indexes  # of each column; 0 if it is numeric
    table: Matrix  # [level, class], the columns' levels one after another
    step: Vector  # a number is rounded to a multiple of this
    mean: Matrix  # [column, class]
    deviation: Matrix
    floor: float  # the least likelihood

    def width(self, widths: list[int]) -> int:
        shape = only(widths), len(self.prior)
        require_length(shape[0], levels=self.levels, step=self.step)
        require(self.mean.shape == self.deviation.shape == shape, "the means have the wrong shape")
        require((self.levels >= 0).all(), "a column has a negative number of levels")
        rows = self.levels.sum(dtype=np.int64)
        require(self.table.shape == (rows, len(self.prior)), "the table has the wrong shape")
        positive = (self.prior, self.step, self.deviation, self.floor)
        require(all(np.all(values > 0) for values in positive), "a value must be positive")
        return len(self.prior)

    @functools.cached_property
    def _log_tables(self) -> list[np.ndarray]:
        """Each with a last row of zeros, for a missing value."""
        tables = np.split(np.log(np.maximum(self.table, self.floor)), self.levels.cumsum()[:-1])
        return [np.pad(table, [(0, 1), (0, 0)]) for table in tables]

    def apply(self, inputs: list[np.ndarray]) -> np.ndarray:
        scores = np.tile(np.log(self.prior), (len(inputs[0]), 1))
        for column, (values, levels) in enumerate(zip(inputs[0].T, self.levels, strict=True)):
            if levels:
                codes = np.where((values >= 0) & (values < levels), values, levels)
                scores += self._log_tables[column][codes.astype(np.intp)]
            else:
                step = self.step[column]
                # Rounding leaves few distinct values, and each costs two error functions a class.
                rounded, index = np.unique(np.rint(values / step) * step, return_inverse=True)
                chances = np.ones((len(rounded), len(self.prior)))
                _step_chances(rounded, step, self.mean[column], self.deviation[column], chances)
                scores += np.log(np.maximum(chances, self.floor))[index]
        return scores


@kernel(inline=True)
def _normal_below(z: float) -> float:
    tail = math.erfc(abs(z) * math.sqrt(0.5)) / 2
    return 1 - tail if z > 0 else tail


@kernel
def _step_chances(
    values: np.ndarray, step: float, mean: np.ndarray, deviation: np.ndarray, chances: np.ndarray
) -> None:
    for index, value in enumerate(values):
        if np.isnan(value):
            continue
        for label in range(len(mean)):
            centre, spread = value - mean[label], deviation[label]
            upper = _normal_below((centre + step / 2) / spread)
            chances[index, label] = upper - _normal_below((centre - step / 2) / spread)
