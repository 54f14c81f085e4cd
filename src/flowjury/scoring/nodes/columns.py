"""Nodes that pick, fill, rescale and recode columns."""

import numpy as np

from flowjury.scoring.nodes.base import Indexes, Node, Vector, only, require_length, require_within


class Select(Node):
    columns: Indexes

    def width(self, widths: list[int]) -> int:
        require_within(self.columns, only(widths), "columns")
        return len(self.columns)

    def apply(self, inputs: list[np.ndarray]) -> np.ndarray:
        return inputs[0].take(self.columns, axis=1)


class Join(Node):
    """Its inputs side by side."""

    def width(self, widths: list[int]) -> int:
        return sum(widths)

    def apply(self, inputs: list[np.ndarray]) -> np.ndarray:
        return np.hstack(inputs)


class Impute(Node):
    fill: Vector

    def width(self, widths: list[int]) -> int:
        require_length(only(widths), fill=self.fill)
        return len(self.fill)

    def apply(self, inputs: list[np.ndarray]) -> np.ndarray:
        return np.where(np.isnan(inputs[0]), self.fill, inputs[0])


class Scale(Node):
    """`(x - centre) / spread * factor + offset`, which rounds as z-score and min-max each do."""

    centre: Vector
    spread: Vector
    factor: Vector
    offset: Vector

    def width(self, widths: list[int]) -> int:
        require_length(only(widths), **dict(self))
        return len(self.centre)

    def apply(self, inputs: list[np.ndarray]) -> np.ndarray:
        return (inputs[0] - self.centre) / self.spread * self.factor + self.offset


class Encode(Node):
    """One-hot: output `i` says whether `columns[i]` equals `codes[i]`, or copies it for code -1."""

    columns: Indexes
    codes: Indexes

    def width(self, widths: list[int]) -> int:
        require_within(self.columns, only(widths), "columns")
        require_length(len(self.columns), codes=self.codes)
        return len(self.columns)

    def apply(self, inputs: list[np.ndarray]) -> np.ndarray:
        values = inputs[0].take(self.columns, axis=1)
        return np.equal(values, self.codes, out=values, where=self.codes >= 0)
