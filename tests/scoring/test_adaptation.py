import numpy as np
import pytest

from flowjury.scoring.drift.adaptive_profile import MAX_PROTOTYPES, AdaptiveProfile
from flowjury.scoring.drift.settings import Forgetting

HOUR, DAY = 3600, 86400


class Frozen:
    """Normal traffic is a blob at the origin."""

    prototypes = np.random.default_rng(0).normal(size=(500, 3)).astype(np.float32)
    k, threshold = 2, 1.0


def traffic(centre, hosts, hours, flagged=False, start=0, per_hour=60):
    random, count = np.random.default_rng(hosts), int(hours * per_hour)
    clocks = np.sort(random.uniform(start, start + hours, count)) * HOUR
    points = random.normal(size=(count, 3)) * 0.5 + [1, 0, 0] * np.reshape(centre(clocks), (-1, 1))
    numbers = 100 * hosts + random.integers(hosts, size=count)
    return points.astype(np.float32), clocks, numbers, np.full(count, flagged)


def at(place):
    return lambda clocks: place


def judge(*parts, forgetting=Forgetting(), batch=10**9):  # noqa: B008
    """Whether the last part's records are anomalies, and the profile afterwards."""
    columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
    order = np.argsort(columns[1], kind="stable")
    profile, far = AdaptiveProfile(Frozen, forgetting), np.empty(len(order), bool)
    for first in range(0, len(order), batch):
        rows = order[first : first + batch]
        far[rows] = profile.judge(*(column[rows] for column in columns))
    return far[-len(parts[-1][1]) :], profile


USUAL = traffic(at(0), 9, 48)


@pytest.mark.parametrize(
    ("hosts", "flagged", "adopted"),
    [(8, False, True), (1, False, False), (3, False, False), (8, True, False)],
    ids=["many hosts", "one host", "a few hosts", "flagged"],
)
def test_a_lasting_cluster_is_adopted_only_across_many_hosts(hosts, flagged, adopted):
    far, _ = judge(USUAL, traffic(at(9), hosts, 48, flagged))
    assert far[: 23 * 60].all()
    assert far[-600:].mean() < 0.02 if adopted else far.all()


def test_flagged_flows_keep_their_look_alikes_out_too():
    far, _ = judge(USUAL, traffic(at(9), 2, 48, True, per_hour=5), traffic(at(9), 8, 48))
    assert far[-600:].mean() > 0.9


def test_the_edge_of_an_attack_does_not_lead_the_profile_into_it():
    attack = traffic(at(4.5), 2, 48, per_hour=12)
    frozen, _ = judge(USUAL, attack, forgetting=None)
    assert 0.5 < frozen.mean() < 1
    assert judge(USUAL, attack)[0][-200:].mean() > frozen[-200:].mean() - 0.05


def test_gradual_drift_is_followed_and_the_past_is_forgotten():
    drift = traffic(lambda clocks: clocks / DAY * 2, 2, 144)
    far, profile = judge(drift, forgetting=Forgetting(half_life=6 * HOUR))
    assert far.mean() < 0.01
    assert judge(drift, forgetting=None)[0][-600:].all()
    assert profile.prototypes[:, 0].min() > 5
    assert len(profile.prototypes) <= MAX_PROTOTYPES


@pytest.mark.parametrize("forgetting", [None, Forgetting()])
def test_a_verdict_admits_a_cluster_at_once_and_leaves_no_trace_when_taken_back(forgetting):
    profile = AdaptiveProfile(Frozen, forgetting)
    points, clocks, *rest = traffic(at(9), 1, 5)
    assert profile.judge(points, clocks, *rest).all()
    profile.excuse(points)
    assert not profile.judge(points, clocks + 5 * HOUR, *rest).any()
    profile.excuse(points[:0])
    assert profile.judge(points, clocks + 10 * HOUR, *rest).all()


@pytest.mark.parametrize("allowed", [False, True])
def test_allowed_traffic_teaches_nothing(allowed):
    profile = AdaptiveProfile(Frozen, Forgetting())
    profile.judge(
        *traffic(lambda clocks: np.where(np.arange(len(clocks)) % 9, 9, 2), 8, 48), allowed
    )
    assert (profile.learned + profile.adopted == 0) == allowed


def test_batches_make_no_difference():
    parts = traffic(at(0), 9, 30), traffic(at(0), 4, 0.1, per_hour=90_000), traffic(at(5), 8, 30)
    (far, whole), (split_far, split) = judge(*parts), judge(*parts, batch=37)
    assert whole.adopted
    assert np.array_equal(far, split_far)
    assert np.array_equal(whole.prototypes, split.prototypes)
