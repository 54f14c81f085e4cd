"""Thresholds that spend a false-alarm budget, from normal rows that the jurors did not see."""

import logging
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from flowjury.learners import jobs
from flowjury.learners.calibration import row_folds, threshold_for
from flowjury.learners.ensembles.composite import member_probabilities
from flowjury.scoring.verdicts import attack_scores
from flowjury.selection.columns import Encoded
from flowjury.training.budget import Budget
from flowjury.training.timeline import AlarmTimeline

_ENOUGH_FLAGGED = 100  # held-out rows above the threshold; the rate is then known to about 10%
_LEAST_ALARMS = 2  # that the budget must allow in all the traffic, for a count to mean anything
_STEP = 1.03
_ROUNDING = 1e-9  # a frozen model's scores differ from its library's in the last digits
_RUNGS = 2.0 ** np.arange(-12, 12.5, 0.5)

log = logging.getLogger("flowjury")


class Thresholds(NamedTuple):
    score: float
    distance: float


def held_out_scores(
    estimator: Any,
    table: Encoded,
    target: np.ndarray,
    normal: int,
    *,
    budget: Budget,
    ordered: bool,
    seed: int,
) -> np.ndarray:
    """Each normal row's attack score from a copy that learned from all the attacks, and not it.

    It stops when there are enough to set the threshold by, and leaves the rest NaN.
    """
    rows = np.flatnonzero(target == normal)
    folds, scores = row_folds(len(rows), ordered, seed), np.full(len(rows), np.nan)
    needed, sizes = np.unique(folds, return_counts=True)
    if not ordered:
        needed = needed[(sizes.cumsum() - sizes) * budget.share < _ENOUGH_FLAGGED]

    def score(fold: int) -> np.ndarray:
        held = rows[folds == fold]
        others = np.delete(np.arange(len(target)), held)
        fitted = clone(estimator).fit(table[others], target[others])
        return attack_scores(member_probabilities(fitted, table[held], target.max() + 1), normal)

    for fold, found in zip(needed, jobs.each("thresholds", score, needed), strict=True):
        scores[folds == fold] = found
    return scores


@dataclass(frozen=True)
class HeldOut:
    """The classifiers' scores and the profile's distances for the same normal rows.

    profile_share: the profile's part of the false alarms. At 0, the distances are not used.
    """

    scores: np.ndarray
    distances: np.ndarray
    profile_share: float

    def at(self, rate: float) -> Thresholds:
        """Thresholds at which the two jurors' separate rates add up to `rate`."""
        share = self.profile_share
        score = min(threshold_for(self.scores, rate * (1 - share)) + _ROUNDING, 1.0)
        return Thresholds(score, threshold_for(self.distances, rate * share) if share else np.inf)

    def flags(self, thresholds: Thresholds) -> tuple[np.ndarray, np.ndarray]:
        """The rows that the classifiers flag, and those that the profile does."""
        return self.scores > thresholds.score, self.distances > thresholds.distance

    def rate_within(self, budget: Budget, timeline: AlarmTimeline | None = None) -> float:
        """The highest rate for `at` that keeps to the budget. The jurors often flag the same rows.

        It is sought from below, since very many flagged flows merge into very few alarms.
        """
        rate, rows = 1 / len(self.scores), len(self.scores)
        while rate < 2 * budget.share:
            flags = self.flags(self.at(rate * _STEP))
            if np.logical_or(*flags).sum() > budget.share * rows:
                break
            if timeline and budget.per_day:
                # The alarm that stops the search counts too: new traffic is as likely to have it.
                allowed = max(budget.per_day * timeline.days - 1, 0)
                if timeline.alarms(*flags) > allowed:
                    break
            rate *= _STEP
        return rate

    def ladder(self, rate: float, thresholds: Thresholds) -> np.ndarray:
        """Distances, and the scores that are as rare, given each juror's share of the alarms."""
        share = max(self.profile_share, 1 - self.profile_share)
        rungs = np.array([self.at(r) for r in rate * _RUNGS[::-1] if r * share < 1])[:, ::-1]
        middle = np.array(thresholds[::-1])
        below, above = (rungs < middle).all(axis=1), (rungs > middle).all(axis=1)
        return np.unique(np.vstack([[0, 0], rungs[below], middle, rungs[above]]), axis=0)


def spend(
    held: HeldOut, budget: Budget, timeline: AlarmTimeline | None
) -> tuple[Thresholds, np.ndarray]:
    """The thresholds and the profile's ladder. A note says what they did on the held-out rows."""
    rate = held.rate_within(budget, timeline)
    thresholds = held.at(rate)
    if doubt := _doubt(len(held.scores), budget, timeline):
        log.info(f"{doubt}, so the thresholds are cautious guesses.")
        rate /= 2
        thresholds = held.at(rate)._replace(score=max(held.at(rate).score, 0.5))
    flags = held.flags(thresholds)
    flagged = np.logical_or(*flags).sum() / len(held.scores)
    note = f"The thresholds flag {flagged:.2%} of {len(held.scores):,} held-out normal rows"
    if timeline:
        note += f"; alarms in {_span(timeline.days)}: {timeline.alarms(*flags):,}"
    log.info(f"{note}.")
    return thresholds, held.ladder(rate, thresholds) if held.profile_share else np.empty((0, 2))


def _doubt(rows: int, budget: Budget, timeline: AlarmTimeline | None) -> str | None:
    if timeline and budget.per_day and timeline.days < (needed := _LEAST_ALARMS / budget.per_day):
        lasts = f"The normal traffic lasts {_span(timeline.days)}"
        return f"{lasts} and measuring {budget} false alarms takes {_span(needed)}"
    if budget.per_day is None and rows * budget.share < 1:
        return f"{rows:,} normal rows are too few to measure {budget} false alarms"
    return None


def _span(days: float) -> str:
    for unit, amount in (("days", days), ("hours", days * 24), ("minutes", days * 1440)):
        if amount >= 2:
            return f"{amount:.1f} {unit}"
    return f"{days * 86_400:.0f} seconds"
