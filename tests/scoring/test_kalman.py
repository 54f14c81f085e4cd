import numpy as np
import pytest

from flowjury.flows.features.decaying_counters import combine
from flowjury.scoring.kalman import SourceFilter
from flowjury.scoring.manifest import Kalman

ALONE = Kalman(noise=2, weight=1)


def hashed(sources):
    return combine(np.zeros(len(sources), np.int64), np.array(sources))


def smooth(sources, times, scores, settings=ALONE, threshold=0.5):
    columns = hashed(sources), np.array(times, float), np.array(scores, float)
    return SourceFilter(settings, threshold).smooth(*columns)


@pytest.mark.parametrize(
    ("sources", "times", "scores", "expected"),
    [
        ([1, 1, 1], [0, 0, 0], [0, 1, 0], [0, 3 / 5, 3 / 5 * 10 / 21]),  # gains 3/5, then 11/21
        ([1, 2, 1, 2], [0] * 4, [0, 1, 0, 1], [0, 1, 0, 1]),
        ([1, 1], [0, 300], [0, 1], [0, 0.8]),
        ([1, 1], [300, 0], [0, 1], [0, 0.8]),
        ([1, 1], [0, 1e12], [0, 1], [0, 1]),
        ([], [], [], []),
    ],
)
def test_filtered_scores(sources, times, scores, expected):
    np.testing.assert_allclose(smooth(sources, times, scores), expected)


@pytest.mark.parametrize("noise", [2, 20])
def test_the_gain_settles_where_the_riccati_equation_says(noise):
    variance = (1 + np.sqrt(1 + 4 * noise)) / 2
    found = smooth([1] * 200, [0] * 200, [0] * 199 + [1], Kalman(noise=noise, weight=1))
    assert found[-1] == pytest.approx(variance / (variance + noise))


def test_the_vote_lies_between_the_row_and_the_filter():
    assert smooth([1, 1], [0, 0], [0, 1], Kalman(noise=2, weight=0.25))[1] == pytest.approx(0.9)


def test_under_a_low_threshold_an_attack_does_not_taint_the_flows_after_it():
    scores = [1e-4] * 20 + [1] + [1e-4] * 3 + [0.3] * 9
    found = smooth([1] * 33, [0] * 33, scores, Kalman(noise=5, weight=1), threshold=0.01)
    assert found[0] == pytest.approx(1e-4)
    assert (found[:24] < 0.01).all() and (found[25:] > 0.01).all()


@pytest.mark.parametrize("size", [1, 7, 500])
def test_batches_change_nothing_even_when_sources_are_evicted(size):
    random = np.random.default_rng(0)
    columns = hashed(random.integers(60, size=900)), np.arange(900.0), random.random(900)
    whole, pieces = (SourceFilter(ALONE, capacity=16) for _ in range(2))
    found = [pieces.smooth(*(c[n : n + size] for c in columns)) for n in range(0, 900, size)]
    assert np.concatenate(found).tolist() == whole.smooth(*columns).tolist()
    assert whole.evicted > 100


def test_a_source_never_inherits_the_track_of_one_that_it_evicts():
    scores = np.random.default_rng(0).random(500)
    found = SourceFilter(ALONE, capacity=8).smooth(hashed(range(500)), np.zeros(500), scores)
    np.testing.assert_allclose(found, scores)
