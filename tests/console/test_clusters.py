import itertools

import numpy as np
import pytest

from flowjury.console import clusters
from flowjury.detection.samples import ATTACK
from flowjury.store import flows


def test_most_of_the_demos_attack_flows_are_clustered_apart_from_normal_ones(stage):
    with stage.db() as db:
        recent = flows.recent(db)
    members, attack = clusters.cluster(recent)[1], recent["judged"] == ATTACK
    shares = np.bincount(members, attack) / np.bincount(members)
    assert (shares[members[~attack]] < 0.5).mean() > 0.6
    assert (shares[members[attack]] > 0.5).mean() > 0.8


@pytest.mark.parametrize("radii", [[5], [40, 3], [30, 30, 30], [42, *[3] * 9], [15] * 10])
@pytest.mark.parametrize("spread", [0, 1])
def test_discs_do_not_overlap(radii, spread):
    centres = spread * np.random.default_rng(0).normal(size=(len(radii), 5))
    middles = clusters.arrange(centres, np.array(radii, float))
    assert np.isfinite(middles).all()
    for one, other in itertools.combinations(range(len(radii)), 2):
        assert abs(middles[one] - middles[other]) > radii[one] + radii[other] - 0.5


def test_a_single_flow_makes_a_map(stage):
    with stage.db() as db:
        db.execute("DELETE FROM recent WHERE priority < (SELECT max(priority) FROM recent)")
    assert "1 flow record," in stage.get("/map").text
