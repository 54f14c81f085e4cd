"""The juror that asks a model from `flowjury starter`, which has experts for each kind of attack.

Unlike `classifiers`, it loads no Polars, and scores only the records that some expert takes. A
flagged record is a mere member until the evidence that the model's manifest asks for has built up.
"""

import numpy as np

from flowjury.detection.juror import MEMBER, UNMARKED, Explanation, Rule, Value, Values
from flowjury.detection.kinds import kind_of
from flowjury.detection.models.common import RANK, sentence_for
from flowjury.detection.models.thresholds import GAP, Evidence
from flowjury.detection.signatures.predicate import Predicate
from flowjury.flows.batch import Flows
from flowjury.flows.features.catalog import FEATURES
from flowjury.scoring.graph import INPUT
from flowjury.scoring.manifest import Alarm
from flowjury.scoring.model import Model
from flowjury.scoring.nodes.expert import Expert
from flowjury.scoring.reasons import weightiest_columns

_SERVICE = ("dst", "dst_port")
_FACTORS = 3


class Experts:
    name = "classifiers"

    def __init__(self, model: Model) -> None:
        self._model, self._alarms = model, model.manifest.alarms
        self.features, self.usual = model.features, model.usual
        self._evidence = {kind: Evidence(alarm) for kind, alarm in self._alarms.items()}
        conditions = {kind: kind_of(kind).model_when for kind in self._alarms}
        self._grounds = {kind: Predicate(text) for kind, text in conditions.items() if text}
        self._gates = {
            (node.limited.tobytes(), node.least.tobytes(), node.most.tobytes()): node
            for node, inputs in model.graph.steps
            if isinstance(node, Expert) and inputs[1] == INPUT
        }.values()
        self._places: dict[str, int] = {}
        self.rules: tuple[Rule, ...] = ()
        for kind, alarm in self._alarms.items():
            self._places[kind] = len(self.rules)
            groups = [alarm.group or alarm.scope, *[_SERVICE] * (alarm.outsiders == "together")]
            self.rules += tuple(_rule(kind, alarm, group) for group in groups)

    def mark(self, flows: Flows, flagged: np.ndarray) -> np.ndarray:
        marks = np.full((len(self.rules), len(flows)), UNMARKED, np.int8)
        taken = [gate.takes(lambda n: flows[self.features[n]]) for gate in self._gates]
        if not len(scored := np.flatnonzero(np.any(taken, axis=0))):
            return marks
        matrix = np.array([flows[name][scored] for name in self.features], np.float64).T
        classes, _ = self._model.verdicts(matrix, profile=False)
        for kind, alarm in self._alarms.items():
            rows = scored[classes == self._model.classes.index(kind)]
            if alarm.outsiders == "ignored":
                rows = rows[~flows["exposed"][rows]]
            if len(rows) and kind in self._grounds:
                rows = rows[self._grounds[kind](flows)[rows]]
            if len(rows):
                rules = self._places[kind] + flows["inbound"][rows] * (
                    alarm.outsiders == "together"
                )
                marks[rules, rows] = MEMBER + self._evidence[kind].add(flows, rows)
        return marks

    def explain(self, values: Values, trigger: tuple[Rule, int] | None) -> Explanation:
        row = np.array([[values[name] for name in self.features]])
        scores = {name: float(score[0]) for name, score in self._model.votes(row).items()}
        columns = weightiest_columns(self._model.blame(row)[0])[:_FACTORS]
        names = [self.features[column] for column in columns]
        return Explanation(scores, {name: _value(name, values[name]) for name in names})


def _rule(kind: str, alarm: Alarm, group: tuple[str, ...]) -> Rule:
    scope, window, sentence = alarm.scope, alarm.window, sentence_for(kind)
    gap = max(GAP, window)
    return Rule(
        Experts.name, kind, scope, window, group, gap, RANK, (("medium", sentence),), echo=True
    )


def _value(name: str, number: float) -> Value:
    if np.isnan(number):
        return None
    if categories := FEATURES[name].categories:
        return categories[int(number)]
    return bool(number) if FEATURES[name].unit == "flag" else number
