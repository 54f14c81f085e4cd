import numpy as np
import pytest

from flowjury.scoring.graph import INPUT, Graph
from flowjury.scoring.nodes.expert import DECLINED, Expert
from testing.nodes import FIELDS, LIMITS


def graph_of(*inputs, **changes):
    graph = Graph(2)
    graph.add(Expert(**FIELDS["forest"], **LIMITS | changes), *inputs)
    return graph


def test_only_rows_within_the_limits_are_scored():
    rows = np.array([[2, 0], [5, 1], [1.9, 0], [5.1, 0], [np.nan, 0]])
    assert graph_of(INPUT, INPUT).run(rows).tolist() == [[1, 5], [5, 5], *[[DECLINED] * 2] * 3]


@pytest.mark.parametrize(
    ("inputs", "changes", "cause"),
    [
        ([INPUT], {}, "two inputs"),
        ([INPUT, INPUT], {"limited": [2]}, "out of range"),
        ([INPUT, INPUT], {"least": [1, 2]}, "has 2 entries"),
        ([INPUT, INPUT], {"limited": [], "least": [], "most": []}, "no limits"),
    ],
)
def test_limits_that_do_not_fit_are_refused(inputs, changes, cause):
    with pytest.raises(ValueError, match=cause):
        graph_of(*inputs, **changes)
