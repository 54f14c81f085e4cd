"""What to know about a table before trusting a score on it."""

from typing import Any

import numpy as np
import polars as pl

from flowjury.readers.datasets.table import LEVELS, NORMAL, Dataset

NEARLY_PREDICTS = 0.95

_BINS = 64
_FEWEST_ROWS = 20  # of each class
_MOST_ROWS = 100_000  # of each class


def audit(table: Dataset) -> dict[str, Any]:
    """Counts of rows, labels and flaws, as plain values."""
    frame = table.frame
    features = frame.select(table.features)
    floats = [column for column in features if column.dtype.is_float()]
    return {
        "format": table.format,
        "family": table.family,
        "rows": len(frame),
        "features": list(table.features),
        "not_features": [c for c in frame.columns if c not in (*table.features, *LEVELS)],
        "binary": _counts(frame["binary"]),
        "categories": _counts(frame["category"]),
        "labels": _counts(frame["attack"]),
        "unlabelled": frame["binary"].null_count(),
        **_repeats(table),
        "missing": {c.name: n for c in features if (n := c.null_count())},
        "infinite": {c.name: n for c in floats if (n := int(c.is_infinite().sum()))},
        "constant": [column.name for column in features if column.n_unique() == 1],
        "predictors": predictors(frame),
    }


def _counts(labels: pl.Series) -> dict[str, int]:
    counts = labels.drop_nulls().value_counts()
    return dict(counts.sort("count", labels.name, descending=[True, False]).rows())


def _repeats(table: Dataset) -> dict[str, int]:
    """Rows that repeat an earlier row, and rows whose features also appear under another label."""
    if not table.features:
        return {"duplicates": 0, "conflicting": 0}
    rows = pl.DataFrame(
        {"hash": table.frame.select(table.features).hash_rows(), "label": table.frame["attack"]}
    )
    disputed = rows.drop_nulls().filter(pl.col("label").n_unique().over("hash") > 1)
    return {"duplicates": len(rows) - rows.n_unique(), "conflicting": len(disputed)}


def predictors(frame: pl.DataFrame) -> dict[str, float]:
    """Columns that alone tell normal from attack, with the balanced accuracy of each.

    The rule gives each value, or each of 64 quantiles, its likelier class. It is learned on half
    of the rows and scored on the rest, so a column of unique values earns nothing.
    """
    classes = [frame.filter(pl.col("binary") == name) for name in (NORMAL, "attack")]
    if min(map(len, classes)) < _FEWEST_ROWS:
        return {}
    sample = pl.concat(c.sample(min(len(c), _MOST_ROWS), shuffle=True, seed=0) for c in classes)
    attack = (sample["binary"] != NORMAL).to_numpy()
    columns = (column for column in sample.drop(LEVELS) if not column.dtype.is_nested())
    scores = {column.name: _balanced_accuracy(_bins(column), attack) for column in columns}
    ranked = sorted(scores.items(), key=lambda item: -item[1])
    return {name: round(score, 4) for name, score in ranked if score >= NEARLY_PREDICTS}


def _bins(column: pl.Series) -> np.ndarray:
    if (column.dtype.is_numeric() or column.dtype.is_temporal()) and column.n_unique() > _BINS:
        column = column.rank("average") * _BINS // len(column)
    return column.rank("dense").fill_null(0).to_numpy()


def _balanced_accuracy(bins: np.ndarray, attack: np.ndarray) -> float:
    classes = bins[~attack], bins[attack]
    shares = [np.bincount(c[::2], minlength=bins.max() + 1) / len(c[::2]) for c in classes]
    says_attack = shares[1] > shares[0]
    return float((~says_attack[classes[0][1::2]]).mean() + says_attack[classes[1][1::2]].mean()) / 2
