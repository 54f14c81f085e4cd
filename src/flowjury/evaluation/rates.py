"""The figures that follow from a confusion matrix, for many resampled matrices at once.

A rate with nothing to divide by is NaN. As in scikit-learn, MCC is then 0.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from flowjury.flows.features.declaration import ratio


class Margins(NamedTuple):
    """Counts as [..., class]."""

    rows: np.ndarray
    predicted: np.ndarray
    correct: np.ndarray

    def one_against_rest(self) -> "Margins":
        """Each class as a problem of two classes, itself first: [..., class, 2]."""
        total = self.rows.sum(axis=-1, keepdims=True)
        rest = total - self.rows, total - self.predicted
        neither = total - self.rows - self.predicted + self.correct
        pairs = zip(self, (*rest, neither), strict=True)
        return Margins(*(np.stack(pair, axis=-1) for pair in pairs))


def margins(cells: np.ndarray, counts: np.ndarray, classes: int) -> Margins:
    """`cells` are `true * classes + predicted`, and `counts` is [matrix, cell]."""
    true, given = np.divmod(cells, classes)

    def summed(by: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return counts @ csr_array((weights, (np.arange(len(by)), by)), shape=(len(by), classes))

    ones = np.ones(len(cells))
    return Margins(summed(true, ones), summed(given, ones), summed(true, ones * (true == given)))


def class_rates(counts: Margins) -> dict[str, np.ndarray]:
    """Of each class against the rest, as [matrix, class]."""
    rows, predicted, correct = counts
    pairs = counts.one_against_rest()
    return {
        "recall": ratio(correct, rows),
        "false_alarm_rate": ratio(predicted - correct, pairs.rows[..., 1]),
        "precision": ratio(correct, predicted),
        "f1": ratio(2 * correct, rows + predicted),
        **_agreement(pairs),
    }


def overall_rates(counts: Margins, normal: int) -> dict[str, np.ndarray]:
    """One value for each matrix. Precision and F1 are of any attack class against normal."""
    rows, predicted, correct = (pair[:, normal] for pair in counts.one_against_rest())
    attacks, flagged, detected = rows[:, 1], predicted[:, 1], correct[:, 1]
    f1 = class_rates(counts)["f1"]
    return {
        "accuracy": ratio(counts.correct.sum(axis=-1), counts.rows.sum(axis=-1)),
        "detection_rate": ratio(detected, attacks),
        "false_alarm_rate": ratio(flagged - detected, rows[:, 0]),
        "precision": ratio(detected, flagged),
        "f1": ratio(2 * detected, attacks + flagged),
        "macro_f1": ratio(np.nansum(f1, axis=-1), np.isfinite(f1).sum(axis=-1)),
        **_agreement(counts),
    }


def _agreement(counts: Margins) -> dict[str, np.ndarray]:
    rows, predicted, correct = counts
    total = rows.sum(axis=-1)
    by_chance = (rows * predicted).sum(axis=-1)
    beyond_chance = correct.sum(axis=-1) * total - by_chance
    spreads = (total**2 - (rows**2).sum(axis=-1)) * (total**2 - (predicted**2).sum(axis=-1))
    return {
        "mcc": ratio(beyond_chance, np.sqrt(spreads), otherwise=0.0),
        "kappa": ratio(beyond_chance, total**2 - by_chance),
    }
