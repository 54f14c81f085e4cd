import numpy as np
import pytest

from flowjury.learners import NormalProfile
from flowjury.learners.calibration import threshold_for
from tests.learners.test_composites import failed_checks


def traffic(rows, seed, centres=((2, 8, 1), (7, 2, 1), (5, 5, 6))):
    random = np.random.default_rng(seed)
    chosen = np.array(centres)[random.integers(len(centres), size=rows)]
    return np.exp(chosen + random.normal(0, 0.3, size=(rows, 3)))


def flagged(profile, rows):
    return (profile.predict(rows) == -1).mean()


@pytest.mark.filterwarnings("ignore")
def test_estimator_checks():
    assert failed_checks(NormalProfile(0.1, n_prototypes=16)) == set()


@pytest.mark.parametrize("rate", [0.01, 0.05])
def test_new_normal_rows_are_flagged_at_the_rate_asked_for(rate):
    profile = NormalProfile(rate, n_prototypes=256, random_state=0).fit(traffic(6000, 0))
    assert len(profile.prototypes_) == 256
    assert profile.rate_ == pytest.approx(rate, rel=0.05)
    assert rate / 1.5 < flagged(profile, traffic(20_000, 1)) < rate * 1.5


def test_a_rare_kind_of_normal_row_gets_prototypes():
    rare = [(12, 12, 12)]
    rows = np.vstack([traffic(6000, 0), traffic(12, 1, rare)])
    profile = NormalProfile(n_prototypes=256, random_state=0).fit(rows)
    assert flagged(profile, traffic(200, 2, rare)) < 0.5


def test_attacks_in_the_input_are_learned_unless_they_are_allowed_for():
    flood = [(12, 0, 9)]
    rows, attacks = np.vstack([traffic(4000, 0), traffic(120, 1, flood)]), traffic(200, 2, flood)
    assert flagged(NormalProfile(random_state=0).fit(rows), attacks) < 0.2
    wary = NormalProfile(attacks=0.03, random_state=0).fit(rows)
    assert flagged(wary, attacks) == 1
    assert flagged(wary, traffic(10_000, 3)) < 0.02


def test_ordered_rows_are_held_out_in_stretches():
    drifting = np.exp(np.linspace(0, 20, 1000))[:, None]
    shuffled, ordered = (
        NormalProfile(ordered=asked, random_state=0).fit(drifting) for asked in (False, True)
    )
    assert ordered.threshold_ > 10 * shuffled.threshold_


def test_identical_rows_object_to_any_other():
    profile = NormalProfile(n_prototypes=8).fit(np.ones((50, 2)))
    assert profile.predict([[1, 1], [1, 2]]).tolist() == [1, -1]


@pytest.mark.parametrize(
    ("scores", "rate", "expected"),
    [(range(1, 200), 0.01, 198), ([0] * 98 + [5], 0.05, 0), ([3, 1], 0.01, 3), ([3, 1], 1, 1)],
)
def test_thresholds(scores, rate, expected):
    assert threshold_for(np.array(scores), rate) == expected
