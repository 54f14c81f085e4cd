"""A linear layer. BLAS would round a row differently according to the size of its batch."""

import numpy as np

from flowjury.kernel import kernel
from flowjury.scoring.nodes.base import Matrix, Node, Vector, only, require_length


class Dense(Node):
    """`x @ weights + bias`."""

    weights: Matrix
    bias: Vector

    def width(self, widths: list[int]) -> int:
        require_length(only(widths), weights=self.weights)
        require_length(self.weights.shape[1], bias=self.bias)
        return len(self.bias)

    def apply(self, inputs: list[np.ndarray]) -> np.ndarray:
        sums = np.zeros((len(inputs[0]), len(self.bias)))
        _multiply(inputs[0], self.weights, sums)
        return sums + self.bias


@kernel(checked=False)
def add_weighted(weights: np.ndarray, values: np.ndarray, sums: np.ndarray) -> None:
    """`sums += values @ weights`, in a fixed order."""
    for source in range(len(values)):
        value = values[source]
        if value != 0:
            for target in range(len(sums)):
                sums[target] += value * weights[source, target]


@kernel(checked=False)
def _multiply(rows: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> None:
    for row in range(len(rows)):
        add_weighted(weights, rows[row], sums[row])
