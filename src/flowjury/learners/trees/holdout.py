"""A stratified random share of the training weight, to prune on.

Rows are shuffled by a hash of their content, so the split does not depend on their order, and a row
of weight 3 is divided just as three copies of it would be.
"""

import numpy as np

from flowjury.selection.columns import Encoded
from flowjury.selection.cuts import SLACK


def _scramble(words: np.ndarray) -> np.ndarray:
    """The output function of SplitMix64 (Steele, Lea and Flood, 2014)."""
    words = (words ^ (words >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ (words >> 27)) * np.uint64(0x94D049BB133111EB)
    return words ^ (words >> 31)


def _row_hashes(table: Encoded) -> np.ndarray:
    hashes = np.zeros(len(table), dtype=np.uint64)
    for column in table.values.T:
        one_nan = np.where(np.isnan(column), np.nan, column)
        hashes = _scramble(hashes ^ one_nan.view(np.uint64))
    return hashes


def hold_out(
    table: Encoded, cases: np.ndarray, folds: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """The cases to grow on and the cases held out: the last of every `folds` units of weight."""
    keys = _scramble(table.derived(_row_hashes)[cases["row"]] + np.uint64(seed))
    order = ((cases["label"].astype(np.uint64) << 40) | (keys >> 24)).argsort(kind="stable")
    rounds, rest = np.divmod(cases["weight"][order].cumsum(), folds)
    held = np.empty(len(cases))
    held[order] = np.diff(rounds + np.maximum(rest - (folds - 1), 0), prepend=0)
    held[held < SLACK] = 0
    kept = cases["weight"] - held
    kept[(held > 0) & (kept < SLACK)] = 0
    return _weighted(cases, kept), _weighted(cases, held)


def _weighted(cases: np.ndarray, weights: np.ndarray) -> np.ndarray:
    chosen = cases[weights > 0]
    chosen["weight"] = weights[weights > 0]
    return chosen
