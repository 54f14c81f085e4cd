import numpy as np
import pytest
from scipy.stats import norm

from flowjury.evaluation.intervals import intervals_of
from flowjury.evaluation.metrics import metrics_of
from flowjury.evaluation.predictions import Answers


def drawn(rows, seed, copies=1, gap=2.0):
    random = np.random.default_rng(seed)
    truth = (random.random(rows) < 0.5).astype(int)
    scores, groups = random.normal(gap * truth), np.tile(np.arange(rows), copies)
    predicted = (scores > gap / 2).astype(int)
    answers = Answers(truth[groups], predicted[groups], scores[groups], ["normal", "attack"], 0)
    return intervals_of(answers, metrics_of(answers), groups, seed)


def test_intervals_usually_hold_the_true_value_and_are_no_wider_than_that_takes():
    accuracy = norm.cdf(1)
    true = {"accuracy": accuracy, "mcc": 2 * accuracy - 1, "roc_auc": norm.cdf(2**0.5)}
    runs = [drawn(400, seed).overall for seed in range(40)]
    for figure, value in true.items():
        lows, highs = np.transpose([run[figure] for run in runs])
        assert np.mean((lows <= value) & (value <= highs)) >= 0.85
        assert np.mean(highs - lows) == pytest.approx(3.92 * np.std((lows + highs) / 2), rel=0.35)


def test_copies_of_a_row_add_no_certainty():
    once, copied = drawn(300, 0).overall, drawn(300, 0, copies=25).overall
    for figure in ("accuracy", "kappa", "pr_auc"):
        assert np.ptp(copied[figure]) == pytest.approx(np.ptp(once[figure]), rel=0.2)


def test_no_errors_is_not_certainty():
    found = drawn(100, 0, gap=50)
    assert found.overall["accuracy"] == pytest.approx((0.963, 1), abs=0.001)
    assert found.classes["attack"]["false_alarm_rate"][1] > 0.05
    assert "mcc" not in found.overall
