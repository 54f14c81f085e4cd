"""Which rows train and which test.

Rows of one group, as `flowjury.evaluation.duplicates` finds them, never straddle a split. Without
`groups` each row stands alone, which gives the plain random splits of most papers.
"""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import KFold, StratifiedKFold, train_test_split

from flowjury.errors import InputError


class Split(NamedTuple):
    """Row numbers, rising."""

    train: np.ndarray
    test: np.ndarray


def hold_out(
    labels: np.ndarray,
    share: float = 0.3,
    *,
    groups: np.ndarray | None = None,
    stratify: bool = True,
    seed: int = 0,
) -> Split:
    """A random share of the groups to test on. Stratified, a class of one group only trains.

    >>> labels, groups = np.array([0, 0, 0, 0, 1, 1]), np.array([0, 0, 1, 1, 2, 3])
    >>> sorted(labels[hold_out(labels, 0.5, groups=groups).test].tolist())
    [0, 0, 1]
    """
    group_of_row, classes = _units(labels, groups, stratify)
    units = np.flatnonzero(np.bincount(classes)[classes] > 1)
    try:
        _, held = train_test_split(
            units, test_size=share, stratify=classes[units] if stratify else None, random_state=seed
        )
    except ValueError as error:
        cause = (
            f"too few distinct rows ({len(classes):,}) to test on {share * 100:g}% of each class"
        )
        raise InputError("hold-out", cause) from error
    return _testing(np.isin(group_of_row, held))


def k_fold(
    labels: np.ndarray,
    folds: int = 10,
    *,
    groups: np.ndarray | None = None,
    stratify: bool = True,
    seed: int = 0,
) -> list[Split]:
    """Shuffled folds that test each row once. A rare class is missing from some.

    >>> [len(split.test) for split in k_fold(np.arange(6) % 2, 3)]
    [2, 2, 2]
    """
    group_of_row, classes = _units(labels, groups, stratify)
    if (largest := np.bincount(classes).max()) < folds:
        cause = f"{folds} folds need as many distinct rows of one class, and there are {largest}"
        raise InputError("cross-validation", cause)
    splitter = (StratifiedKFold if stratify else KFold)(folds, shuffle=True, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of rare classes
        held = [test for _, test in splitter.split(classes, classes)]
    return [_testing(np.isin(group_of_row, units)) for units in held]


def by_time(times: np.ndarray, share: float = 0.3, *, groups: np.ndarray | None = None) -> Split:
    """The latest share of the rows to test on, less those whose group began earlier.

    Rows of the same time stay on one side.

    >>> by_time(np.array([4, 1, 3, 2]), 0.5, groups=np.array([0, 1, 1, 2]))
    Split(train=array([1, 3]), test=array([0]))
    """
    cut = np.quantile(times, 1 - share, method="inverted_cdf")
    late = times > cut if cut < times.max() else times == cut
    if late.all():
        raise InputError("time order", "every row has the same time")
    train, test = _testing(late)
    if groups is not None:
        test = test[~np.isin(groups[test], groups[train])]
    if not len(test):
        raise InputError("time order", "every later row repeats an earlier one")
    return Split(train, test)


def by_attack(
    left_out: Sequence[np.ndarray],
    normal: np.ndarray,
    share: float = 0.3,
    *,
    groups: np.ndarray | None = None,
    seed: int = 0,
) -> list[Split]:
    """A split for each mask in `left_out`, which tests on those attack rows and on normal ones.

    Several splits share out the normal rows, and a single one takes `share` of them. A row whose
    group is tested does not train, whatever its label.

    >>> kinds = np.array(["normal", "normal", "scan", "flood"])
    >>> splits = by_attack([kinds == "scan", kinds == "flood"], kinds == "normal")
    >>> [kinds[split.train].tolist() for split in splits]
    [['normal', 'flood'], ['normal', 'scan']]
    """
    groups = np.arange(len(normal)) if groups is None else groups
    rows = np.flatnonzero(normal)
    if len(left_out) > 1:
        parts = k_fold(normal[rows], len(left_out), groups=groups[rows], seed=seed)
    else:
        parts = [hold_out(normal[rows], share, groups=groups[rows], seed=seed)]
    tests = [
        np.union1d(np.flatnonzero(attacks), rows[part.test])
        for attacks, part in zip(left_out, parts, strict=True)
    ]
    return [Split(np.flatnonzero(~np.isin(groups, groups[test])), test) for test in tests]


def _testing(tested: np.ndarray) -> Split:
    return Split(np.flatnonzero(~tested), np.flatnonzero(tested))


def _units(
    labels: np.ndarray, groups: np.ndarray | None, stratify: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's group, numbered from 0, and each group's class: that of its first row."""
    groups = np.arange(len(labels)) if groups is None else groups
    _, first, group_of_row = np.unique(groups, return_index=True, return_inverse=True)
    classes = np.unique(np.asarray(labels)[first], return_inverse=True)[1]
    return group_of_row, classes if stratify else np.zeros_like(classes)
