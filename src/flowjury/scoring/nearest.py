"""Exact distances from many points to their nearest prototypes.

The prototypes are sorted into small tiles, each with a bounding box. A point visits the tiles from
the nearest box outwards, and stops when no box can hold anything nearer than what it has found.
Each point is measured alone, in a fixed order, so no result depends on its batch.
"""

import numpy as np

from flowjury.kernel import kernel
from flowjury.scoring.graph import in_chunks
from flowjury.scoring.nodes.base import require
from flowjury.scoring.nodes.neighbours import squared_distances

_TILE = 64
_SLACK = np.float32(0.999)  # rounding must not lift a box's bound above a point inside it


def distances(points: np.ndarray, prototypes: np.ndarray, k: int) -> np.ndarray:
    """Each point's mean Euclidean distance to its `k` nearest prototypes, as float32.

    >>> distances(np.array([[0.0], [10.0]]), np.array([[1.0], [3.0], [7.0]]), k=2).tolist()
    [2.0, 5.0]
    """
    require(points.shape[1:] == prototypes.shape[1:], "points and prototypes differ in width")
    require(1 <= k <= len(prototypes), "k must be between 1 and the number of prototypes")
    tiles, low, high = _index(np.asarray(prototypes, np.float32))
    means = np.empty(len(points), np.float32)

    def measure(chunk: slice) -> None:
        rows = np.require(points[chunk], np.float32, ["C", "A", "W"])
        bounds, squares, best = (np.empty(size, np.float32) for size in (len(tiles), _TILE, k))
        _search(
            rows,
            tiles,
            low=low,
            high=high,
            bounds=bounds,
            squares=squares,
            best=best,
            means=means[chunk],
        )

    in_chunks(measure, len(points))
    return means


def _index(prototypes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Tiles as [tile, column, prototype], and their boxes' corners as [column, tile]."""
    groups = _groups(prototypes)
    tiles = np.full((len(groups), prototypes.shape[1], _TILE), np.inf, np.float32)
    for tile, group in zip(tiles, groups, strict=True):
        tile[:, : len(group)] = group.T
    low = np.column_stack([group.min(axis=0) for group in groups])
    return tiles, low, np.column_stack([group.max(axis=0) for group in groups])


def _groups(prototypes: np.ndarray) -> list[np.ndarray]:
    """Halve along the column that varies most, until each part fits a tile."""
    if len(prototypes) <= _TILE:
        return [prototypes]
    order = prototypes[:, prototypes.var(axis=0).argmax()].argsort(kind="stable")
    half = -(-len(prototypes) // (2 * _TILE)) * _TILE
    return _groups(prototypes[order[:half]]) + _groups(prototypes[order[half:]])


@kernel(checked=False)
def _box_distances(row: np.ndarray, low: np.ndarray, high: np.ndarray, bounds: np.ndarray) -> None:
    bounds[:] = 0
    for column in range(len(row)):
        value = row[column]
        for tile in range(len(bounds)):
            gap = min(max(value, low[column, tile]), high[column, tile]) - value
            bounds[tile] += gap * gap


@kernel(checked=False, inline=True)
def _keep_least(best: np.ndarray, squares: np.ndarray) -> None:
    last = len(best) - 1
    for point in range(len(squares)):
        square = squares[point]
        if square < best[last]:
            place = last
            while place > 0 and best[place - 1] > square:
                best[place] = best[place - 1]
                place -= 1
            best[place] = square


@kernel(checked=False, inline=True)
def _least(values: np.ndarray) -> int:
    least, value = 0, values[0]
    for index in range(1, len(values)):
        if values[index] < value:
            least, value = index, values[index]
    return least


@kernel(checked=False)
def _search(
    rows: np.ndarray,
    tiles: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    bounds: np.ndarray,
    squares: np.ndarray,
    best: np.ndarray,
    means: np.ndarray,
) -> None:
    for row in range(len(rows)):
        _box_distances(rows[row], low, high, bounds)
        best[:] = np.inf
        tile = _least(bounds)
        while bounds[tile] * _SLACK < best[len(best) - 1]:
            squared_distances(rows[row], tiles[tile], squares)
            _keep_least(best, squares)
            bounds[tile] = np.inf
            tile = _least(bounds)
        total = 0.0
        for neighbour in range(len(best)):
            total += np.sqrt(best[neighbour])
        means[row] = total / len(best)
