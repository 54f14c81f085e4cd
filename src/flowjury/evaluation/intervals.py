"""95% confidence intervals, by a Poisson bootstrap of the test rows.

Rows of one group are drawn together, since a thousand copies of a row are one piece of evidence.
A bootstrap cannot draw an error that never happened, so a share of rows also gets at least Wilson's
interval for its number of groups.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from flowjury.evaluation.metrics import ClassMetrics, Metrics
from flowjury.evaluation.predictions import Answers
from flowjury.evaluation.ranking import BUDGETS, FIGURES, Ranked, ranked_folds
from flowjury.evaluation.rates import class_rates, margins, overall_rates
from flowjury.flows.features.declaration import ratio

Interval = tuple[float, float]

RESAMPLES = 400

_Z = 1.959964  # standard deviations that hold 95%
_EVEN = np.linspace(0, 1, 65)
_TOP = 1 - np.geomspace(1e-5, 0.05, 96)  # the negative rows that the budgets turn on


@dataclass(frozen=True)
class Intervals:
    """By the figure's name. A figure that is the same in every resample has none."""

    overall: dict[str, Interval]
    classes: dict[str, dict[str, Interval]]


def intervals_of(answers: Answers, metrics: Metrics, groups: np.ndarray, seed: int) -> Intervals:
    """`groups` numbers the rows from 0, and gives duplicates one number."""
    random, size = np.random.default_rng(seed), len(answers.names)
    cells, cell_of_row = np.unique(answers.truth * size + answers.predicted, return_inverse=True)
    totals = margins(cells, _resampled(cell_of_row, len(cells), groups, random), size)

    def ranking(positive: np.ndarray, scores: np.ndarray) -> dict[str, np.ndarray]:
        return _ranking_draws(ranked_folds(positive, scores, answers.folds), groups, random)

    rates, classes = class_rates(totals), {}
    for name, found in metrics.classes.items():
        index = answers.names.index(name)
        own, given = answers.truth == index, answers.predicted == index
        draws = {figure: rate[:, index] for figure, rate in rates.items()}
        among = {"recall": own, "false_alarm_rate": ~own, "precision": given}
        draws |= ranking(own, answers.scores_for(index))
        classes[name] = _intervals(found, draws, among | dict.fromkeys(BUDGETS, own), groups)
    attack = answers.attack
    among = {
        "accuracy": np.ones(len(attack), bool),
        "false_alarm_rate": ~attack,
        "precision": answers.predicted != answers.normal,
        **dict.fromkeys(["detection_rate", *BUDGETS], attack),
    }
    draws = overall_rates(totals, answers.normal) | ranking(attack, answers.scores)
    return Intervals(_intervals(metrics, draws, among, groups), classes)


def share_interval(hits: np.ndarray, groups: np.ndarray, seed: int) -> Interval:
    """For the share of `hits` that are true.

    >>> np.round(share_interval(np.ones(1000, bool), np.arange(1000) % 4, seed=0), 2).tolist()
    [0.51, 1.0]
    """
    counts = _resampled(hits.astype(int), 2, groups, np.random.default_rng(seed))
    draws = ratio(counts[:, 1], counts.sum(axis=1))
    return _spanning(_middle(draws), _wilson(float(hits.mean()), groups))


def _intervals(
    found: Metrics | ClassMetrics,
    draws: Mapping[str, np.ndarray],
    among: Mapping[str, np.ndarray],
    groups: np.ndarray,
) -> dict[str, Interval]:
    """`among` has, for each figure that is a share, the rows that it is a share of."""
    intervals = {}
    for figure, drawn in draws.items():
        if (value := getattr(found, figure)) is None:
            continue
        if figure in FIGURES:
            drawn = np.clip(value + drawn, 0, 1)
        low, high = _spanning(_middle(drawn), (value, value))
        if figure in among:
            low, high = _spanning((low, high), _wilson(value, groups[among[figure]]))
        if high - low > 1e-9:
            intervals[figure] = low, high
    return intervals


def _middle(draws: np.ndarray) -> Interval:
    low, high = np.nanquantile(draws, [0.025, 0.975])
    return float(low), float(high)


def _spanning(one: Interval, other: Interval) -> Interval:
    return min(one[0], other[0]), max(one[1], other[1])


def _wilson(share: float, groups: np.ndarray) -> Interval:
    count = int(np.count_nonzero(np.bincount(groups)))
    pull = _Z**2 / count
    centre, reach = share + pull / 2, math.sqrt(pull * (share * (1 - share) + pull / 4))
    return max(0.0, (centre - reach) / (1 + pull)), min(1.0, (centre + reach) / (1 + pull))


def _resampled(
    cell_of_row: np.ndarray, cells: int, groups: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """The rows in each cell, as [resample, cell].

    A sum of Poisson draws is one, so the groups of one size in one cell take a single draw.
    """
    units, sizes = np.unique(groups.astype(np.int64) * cells + cell_of_row, return_counts=True)
    kinds, alike = np.unique(sizes * cells + units % cells, return_counts=True)
    size, cell = np.divmod(kinds, cells)
    counts = np.zeros((cells, RESAMPLES))
    np.add.at(counts, cell, size[:, None] * random.poisson(alike[:, None], (len(alike), RESAMPLES)))
    return counts.T


def _ranking_draws(
    folds: list[Ranked], groups: np.ndarray, random: np.random.Generator
) -> dict[str, np.ndarray]:
    """How far each resample's figures lie from those of the rows as they are.

    Scores are put in a few hundred bins, so that the cost does not grow with the rows.
    """
    sums, weights = np.zeros((len(FIGURES), RESAMPLES)), np.zeros(RESAMPLES)
    for fold in folds:
        cell_of_row, cells = _binned(fold)
        actual = np.bincount(cell_of_row, minlength=cells)[None]
        counts = np.vstack([actual, _resampled(cell_of_row, cells, groups[fold.rows], random)])
        negative, positive = counts[:, 0::2], counts[:, 1::2]
        figures = _binned_figures(negative, positive)
        weight = (positive.sum(axis=1) * negative.any(axis=1))[1:]
        sums += np.nan_to_num(figures[:, 1:] - figures[:, :1]) * weight
        weights += weight
    return {figure: ratio(total, weights) for figure, total in zip(FIGURES, sums, strict=True)}


def _binned(fold: Ranked) -> tuple[np.ndarray, int]:
    """Each row's cell, and the number of cells: two for each bin, from the highest scores down."""
    positives, negatives = fold.scores[fold.positive], fold.scores[~fold.positive]
    sides = (positives, _EVEN), (negatives, np.r_[_EVEN, _TOP])
    edges = np.unique(np.concatenate([np.quantile(s, q, method="lower") for s, q in sides]))
    # A score on an edge has a bin of its own, so that a large tie stays a tie and nothing more.
    place = sum(np.searchsorted(edges, fold.scores, side) for side in ("left", "right"))
    bins, bin_of_row = np.unique(-place, return_inverse=True)
    return 2 * bin_of_row + fold.positive, 2 * len(bins)


def _binned_figures(negative: np.ndarray, positive: np.ndarray) -> np.ndarray:
    """From counts as [resample, bin] to [figure, resample]."""
    false, true = negative.cumsum(axis=1), positive.cumsum(axis=1)
    negatives, positives = false[:, -1], true[:, -1]
    roc = ratio((negative * (true - positive / 2)).sum(axis=1), negatives * positives)
    precision = ratio((positive * ratio(true, true + false, 0.0)).sum(axis=1), positives)
    within = ((false <= budget * negatives[:, None]) for budget in BUDGETS.values())
    recalls = (ratio((positive * allowed).sum(axis=1), positives) for allowed in within)
    return np.array([roc, precision, *recalls])
