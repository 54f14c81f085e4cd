"""Which rows train, validate and test under a protocol.

A leak-free protocol counts each distinct row once, and tests no copy of a training row.
A test file is always scored whole.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from flowjury.evaluation.duplicates import duplicate_groups
from flowjury.evaluation.reproduction.pool import Pool
from flowjury.evaluation.reproduction.recipe import RecipeProtocol
from flowjury.evaluation.splits import Split, hold_out, k_fold


class Round(NamedTuple):
    """Row numbers in the pool, rising."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray


def rows_used(pool: Pool, protocol: RecipeProtocol) -> np.ndarray:
    rows = np.arange(len(pool.origins))
    return rows[np.isin(pool.origins, protocol.on)] if protocol.on else rows


def rounds(pool: Pool, protocol: RecipeProtocol, leak_free: bool) -> list[Round]:
    labels = pool.labels.rank("dense").to_numpy()
    groups = duplicate_groups(pool.table) if leak_free else np.arange(len(labels))
    rows = rows_used(pool, protocol)
    if protocol.split == "training":
        splits = [Split(rows, rows)]
    elif protocol.split == "file":
        test = rows[pool.origins[rows] == protocol.test]
        splits = [
            Split(_distinct(rows[~np.isin(groups[rows], groups[test])], groups, labels), test)
        ]
    else:
        duplicates = duplicate_groups(pool.table) if protocol.distinct else groups
        splits = _random(_distinct(rows, duplicates, labels), groups, labels, protocol, leak_free)
    return [_with_validation(split, groups, labels, protocol) for split in splits]


def _distinct(rows: np.ndarray, groups: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Copies with different labels both stay: dropping one would hide an unavoidable error."""
    pairs = pl.DataFrame({"group": groups[rows], "label": labels[rows]})
    return rows[pairs.select(pl.struct(pl.all()).is_first_distinct()).to_series().to_numpy()]


def _random(
    rows: np.ndarray,
    groups: np.ndarray,
    labels: np.ndarray,
    protocol: RecipeProtocol,
    leak_free: bool,
) -> list[Split]:
    if protocol.split == "folds":
        splits = k_fold(labels[rows], protocol.folds, groups=groups[rows])
    else:
        share = protocol.test_share
        splits = [hold_out(labels[rows], share, groups=groups[rows], stratify=leak_free)]
    return [Split(rows[split.train], rows[split.test]) for split in splits]


def _with_validation(
    split: Split, groups: np.ndarray, labels: np.ndarray, protocol: RecipeProtocol
) -> Round:
    rows = split.train
    if not protocol.validation_share:
        return Round(rows, rows[:0], split.test)
    share = protocol.validation_share / (1 - protocol.test_share)
    inner = hold_out(labels[rows], share, groups=groups[rows])
    return Round(rows[inner.train], rows[inner.test], split.test)
