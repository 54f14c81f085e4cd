import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import entropy

from flowjury.selection.contingency import CELL, workspace
from flowjury.selection.cuts import best_cut, midpoint

CELLS = st.lists(st.tuples(st.integers(0, 12), st.integers(0, 2), st.integers(1, 4)), min_size=1)


def bits(cells):
    return cells["weight"].sum() * entropy(np.bincount(cells["label"], cells["weight"]), base=2)


@settings(deadline=None, derandomize=True, max_examples=200)
@given(CELLS, st.sampled_from([0.0, 2.0, 6.0]), st.sampled_from([0.0, 1.0]))
def test_skipping_stretches_of_one_class_loses_nothing(rows, least, gap):
    cells = np.array(sorted(rows), dtype=CELL)
    gains = [
        bits(cells) - bits(cells[:at]) - bits(cells[at:])
        for at in range(1, len(cells))
        if cells["rank"][at] - cells["rank"][at - 1] > gap
        and min(cells["weight"][:at].sum(), cells["weight"][at:].sum()) >= least
    ]
    cut = best_cut(cells, np.arange(13.0), least, gap, 1e-9, workspace(len(cells), 3))
    assert cut.candidates == len(gains)
    assert cut.gain == pytest.approx(max(gains, default=0), abs=1e-7)


@pytest.mark.parametrize(
    ("low", "high"), [(1.0, 3.0), (np.nextafter(1, 0), 1.0), (1e308, 1.7e308), (-1.7e308, 1.7e308)]
)
def test_a_midpoint_parts_its_ends(low, high):
    assert low <= midpoint(low, high) < high
