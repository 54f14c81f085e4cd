import numpy as np
import pytest
from sklearn import metrics as reference

from flowjury.evaluation.metrics import measure

NAMES = ["flood", "normal", "scan", "absent"]


def test_a_wrong_attack_class_is_an_error_but_still_a_detection():
    truth, predicted = np.array([[1, 1, 1, 1, 0, 0, 2, 2], [1, 1, 1, 0, 0, 2, 2, 1]])
    scores = np.array([0.1, 0.2, 0.3, 0.6, 0.9, 0.8, 0.7, 0.25])
    found = measure(truth, predicted, scores, NAMES, 1)
    assert (found.rows, found.correct, found.accuracy) == (8, 5, 5 / 8)
    assert (found.detection_rate, found.false_alarm_rate, found.roc_auc) == (0.75, 0.25, 14 / 16)
    assert found.macro_f1 == pytest.approx(reference.f1_score(truth, predicted, average="macro"))
    assert list(found.classes) == NAMES[:3]
    assert found.confusion["scan"] == {"normal": 1, "scan": 1}


def test_rates_with_nothing_to_divide_by_are_none():
    found = measure(np.array([1, 1]), np.array([1, 0]), np.array([0.1, 0.9]), NAMES, 1)
    assert (found.detection_rate, found.false_alarm_rate, found.roc_auc) == (None, 0.5, None)
    assert (found.classes["flood"].precision, found.classes["flood"].recall) == (0, None)
