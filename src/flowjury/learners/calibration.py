"""Thresholds for a false-alarm rate, from normal rows that a learner did not see."""

import math
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

FOLDS = 5
_SPELLS = 2  # stretches of ordered rows in each fold


def row_folds(rows: int, ordered: bool, random_state: Any, folds: int = FOLDS) -> np.ndarray:
    """Each row's fold. Rows in order of time go in long stretches, as neighbours are alike.

    >>> row_folds(8, ordered=True, random_state=0, folds=2).tolist()
    [0, 0, 1, 1, 0, 0, 1, 1]
    """
    if ordered:
        return np.arange(rows) * min(rows, folds * _SPELLS) // max(rows, 1) % folds
    return check_random_state(random_state).permutation(rows) % folds


def threshold_for(scores: np.ndarray, rate: float) -> float:
    """The lowest of these scores that a new row like them exceeds with a chance of at most `rate`.

    With too few scores to tell, it is the highest.

    >>> threshold_for(np.arange(1, 100), 0.05), threshold_for(np.arange(1, 10), 0.05)
    (95.0, 9.0)
    """
    place = len(scores) - min(max(math.floor(rate * (len(scores) + 1) + 1e-9), 1), len(scores))
    return float(np.partition(scores, place)[place])
