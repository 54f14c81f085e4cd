"""Fits every judge without one publisher, and scores it on that publisher's files."""

import collections
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.metrics import average_precision_score

from benchmarks.judges.evidence import File
from benchmarks.judges.members import MEMBERS, Members, free_classifier, terms_of
from flowjury.detection.cases.score import ACCUSES, SUPPORTS
from flowjury.detection.signs.schema import Sign
from flowjury.scoring.kalman import SourceFilter
from flowjury.scoring.manifest import Kalman

CANDIDATES = ("vote", "vote and Kalman filter")
FITTED = (*CANDIDATES, *MEMBERS, "free classifier")
LAB = "lab"  # the group and publisher of the stand-ins, which teach and are never scored
HARMLESS = ("ordinary", "benign")
INNER_FOLDS = 3
NAMED = 5  # a hostile party must be among so many of a case's targets
TEACHING = 3  # of an infected host's hostile leads, the strongest: a dead server shows little
FILTER = Kalman(noise=1, weight=0.5)


class Study(NamedTuple):
    """A file, with its leads as rows for learners. taught: the leads that are examples."""

    file: File
    terms: np.ndarray
    raw: np.ndarray
    taught: np.ndarray

    @property
    def fixed(self) -> np.ndarray:
        return self.terms[:, 0]


def study_of(file: File, signs: Sequence[Sign]) -> Study:
    facts, terms, raw = file.facts, terms_of(file.evidence, signs), np.column_stack(file.evidence)
    hostile = _among_worst(facts["host"], terms[:, 0], facts["hostile"], TEACHING)
    # An infected host's other leads may be of either sort. A thousand leads alike teach as one.
    known = np.flatnonzero(hostile | ~facts["actor"])
    distinct = np.unique(np.column_stack([raw, hostile])[known], axis=0, return_index=True)[1]
    return Study(file, terms, raw, known[distinct])


def _among_worst(hosts: np.ndarray, scores: np.ndarray, among: np.ndarray, most: int) -> np.ndarray:
    """Whether each lead is one of the `most` of its host, `among` some, that score highest."""
    order = np.flatnonzero(among)[np.lexsort([-scores[among], hosts[among]])]
    chosen = np.zeros(len(hosts), bool)
    chosen[order] = np.arange(len(order)) - np.searchsorted(hosts[order], hosts[order]) < most
    return chosen


def limits(study: Study, scores: np.ndarray) -> tuple[float, float]:
    """The thresholds up to which the file has a false alarm, and its infection has a case."""
    file, facts = study.file, study.file.facts
    false = scores[~facts["actor"]].max(initial=-np.inf)
    if file.group in HARMLESS:
        return np.inf if file.fault_unjudged else false, -np.inf
    if file.fault_unjudged.startswith("accuses"):
        return np.inf, -np.inf
    named = _among_worst(facts["host"], scores, facts["party"] != 0, NAMED) | (facts["party"] == 0)
    found = -np.inf if file.fault_unjudged else np.inf
    for lead in np.flatnonzero(named & facts["hostile"]):
        case = (
            np.inf if facts["opened"][lead] else scores[facts["host"] == facts["host"][lead]].max()
        )
        supports = study.fixed[lead] - study.terms[lead, 1] >= SUPPORTS  # any case names it
        found = max(found, case if supports else scores[lead])
    return false, found


def is_right(study: Study, scores: np.ndarray, threshold: float) -> bool:
    false, found = limits(study, scores)
    return false < threshold and (study.file.group in HARMLESS or threshold <= found)


def threshold_for(studies: Sequence[Study], scores: Sequence[np.ndarray]) -> float:
    """It gives these files no more false alarms than the fixed weights do.

    It lies halfway between the first score that must not accuse and the next higher one.
    """
    harmless = np.array([study.file.group in HARMLESS for study in studies])
    allowed = sum(not is_right(s, s.fixed, ACCUSES) for s in studies if s.file.group in HARMLESS)
    every = np.array([limits(*pair) for pair in zip(studies, scores, strict=True)])
    floor = np.sort(np.r_[0, every[harmless, 0].clip(0)])[-1 - allowed]
    return max((floor + every[every > floor].min(initial=1)) / 2, np.nextafter(floor, 2))


def _examples(studies: Sequence[Study], columns: Sequence[np.ndarray]) -> np.ndarray:
    return np.concatenate([c[study.taught] for study, c in zip(studies, columns, strict=True)])


def _labels(studies: Sequence[Study]) -> np.ndarray:
    return _examples(studies, [study.file.facts["hostile"] for study in studies]).astype(int)


def _probabilities(training: Sequence[Study], test: Sequence[Study]) -> list[np.ndarray]:
    """For each test file, [learner, lead]: the members, and last the free classifier."""
    guilty = _labels(training)
    members = Members(_examples(training, [s.terms for s in training]), guilty)
    free = free_classifier().fit(_examples(training, [s.raw for s in training]), guilty)
    terms, raw = np.vstack([s.terms for s in test]), np.vstack([s.raw for s in test])
    said = np.empty((len(MEMBERS) + 1, 0))
    if len(raw):
        said = np.vstack([members(terms), free.booster_.predict(raw)])
    return np.split(said, np.cumsum([len(s.raw) for s in test])[:-1], axis=1)


def _scores(study: Study, probabilities: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """[judge, lead], in the order of FITTED."""
    vote, facts = weights @ probabilities[: len(MEMBERS)], study.file.facts
    order, filtered = np.argsort(facts["time"], kind="stable"), np.empty(len(vote))
    hosts = SourceFilter(FILTER, capacity=1 << 12)
    filtered[order] = hosts.smooth(facts["host"][order], facts["time"][order], vote[order])
    return np.vstack([vote, filtered, probabilities])


def inner_folds(studies: Sequence[Study]) -> np.ndarray:
    """Each file's fold. Publishers are dealt out whole, those with most infections first."""
    infections = collections.Counter(
        s.file.publisher for s in studies if s.file.group == "infection"
    )
    publishers = sorted({s.file.publisher for s in studies}, key=lambda p: (-infections[p], p))
    return np.array([publishers.index(s.file.publisher) % INNER_FOLDS for s in studies])


class Verdict(NamedTuple):
    """Of one file. scores: [judge, lead]. thresholds: one for each judge."""

    scores: np.ndarray
    thresholds: list[float]


def leave_out(publisher: str, studies: Sequence[Study]) -> list[Verdict]:
    """For each of its files. The vote's weights and the thresholds come from inner folds."""
    lab = [study for study in studies if study.file.group == LAB]
    others = [study for study in studies if study.file.publisher not in (publisher, LAB)]
    folds, checked, said = inner_folds(others), [], []
    for fold in range(INNER_FOLDS):
        held = [others[at] for at in np.flatnonzero(folds == fold)]
        checked += held
        said += _probabilities([*lab, *(others[at] for at in np.flatnonzero(folds != fold))], held)
    guilty, by_member = _labels(checked), _examples(checked, [each.T for each in said]).T
    weights = np.array([average_precision_score(guilty, p) for p in by_member[: len(MEMBERS)]])
    weights /= weights.sum()
    scores = [_scores(*pair, weights) for pair in zip(checked, said, strict=True)]
    thresholds = [threshold_for(checked, judge) for judge in zip(*scores, strict=True)]
    own = [study for study in studies if study.file.publisher == publisher]
    pairs = zip(own, _probabilities([*lab, *others], own), strict=True)
    return [Verdict(_scores(*pair, weights), thresholds) for pair in pairs]
