from dataclasses import replace

import numpy as np
import pytest

from flowjury.console.contrast import contrasts, without_attacks
from flowjury.console.samples import rows
from flowjury.detection.incidents.reasons import Factor
from flowjury.detection.samples import ATTACK, NORMAL
from flowjury.flows.addresses import halves
from flowjury.flows.batch import Flows
from flowjury.store import flows, verdicts
from flowjury.store.user_input import parse_address

NAN = np.nan


@pytest.mark.parametrize(
    ("feature", "value", "normal", "usual", "standing"),
    [
        ("fwd_packets", 90.0, [1, 2, 3], "2", "Higher than all of 3 normal flows."),
        ("fwd_packets", 1.0, [1, 2, 3, 4], "2.5", "Lower than 75% of 4 normal flows."),
        ("visits", 9.0, [1, NAN], "1", "Higher than all of the 1 normal flow in which it arises."),
        ("visits", 9.0, [NAN, NAN], "absent", "It arises in none of 2 normal flows."),
        ("visits", None, [1, 1], "1", "This flow lacks it, unlike 2 normal flows."),
        ("failed", True, [0, 0, 0, 1], "no", "The same in 25% of 4 normal flows."),
        ("transport", "udp", [1, 1], "tcp", "The same in 0% of 2 normal flows."),
        ("visits", 9.0, [], None, "The recent sample has no normal flow to compare with."),
    ],
)
def test_a_feature_is_set_against_normal_flows_alone(
    stage, feature, value, normal, usual, standing
):
    """The last two flows are left out: an attack's, and the source's own of that time."""
    scan = replace(stage.of_kind("port_scan"), factors=(Factor("profile", feature, value, None),))
    sources = ["192.0.2.1"] * (len(normal) + 1) + [scan.sources[0]]
    high, low = np.array([halves(parse_address(source)) for source in sources]).T
    times = np.full(len(sources), int(scan.first_seen.timestamp() * 1e9) - 1000)
    columns = {"src_hi": high, "src_lo": low, "start": times, "end": times, "clock": times}
    columns["judged"] = np.array([NORMAL] * len(normal) + [ATTACK, NORMAL])
    [found] = contrasts(scan, Flows(columns | {feature: np.array([*normal, 1, 1], float)}))
    assert (found.usual, found.standing) == (usual, standing)


def test_the_first_flows_of_any_attack_are_not_normal(stage):
    def left(db):
        pairs = [(row.source, row.target) for row in rows(without_attacks(db, flows.recent(db)))]
        assert pairs
        return pairs.count((guessing.sources[0], guessing.targets[0]))

    guessing = stage.of_kind("password_guessing")
    stored = stage.stored(guessing.id)
    with stage.db() as db:
        db.execute("DELETE FROM incidents WHERE id != ?", [guessing.id])
        assert left(db) == 0
        verdicts.give(db, stored, False, 0)
        assert left(db) > 0
        verdicts.give(db, stored, True, 0)
        assert left(db) == 0
