"""Choosing the members' weights and the profile's share, on attack types that were left out."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from flowjury.learners import jobs
from flowjury.learners.calibration import deal
from flowjury.learners.ensembles.composite import member_probabilities
from flowjury.learners.profile import NormalProfile
from flowjury.selection.columns import Encoded
from flowjury.training.budget import Budget
from flowjury.training.thresholds import HeldOut

PROFILE_SHARES = (0.25, 0.1, 0.5, 0.75)  # of equally good ones, the first is taken
LEAST_NORMAL_ROWS = 200

_FOLDS = 4
_PARTS = 4  # weights are whole numbers of quarters
_NORMAL_ROWS, _TYPE_ROWS, _ATTACK_ROWS = 20_000, 2_000, 20_000  # at most, to bound the time
_LEAST_FLAGGED = 8  # normal rows in a fold; a threshold that flags fewer is noise
_KNOWN_SLACK = 0.005  # of the rows of known attacks


class Weights(NamedTuple):
    members: tuple[float, ...]
    profile_share: float


class _Fold(NamedTuple):
    """Rows that a fold's members did not learn from."""

    scores: np.ndarray  # [member, row]
    distances: np.ndarray
    types: np.ndarray  # 0 for normal
    unseen: np.ndarray  # the row's whole type was left out
    stands_for: np.ndarray  # rows of the table, since large types are sampled


def even_weights(members: int) -> Weights:
    return Weights((1 / members,) * members, PROFILE_SHARES[0])


def can_weigh(types: np.ndarray) -> bool:
    return bool(types.max() >= 2 and np.count_nonzero(types == 0) >= LEAST_NORMAL_ROWS)


def weigh(
    members: list[Any],
    table: Encoded,
    types: np.ndarray,
    profile: NormalProfile,
    budget: Budget,
    seed: int,
) -> Weights:
    """The weights that miss the fewest unseen attacks, of those that cost known ones little.

    types: 0 for a normal row, and from 1 up for each type of attack.
    profile: fitted to the table's normal rows.
    """
    folds = list(_folds(members, table, types, profile, seed))
    candidates = list(_candidates(len(members)))
    unseen, known = np.transpose([_misses(folds, weights, budget) for weights in candidates])
    return candidates[np.where(known <= known.min() + _KNOWN_SLACK, unseen, np.inf).argmin()]


def _candidates(members: int) -> Iterator[Weights]:
    """The evenest first."""
    draws = itertools.combinations_with_replacement(range(members), _PARTS)
    weights = [tuple(draw.count(member) / _PARTS for member in range(members)) for draw in draws]
    return itertools.starmap(Weights, itertools.product(sorted(weights, key=max), PROFILE_SHARES))


def _sample(types: np.ndarray, random: np.random.RandomState) -> np.ndarray:
    most = min(_TYPE_ROWS, _ATTACK_ROWS // types.max())
    drawn = [
        random.permutation(np.flatnonzero(types == kind))[: most if kind else _NORMAL_ROWS]
        for kind in range(types.max() + 1)
    ]
    return np.sort(np.concatenate(drawn))


def _folds(
    members: list[Any], table: Encoded, types: np.ndarray, profile: NormalProfile, seed: int
) -> Iterator[_Fold]:
    random, sizes = np.random.RandomState(seed), np.bincount(types)
    rows, count = _sample(types, random), min(_FOLDS, types.max())
    distances = _distances(profile, table, types, rows)
    table, types = table[rows], types[rows]
    stands_for = (sizes / np.bincount(types))[types]
    fold_of_type = np.r_[-1, deal(types.max(), False, random, count)]
    fold_of_row = np.empty(len(rows), int)
    for kind in range(types.max() + 1):
        own = types == kind
        fold_of_row[own] = deal(own.sum(), profile.ordered, random, count)

    def leave_out(fold: int) -> _Fold:
        unseen = fold_of_type[types] == fold
        held = unseen | (fold_of_row == fold)
        learning, target, test = table[~held], np.sign(types[~held]), table[held]
        fitted = (clone(member).fit(learning, target) for member in members)
        scores = np.array([member_probabilities(each, test, 2)[:, 1] for each in fitted])
        return _Fold(scores, distances[held], types[held], unseen[held], stands_for[held])

    return jobs.each("leaving out attack types", leave_out, range(count))


def _distances(
    profile: NormalProfile, table: Encoded, types: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    distances, attacks = np.empty(len(types)), rows[types[rows] > 0]
    distances[types == 0] = profile.held_out_
    labels = table.columns.labels
    columns = [labels.index(name) for name in profile.columns_.labels]
    distances[attacks] = profile.distances(table[attacks].select(columns))
    return distances[rows]


def _misses(folds: list[_Fold], weights: Weights, budget: Budget) -> tuple[float, float]:
    """The mean over unseen types of the share missed, and the share of known attack rows missed."""
    unseen, known, known_rows = [], 0.0, 0.0
    for fold in folds:
        scores, normal = np.average(fold.scores, axis=0, weights=weights.members), fold.types == 0
        held = HeldOut(scores[normal], fold.distances[normal], weights.profile_share)
        thresholds = held.at(max(budget.share, _LEAST_FLAGGED / normal.sum()))
        missed = (scores <= thresholds.score) & (fold.distances <= thresholds.distance)
        unseen += [missed[fold.types == t].mean() for t in np.unique(fold.types[fold.unseen])]
        seen = ~normal & ~fold.unseen
        known += fold.stands_for[seen & missed].sum()
        known_rows += fold.stands_for[seen].sum()
    return float(np.mean(unseen)), known / max(known_rows, 1)
