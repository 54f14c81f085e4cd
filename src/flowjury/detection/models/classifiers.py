"""The juror that asks a model's classifiers about each flow."""

import functools

import numpy as np

from flowjury.detection.juror import UNMARKED, Explanation, Rule, Values
from flowjury.detection.models.common import (
    GROUPS,
    RANK,
    frame_of,
    reasons_of,
    scored_rows,
    sentence_for,
)
from flowjury.detection.models.thresholds import GAP, WINDOW, Sustained, is_crowded
from flowjury.flows.batch import Flows
from flowjury.flows.export.frames import feature_frame
from flowjury.scoring.kalman import SourceFilter
from flowjury.scoring.model import Model


class Classifiers:
    """Each class of attack has two rules: one groups by source, and one by a crowded target."""

    name = "classifiers"

    def __init__(self, model: Model) -> None:
        self._model, classes = model, model.manifest.classes
        self._attacks = [n for n, name in enumerate(classes) if name != model.normal_class]
        self._sustained = Sustained(model.partial_records)
        kalman = model.manifest.kalman
        by_source = kalman and not kalman.row_order
        self._filter = (
            SourceFilter(kalman, model.manifest.threshold) if kalman and by_source else None
        )
        self.features, self.usual = model.features, model.usual
        self.rules = tuple(_rule(classes[n], key) for n in self._attacks for key in GROUPS)

    def mark(self, flows: Flows, flagged: np.ndarray) -> np.ndarray:
        marks = np.full((len(self.rules), len(flows)), UNMARKED, np.int8)
        scored = scored_rows(self._model, flows)
        if not len(scored):
            return marks
        smooth = None
        if self._filter:
            times = flows["start"][scored] / 1e9
            smooth = functools.partial(self._filter.smooth, flows["src"][scored], times)
        frame = feature_frame(flows, self.features)[scored]
        classes, _ = self._model.verdicts(frame, profile=False, smooth=smooth)
        objects = np.isin(classes, self._attacks)
        rows, attack = scored[objects], np.searchsorted(self._attacks, classes[objects])
        sustained = self._sustained.add(flows, rows)
        marks[2 * attack + is_crowded(flows, rows), rows] = np.where(sustained, 1, 2)
        return marks

    def explain(self, values: Values, trigger: tuple[Rule, int] | None) -> Explanation:
        frame = frame_of([values], self.features)
        votes = self._model.votes(frame)
        scores = {name: float(score[0]) for name, score in votes.items() if name != "profile"}
        return Explanation(scores, reasons_of(self._model, frame, "classifiers"))


def _rule(name: str, key: tuple[str, ...]) -> Rule:
    sentence = sentence_for(name)
    return Rule(
        "classifiers", name, key, WINDOW, key, GAP, RANK, (("medium", sentence), ("low", sentence))
    )
