"""Exact nearest neighbours by Euclidean distance."""

import functools

import numpy as np

from flowjury.kernel import kernel
from flowjury.scoring.nodes.base import (
    Indexes,
    Matrix,
    Node,
    only,
    require,
    require_length,
    require_within,
)

MAX_K = 1000
TILE = 128  # points measured at once; they stay in cache while every row visits them


class Neighbours(Node):
    """Each label's share of the `k` nearest points. Of equally near points, the first wins."""

    points: Matrix
    labels: Indexes
    outputs: int
    k: int

    def width(self, widths: list[int]) -> int:
        require(self.points.shape[1] == only(widths), "the points have the wrong width")
        require_length(len(self.points), labels=self.labels)
        require_within(self.labels, self.outputs, "labels")
        require(1 <= self.k <= min(len(self.points), MAX_K), "k is out of range")
        return self.outputs

    @functools.cached_property
    def _tiles(self) -> np.ndarray:
        return tiled(self.points)

    def apply(self, inputs: list[np.ndarray]) -> np.ndarray:
        (rows,) = inputs
        distances = np.full((len(rows), self.k), np.inf)
        nearest = np.zeros((len(rows), self.k), np.int64)
        points, squares = len(self.points), np.empty(TILE)
        _search(rows, self._tiles, points, squares=squares, distances=distances, nearest=nearest)
        votes = np.zeros((len(rows), self.outputs))
        np.add.at(votes, (np.arange(len(rows))[:, None], self.labels[nearest]), 1)
        return votes / self.k


def tiled(points: np.ndarray) -> np.ndarray:
    """The points as [tile, column, point], with zeros after the last."""
    padded = np.pad(points, [(0, -len(points) % TILE), (0, 0)])
    return padded.reshape(-1, TILE, points.shape[1]).transpose(0, 2, 1).copy()


@kernel(checked=False)
def squared_distances(row: np.ndarray, tile: np.ndarray, squares: np.ndarray) -> None:
    for point in range(len(squares)):
        squares[point] = 0.0
    grouped = len(row) - len(row) % 4
    for column in range(0, grouped, 4):  # four at a time, to load and store the sums less often
        a, b, c, d = row[column], row[column + 1], row[column + 2], row[column + 3]
        four = tile[column:]
        for point in range(len(squares)):
            first = (four[0, point] - a) ** 2 + (four[1, point] - b) ** 2
            squares[point] += first + ((four[2, point] - c) ** 2 + (four[3, point] - d) ** 2)
    for column in range(grouped, len(row)):
        value = row[column]
        for point in range(len(squares)):
            squares[point] += (tile[column, point] - value) ** 2


@kernel(checked=False, inline=True)
def _insert(distances: np.ndarray, nearest: np.ndarray, distance: float, point: int) -> None:
    place = len(distances) - 1
    while place > 0 and distances[place - 1] > distance:
        distances[place] = distances[place - 1]
        nearest[place] = nearest[place - 1]
        place -= 1
    distances[place] = distance
    nearest[place] = point


@kernel(checked=False)
def _search(
    rows: np.ndarray,
    tiles: np.ndarray,
    points: int,
    squares: np.ndarray,
    distances: np.ndarray,
    nearest: np.ndarray,
) -> None:
    last = distances.shape[1] - 1
    for tile in range(len(tiles)):
        first = tile * TILE
        for row in range(len(rows)):
            squared_distances(rows[row], tiles[tile], squares)
            for point in range(min(TILE, points - first)):
                if squares[point] < distances[row, last]:
                    _insert(distances[row], nearest[row], squares[point], first + point)
