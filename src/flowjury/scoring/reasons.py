"""Which features made a row look like an attack."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from flowjury.scoring.manifest import Manifest

if TYPE_CHECKING:
    import polars as pl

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
    orders += [order[::-1] for order in orders]
    turns, values = np.zeros((len(orders), 1, len(row)), np.intp), np.zeros(len(row))
    for turn, order in zip(turns, orders, strict=True):
        turn[0, order] = steps[1:]
    scores = score(np.where(turns <= steps[:, None], row, usual).reshape(-1, len(row)))
    for order, rises in zip(orders, np.diff(scores.reshape(len(orders), -1)), strict=True):
        values[order] += rises
    return values / len(orders)


def weightiest_columns(weights: np.ndarray) -> list[int]:
    """Those with a fair share of the weight against a row, the weightiest first."""
    shares = _shares(weights)
    return [int(n) for n in np.argsort(-shares, kind="stable") if shares[n] >= _LEAST_SHARE]


def _shares(weights: np.ndarray) -> np.ndarray:
    against = weights.clip(min=0)
    return against / (against.sum() or 1)


def weightiest(
    frame: pl.DataFrame, weights: np.ndarray, usual: Mapping[str, Value], most: int
) -> list[list[Reason]]:
    """For each row, up to `most` features that have weight and are not at their usual value."""
    found = []
    for row, row_weights in zip(frame.iter_rows(), weights, strict=True):
        shares, names = _shares(row_weights), frame.columns
        reasons = [
            Reason(names[column], row[column], usual.get(names[column]), float(shares[column]))
            for column in weightiest_columns(row_weights)
        ]
        found.append([reason for reason in reasons if reason.value != reason.usual][:most])
    return found
