"""How well scores put one class above the rest, whatever the threshold.

Two fitted models' scores are not on one scale, so each fold is measured alone. The folds are then
averaged, weighted by their rows of the class.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.metrics import auc, average_precision_score, precision_recall_curve, roc_curve

BUDGETS = {"recall_at_0_1_percent": 0.001, "recall_at_1_percent": 0.01}
FIGURES = ("roc_auc", "pr_auc", *BUDGETS)


class Ranked(NamedTuple):
    """One fold's rows."""

    positive: np.ndarray
    scores: np.ndarray
    rows: slice


def ranked_folds(positive: np.ndarray, scores: np.ndarray, folds: Sequence[slice]) -> list[Ranked]:
    """The folds that have rows on both sides."""
    parts = (Ranked(positive[rows], scores[rows], rows) for rows in folds)
    return [part for part in parts if part.positive.any() and not part.positive.all()]


def ranking_figures(folds: list[Ranked]) -> dict[str, float]:
    """NaN where the rows are too few: a budget of 1% needs 100 other rows in each fold.

    >>> fold = Ranked(np.array([False, True, False, True]), np.arange(4), slice(None))
    >>> found = ranking_figures([fold])
    >>> found["roc_auc"], found["recall_at_1_percent"]
    (0.75, nan)
    """
    if not folds:
        return dict.fromkeys(FIGURES, np.nan)
    return dict(zip(FIGURES, _mean(folds, [_figures(f) for f in folds]).tolist(), strict=True))


def roc_line(folds: list[Ranked], false_alarm_rates: np.ndarray) -> np.ndarray:
    """The detection rate at each false-alarm rate."""
    curves = (roc_curve(fold.positive, fold.scores)[:2] for fold in folds)
    return _mean(folds, [np.interp(false_alarm_rates, *curve) for curve in curves])


def precision_line(folds: list[Ranked], recalls: np.ndarray) -> np.ndarray:
    """The precision at the first threshold that reaches each recall above 0."""
    curves = (precision_recall_curve(fold.positive, fold.scores)[:2] for fold in folds)
    return _mean(folds, [p[::-1][np.searchsorted(r[::-1], recalls)] for p, r in curves])


def _mean(folds: list[Ranked], values: list[np.ndarray]) -> np.ndarray:
    return np.average(values, axis=0, weights=[fold.positive.sum() for fold in folds])


def _figures(fold: Ranked) -> np.ndarray:
    false, true, _ = roc_curve(fold.positive, fold.scores, drop_intermediate=False)
    others = np.count_nonzero(~fold.positive)
    recalls = [true[false <= b].max() if others * b >= 1 else np.nan for b in BUDGETS.values()]
    precision = average_precision_score(fold.positive, fold.scores)
    return np.array([auc(false, true), precision, *recalls])
