import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from flowjury.selection.mdl import MDLDiscretiser
from testing import oracle


def test_numbers_become_bins_and_nominal_values_codes():
    rows = [[value, "tcp" if value % 2 else "udp"] for value in range(30)]
    discretiser = MDLDiscretiser().fit(rows, np.repeat(["a", "b", "c"], 10))
    assert discretiser.cuts_[0].tolist() == [9.5, 19.5]
    later = [[9.5, "udp"], [9.6, "gre"], [None, "tcp"], [99, None]]
    assert_array_equal(
        discretiser.transform(later), [[0, 1], [1, np.nan], [np.nan, 0], [2, np.nan]]
    )


def test_noise_gets_no_cut():
    random = np.random.default_rng(0)
    discretiser = MDLDiscretiser().fit(random.random((500, 3)), random.integers(2, size=500))
    assert [len(cuts) for cuts in discretiser.cuts_] == [0, 0, 0]


def test_an_unknown_charge_is_refused():
    with pytest.raises(ValueError, match="rows, values"):
        MDLDiscretiser(charge="bits").fit([[1], [2]], [0, 1])


@pytest.mark.parametrize(("charge", "options"), [("rows", []), ("values", ["-E"])])
@pytest.mark.parametrize("name", ["diabetes", "labor", "segment-challenge"])
def test_the_cuts_are_those_of_weka(weka, name, charge, options):
    path = oracle.EXAMPLES / f"{name}.arff"
    frame = oracle.read(path)
    output = weka.run("filters.supervised.attribute.Discretize", "-c", "last", "-i", path, *options)
    header = [line for line in output.splitlines() if line.startswith("@attribute")]
    ours = MDLDiscretiser(charge=charge).fit(frame[:, :-1], frame[:, -1]).cuts_
    assert any(len(cuts) for cuts in ours)
    for line, cuts in zip(header[:-1], ours, strict=True):
        assert_allclose(cuts, np.array(re.findall(r"\((-?[\d.]+)-", line), float), atol=1e-6)
