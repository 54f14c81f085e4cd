"""The figures for one learner under one protocol, over the test rows of all its rounds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from flowjury.evaluation.fit_predict import Predictions
from flowjury.evaluation.metrics import Metrics, measure
from flowjury.readers.datasets.table import NORMAL


@dataclass(frozen=True)
class Outcome:
    """Rates run from 0 to 1."""

    rows: int
    accuracy: float
    detection_rate: float | None
    false_alarm_rate: float | None  # the share of normal rows flagged
    weighted_fp_rate: float  # Weka's "FP rate": each class's own, weighted by its rows
    roc_auc: float | None
    mean_recall: float
    recall: dict[str, float]  # of each class among the test rows
    shuffled: float | None = None  # a filter's accuracy on the same rows in random order


def outcome_of(truth: pl.Series, trials: Sequence[Predictions]) -> Outcome:
    predicted = pl.Series(np.concatenate([trial.predicted for trial in trials]).tolist())
    names = sorted({NORMAL, *truth.unique(), *predicted.unique()})
    true, given = (c.cast(pl.Enum(names)).to_physical().cast(pl.Int64) for c in (truth, predicted))
    scores = np.concatenate([trial.scores for trial in trials])
    found = measure(true.to_numpy(), given.to_numpy(), scores, names, names.index(NORMAL))
    recall = {name: c.recall for name, c in found.classes.items() if c.recall is not None}
    return Outcome(
        rows=found.rows,
        accuracy=found.accuracy,
        detection_rate=found.detection_rate,
        false_alarm_rate=found.false_alarm_rate,
        weighted_fp_rate=_weighted_fp_rate(found),
        roc_auc=found.roc_auc,
        mean_recall=float(np.mean(list(recall.values()))),
        recall=recall,
    )


def _weighted_fp_rate(found: Metrics) -> float:
    return sum(
        c.rows / found.rows * (c.predicted - c.correct) / (found.rows - c.rows)
        for c in found.classes.values()
        if c.rows < found.rows
    )
