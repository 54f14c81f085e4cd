"""Counts and rates from true and predicted classes."""

from dataclasses import dataclass

import numpy as np
from sklearn.metrics import roc_auc_score


@dataclass(frozen=True)
class ClassMetrics:
    """A rate with nothing to divide by is None."""

    rows: int
    predicted: int
    correct: int
    precision: float | None
    recall: float | None
    f1: float


@dataclass(frozen=True)
class Metrics:
    """A rate with nothing to divide by is None."""

    rows: int
    correct: int
    accuracy: float
    detection_rate: float | None  # attack rows given any attack class
    false_alarm_rate: float | None  # normal rows given any attack class
    macro_f1: float  # over the classes that occur among the true or the predicted
    roc_auc: float | None  # of the attack score, attack against normal
    classes: dict[str, ClassMetrics]
    confusion: dict[str, dict[str, int]]  # true class, then predicted class; zeros are left out


def measure(
    truth: np.ndarray, predicted: np.ndarray, scores: np.ndarray, names: list[str], normal: int
) -> Metrics:
    """`truth`, `predicted` and `normal` are indexes into `names`.

    >>> truth, predicted = np.array([0, 0, 1, 1]), np.array([0, 1, 1, 1])
    >>> found = measure(truth, predicted, np.array([0.1, 0.6, 0.7, 0.9]), ["normal", "scan"], 0)
    >>> found.accuracy, found.detection_rate, found.false_alarm_rate, found.roc_auc
    (0.75, 1.0, 0.5, 1.0)
    """
    attack, flagged, right = truth != normal, predicted != normal, truth == predicted
    counts = [np.bincount(rows, minlength=len(names)) for rows in (truth, predicted, truth[right])]
    classes = {
        name: _class_metrics(*tally)
        for name, tally in zip(names, np.transpose(counts).tolist(), strict=True)
        if any(tally)
    }
    return Metrics(
        rows=len(truth),
        correct=int(right.sum()),
        accuracy=float(right.mean()),
        detection_rate=_share(int(flagged[attack].sum()), int(attack.sum())),
        false_alarm_rate=_share(int(flagged[~attack].sum()), int((~attack).sum())),
        macro_f1=float(np.mean([metrics.f1 for metrics in classes.values()])),
        roc_auc=float(roc_auc_score(attack, scores)) if 0 < attack.mean() < 1 else None,
        classes=classes,
        confusion=_confusion(truth, predicted, names),
    )


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def _class_metrics(rows: int, predicted: int, correct: int) -> ClassMetrics:
    precision, recall = _share(correct, predicted), _share(correct, rows)
    return ClassMetrics(
        rows, predicted, correct, precision, recall, 2 * correct / (rows + predicted)
    )


def _confusion(
    truth: np.ndarray, predicted: np.ndarray, names: list[str]
) -> dict[str, dict[str, int]]:
    cells, counts = np.unique(truth.astype(np.int64) * len(names) + predicted, return_counts=True)
    confusion: dict[str, dict[str, int]] = {}
    for true, given, count in zip(*np.divmod(cells, len(names)), counts.tolist(), strict=True):
        confusion.setdefault(names[true], {})[names[given]] = count
    return confusion
