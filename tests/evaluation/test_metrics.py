import numpy as np
import pytest
from sklearn import metrics as reference

from flowjury.evaluation.metrics import metrics_of
from flowjury.evaluation.predictions import Answers

NAMES = ["flood", "normal", "scan", "absent"]


def test_a_wrong_attack_class_is_an_error_but_still_a_detection():
    truth, predicted = np.array([[1, 1, 1, 1, 0, 0, 2, 2], [1, 1, 1, 0, 0, 2, 2, 1]])
    scores = np.array([0.1, 0.2, 0.3, 0.6, 0.9, 0.8, 0.7, 0.25])
    found = metrics_of(Answers(truth, predicted, scores, NAMES, 1))
    assert (found.rows, found.correct, found.accuracy) == (8, 5, 5 / 8)
    assert (found.detection_rate, found.false_alarm_rate, found.roc_auc) == (0.75, 0.25, 14 / 16)
    assert found.macro_f1 == pytest.approx(reference.f1_score(truth, predicted, average="macro"))
    assert list(found.classes) == NAMES[:3]
    assert found.confusion["scan"] == {"normal": 1, "scan": 1}


def test_rates_with_nothing_to_divide_by_are_none():
    found = metrics_of(Answers(np.array([1, 1]), np.array([1, 0]), np.array([0.1, 0.9]), NAMES, 1))
    assert (found.detection_rate, found.false_alarm_rate, found.roc_auc) == (None, 0.5, None)
    assert (found.classes["flood"].precision, found.classes["flood"].recall) == (0, None)


def test_figures_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    truth = random.choice(3, 500, p=[0.3, 0.6, 0.1])
    likelihoods = random.random((500, 3)) + 0.4 * np.eye(3)[truth]
    predicted, scores = likelihoods.argmax(axis=1), 1 - likelihoods[:, 1]
    found = metrics_of(Answers(truth, predicted, scores, NAMES, 1, dict(enumerate(likelihoods.T))))
    assert found.mcc == pytest.approx(reference.matthews_corrcoef(truth, predicted))
    assert found.kappa == pytest.approx(reference.cohen_kappa_score(truth, predicted))
    assert found.precision == pytest.approx(reference.precision_score(truth != 1, predicted != 1))
    assert found.f1 == pytest.approx(reference.f1_score(truth != 1, predicted != 1))
    assert found.pr_auc == pytest.approx(reference.average_precision_score(truth != 1, scores))
    for index, name in enumerate(NAMES[:3]):
        own, given, ranks = truth == index, predicted == index, likelihoods[:, index]
        expected = {
            "recall": reference.recall_score(own, given),
            "false_alarm_rate": given[~own].mean(),
            "precision": reference.precision_score(own, given),
            "f1": reference.f1_score(own, given),
            "mcc": reference.matthews_corrcoef(own, given),
            "kappa": reference.cohen_kappa_score(own, given),
            "roc_auc": reference.roc_auc_score(own, ranks),
            "pr_auc": reference.average_precision_score(own, ranks),
        }
        assert {f: getattr(found.classes[name], f) for f in expected} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("normal_rows", "recalls"), [(1000, (0.5, 0.75)), (999, (None, 0.5)), (99, (None, None))]
)
def test_recall_within_a_budget_needs_enough_normal_rows(normal_rows, recalls):
    scores = np.r_[-np.arange(normal_rows), 5, -0.5, -9.5, -10.5]
    truth = np.r_[np.ones(normal_rows, int), 0, 0, 0, 0]
    found = metrics_of(Answers(truth, truth, scores, NAMES, 1))
    assert (found.recall_at_0_1_percent, found.recall_at_1_percent) == recalls


def test_scores_are_ranked_within_each_fold():
    truth, scores = np.array([1, 0, 0, 0, 1, 0]), np.array([0.1, 0.2, 0.2, 0.2, 0.9, 0.8])
    found = metrics_of(Answers(truth, truth, scores, NAMES, 1, folds=[slice(4), slice(4, 6)]))
    assert found.roc_auc == 0.75
