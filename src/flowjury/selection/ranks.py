"""Each value as its place among its column's distinct values.

A table is sorted once, here. After that, ordering any subset of its rows takes only counting.
"""

from typing import NamedTuple

import numpy as np

from flowjury.kernel import kernel
from flowjury.selection.columns import Encoded, in_threads

BLOCK = 512


class Ranks(NamedTuple):
    of: np.ndarray  # [column, row]; a missing value ranks last, at the column's size
    sizes: np.ndarray  # how many values each column has
    starts: np.ndarray  # where each column's values begin in `values`
    values: np.ndarray  # ascending within a column; the codes, for a nominal one
    nominal: np.ndarray


@kernel(checked=False)
def _look_up(column: np.ndarray, values: np.ndarray, ranks: np.ndarray) -> None:
    """Binary search, a block of rows in step, so that no load waits for the one before it."""
    for start in range(0, len(column), BLOCK):
        cells, found = column[start : start + BLOCK], ranks[start : start + BLOCK]
        for row in range(len(cells)):
            found[row] = 0
        span = len(values)
        while span > 1:
            half = span >> 1
            ahead = values[half:]
            for row in range(len(cells)):
                found[row] += half * (ahead[found[row]] <= cells[row])
            span -= half
        for row in range(len(cells)):
            if np.isnan(cells[row]):
                found[row] = len(values)


def rank_column(table: Encoded, column: int, ranks: np.ndarray) -> np.ndarray:
    """Fill in `ranks`, and return the column's values."""
    cells = table.values[:, column]
    cells.flags.writeable = False  # so that the kernel compiles once
    if levels := table.columns.levels[column]:
        values = np.arange(len(levels), dtype=np.float64)
    else:
        values = np.unique(cells)
        values = values[~np.isnan(values)]
    _look_up(cells, values, ranks)
    return values


def rank_table(table: Encoded, n_jobs: int | None) -> Ranks:
    rows, columns = table.shape
    ranks = np.empty((columns, rows), dtype=np.uint32)
    values = in_threads(
        lambda j: rank_column(table, j, ranks[j]), range(columns), n_jobs, ranks.size
    )
    sizes = np.array([len(distinct) for distinct in values])
    nominal = table.columns.cardinality > 0
    return Ranks(ranks, sizes, sizes.cumsum() - sizes, np.concatenate(values), nominal)
