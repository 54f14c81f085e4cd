"""Which features made a row look like an attack."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from flowjury.scoring.manifest import Manifest

Value = bool | float | str | None

_ORDERS = 8  # each is also walked backwards
_LEAST_SHARE = 0.02


class Reason(NamedTuple):
    feature: str
    value: Value  # None where the row has none
    usual: Value  # in normal training rows; None if most had none
    share: float  # of all that spoke against the row, from 0 to 1


def usual_row(manifest: Manifest) -> np.ndarray:
    """The usual values as a row of the model's input."""
    row = np.full(len(manifest.features), np.nan)
    for column, feature in enumerate(manifest.features):
        usual = manifest.usual.get(feature.name)
        if usual is not None:
            row[column] = (feature.categories or ()).index(usual) if type(usual) is str else usual
    return row


def shapley_values(
    score: Callable[[np.ndarray], np.ndarray], row: np.ndarray, usual: np.ndarray
) -> np.ndarray:
    """Each feature's part of the rise in score from the usual row to this one.

    The usual row is turned into this one a feature at a time, in several orders. Changing only one
    feature would credit none of them where others tell the same story.

    >>> shapley_values(lambda rows: rows[:, :2].max(axis=1), np.ones(3), np.zeros(3)).tolist()
    [0.5, 0.5, 0.0]
    """
    differing = np.flatnonzero((row != usual) & ~(np.isnan(row) & np.isnan(usual)))
    random, steps = np.random.default_rng(0), np.arange(len(differing) + 1)
    orders = [random.permutation(differing) for _ in range(_ORDERS)]
    values = np.zeros(len(row))
    for order in [*orders, *(order[::-1] for order in orders)]:
        turn = np.zeros(len(row), np.intp)
        turn[order] = steps[1:]
        values[order] += np.diff(score(np.where(turn <= steps[:, None], row, usual)))
    return values / (2 * _ORDERS)


def weightiest(
    frame: pl.DataFrame, weights: np.ndarray, usual: Mapping[str, Value], most: int
) -> list[list[Reason]]:
    """For each row, up to `most` features that have weight and are not at their usual value."""
    found = []
    for row, row_weights in zip(frame.iter_rows(), weights.clip(min=0), strict=True):
        shares = row_weights / (row_weights.sum() or 1)
        names = frame.columns
        reasons = [
            Reason(names[column], row[column], usual.get(names[column]), float(shares[column]))
            for column in np.argsort(-shares, kind="stable")
            if shares[column] >= _LEAST_SHARE
        ]
        found.append([reason for reason in reasons if reason.value != reason.usual][:most])
    return found
