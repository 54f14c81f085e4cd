"""Fits a `fused` learner's profile, and weighs the jurors on attack types that were left out."""

import itertools
import logging
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from sklearn.base import clone

from flowjury.learners import jobs
from flowjury.learners.calibration import row_folds
from flowjury.learners.ensembles.composite import member_probabilities
from flowjury.learners.profile import NormalProfile
from flowjury.readers.datasets.table import NORMAL
from flowjury.selection.columns import Encoded
from flowjury.training.budget import Budget
from flowjury.training.build import make_learner
from flowjury.training.examples import steady_features
from flowjury.training.spec import Spec
from flowjury.training.thresholds import HeldOut

PROFILE_SHARES = (0.25, 0.1, 0.5, 0.75)  # of equally good ones, the first is taken
LEAST_NORMAL_ROWS = 200

_FOLDS = 4
_PARTS = 4  # weights are whole numbers of quarters
_NORMAL_ROWS, _TYPE_ROWS, _ATTACK_ROWS = 20_000, 2_000, 20_000  # at most, to bound the time
_LEAST_FLAGGED = 8  # normal rows in a fold; a threshold that flags fewer is noise
_KNOWN_SLACK = 0.005  # of the rows of known attacks

log = logging.getLogger("flowjury")


class Fusion(NamedTuple):
    vote: Spec  # of the members that have any weight
    profile: NormalProfile | None = None
    profile_share: float = 0.0


def fuse(
    spec: Spec, table: Encoded, attacks: pl.Series, family: str, budget: Budget, seed: int
) -> Fusion:
    """`attacks` names each row's type of attack, or says that it is normal."""
    types = attacks.set(attacks == NORMAL, None).rank("dense").fill_null(0).cast(int).to_numpy()
    names = table.columns.labels
    columns = [names.index(name) for name in steady_features(names, family)]
    if not columns:
        log.info("No feature suits a profile of normal traffic, so the model has none.")
        return Fusion(spec)
    profile = NormalProfile(budget.share, ordered=family == "flows", random_state=seed)
    profile.fit(table.select(columns)[types == 0])
    if types.max() >= 2 and np.count_nonzero(types == 0) >= LEAST_NORMAL_ROWS:
        members = [make_learner(member, seed=seed) for member in spec.members]
        weights = _best_weights(list(_folds(members, table, types, profile, seed)), budget)
        how = f"Chosen by leaving out each of {types.max()} attack types"
    else:
        weights = Weights((1 / len(spec.members),) * len(spec.members), PROFILE_SHARES[0])
        how = "Too few attack types or rows to choose weights by"
    kept = {member: weight for member, weight in enumerate(weights.members) if weight}
    said = ", ".join(f"{spec.members[member]} {weight:.2g}" for member, weight in kept.items())
    log.info(f"{how}: {said}; the profile gets {weights.profile_share:.0%} of the false alarms.")
    vote = {
        "members": tuple(spec.members[member] for member in kept),
        "options": {"weights": np.round(list(kept.values()), 6).tolist()},
    }
    return Fusion(spec.model_copy(update=vote), profile, weights.profile_share)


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


def _best_weights(folds: list[_Fold], budget: Budget) -> Weights:
    """The weights that miss the fewest unseen attacks, of those that cost known ones little."""
    candidates = list(_candidates(len(folds[0].scores)))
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
    """`types` is 0 for a normal row, and from 1 up for each type of attack."""
    random, sizes = np.random.RandomState(seed), np.bincount(types)
    rows, count = _sample(types, random), min(_FOLDS, types.max())
    distances = _distances(profile, table, types, rows)
    table, types = table[rows], types[rows]
    stands_for = (sizes / np.bincount(types))[types]
    fold_of_type = np.r_[-1, row_folds(types.max(), False, random, count)]
    fold_of_row = np.empty(len(rows), int)
    for kind in range(types.max() + 1):
        own = types == kind
        fold_of_row[own] = row_folds(own.sum(), profile.ordered, random, count)

    def leave_out(fold: int) -> _Fold:
        unseen = fold_of_type[types] == fold
        held = unseen | (fold_of_row == fold)
        learning, target, test = table[~held], np.sign(types[~held]), table[held]
        fitted = (clone(member).fit(learning, target) for member in members)
        scores = np.array([member_probabilities(each, test, 2)[:, 1] for each in fitted])
        return _Fold(
            scores, distances[held], types[held], unseen=unseen[held], stands_for=stands_for[held]
        )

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
