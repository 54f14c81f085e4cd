"""Predictions for training rows by copies of a learner that did not see them."""

import itertools
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state, check_scalar

from flowjury.learners import jobs
from flowjury.learners.ensembles.composite import member_probabilities
from flowjury.selection.columns import Encoded, whole_rows


def assign_folds(table: Encoded, target: np.ndarray, folds: int, random_state: Any) -> np.ndarray:
    """Each row's fold, stratified by class however rare it is.

    Identical rows share a fold. Otherwise a learner that merely remembers would look best.
    """
    check_scalar(folds, "cv", (int, np.integer), min_val=2)
    rows = whole_rows(np.nan_to_num(table.values, nan=np.inf))
    _, first, group = np.unique(rows, return_index=True, return_inverse=True)
    if len(first) < 2:
        raise ValueError("Cross-validation needs more than 1 sample, and identical rows are one.")
    order = np.lexsort((check_random_state(random_state).permutation(len(first)), target[first]))
    return (np.argsort(order) % folds)[group]


def held_out_probabilities(
    learners: list[Any], table: Encoded, target: np.ndarray, fold_of_row: np.ndarray
) -> np.ndarray:
    """Probabilities as [learner, row, class]."""
    classes, folds = target.max() + 1, fold_of_row.max() + 1
    result = np.empty((len(learners), len(target), classes))
    latest: dict[int, tuple[Encoded, Encoded]] = {}  # a fold's learners share its sort orders

    def predict(job: tuple[int, int]) -> np.ndarray:
        fold, index = job
        held = fold_of_row == fold
        if fold not in latest:
            latest.clear()
            latest[fold] = table[~held], table[held]
        training, test = latest[fold]
        fitted = clone(learners[index]).fit(training, target[~held])
        return member_probabilities(fitted, test, classes)

    pairs = list(itertools.product(range(folds), range(len(learners))))
    found = jobs.each("cross-validating", predict, pairs)
    for (fold, index), probabilities in zip(pairs, found, strict=True):
        result[index, fold_of_row == fold] = probabilities
    return result


def fit_each(learners: list[Any], table: Encoded, target: np.ndarray) -> list[Any]:
    return list(jobs.each("members", lambda learner: clone(learner).fit(table, target), learners))
