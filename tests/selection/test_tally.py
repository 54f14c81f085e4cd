import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from flowjury.selection.columns import as_encoded
from flowjury.selection.contingency import as_cases, tally, workspace
from flowjury.selection.ranks import rank_table


@pytest.mark.parametrize("distinct", [1, 2, 7, 5000])
def test_ranks_index_the_sorted_values(distinct):
    column = np.random.default_rng(0).integers(distinct, size=1300) / 7 - 3
    column[::9] = np.nan
    ranks = rank_table(as_encoded(column[:, None]), n_jobs=1)
    assert (np.diff(ranks.values) > 0).all()
    assert_array_equal(np.append(ranks.values, np.nan)[ranks.of[0]], column)


@pytest.mark.parametrize(
    ("rows", "size"),
    [(500, 5), (30, 70_000), (60, 255), (60, 256), (900, 70_000)],
    ids=["histogram", "insertion", "one digit", "two digits", "three digits"],
)
def test_every_route_gives_the_weights_in_order(rows, size):
    random = np.random.default_rng(0)
    ranks = random.integers(size, size=rows, dtype=np.uint32)
    ranks[::7] = size
    labels, weights = random.integers(3, size=rows), random.random(rows)
    work = workspace(rows, 3)
    known, filled = tally(ranks, size, as_cases(labels, weights), work)

    cells = work.cells[:filled]
    assert_array_equal(cells["rank"], np.sort(cells["rank"]))
    assert known == (cells["rank"] < size).sum()
    found = np.bincount(cells["rank"] * 3 + cells["label"], cells["weight"])
    assert_allclose(found, np.bincount(ranks * 3 + labels, weights))
    assert not work.histogram.any()
