"""The juror that asks a trained model about each flow."""

import re

import numpy as np

from flowjury.detection.ballot import UNMARKED, Rule
from flowjury.errors import printable
from flowjury.flows.batch import Flows
from flowjury.flows.frames import feature_frame
from flowjury.flows.tally import Tally
from flowjury.scoring.model import Model

_WINDOW, _GAP = 600.0, 3600.0
_CROWD = 10  # sources in a minute from which flagged flows are grouped by their target
# A model errs now and then, so a few flagged flows are low. These many in the window are an alarm.
_SUSTAINED_FLOWS, _SUSTAINED_PACKETS = 5, 200
_SENTENCE = (
    "The model flagged traffic from {{sources}} to {{targets}} as {0}:"
    " {{flows:flow}}, {{packets}} in {{time}}."
)


class Classifiers:
    """Each class of attack has two rules: one groups by source, and one by a crowded target."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._attacks = [n for n, name in enumerate(model.classes) if name != model.normal_class]
        self._flagged = Tally([_WINDOW, _WINDOW], 1 << 16)
        self.rules = tuple(
            _rule(model.classes[number], key)
            for number in self._attacks
            for key in (("src",), ("dst",))
        )

    def mark(self, flows: Flows) -> np.ndarray:
        marks = np.full((len(self.rules), len(flows)), UNMARKED, np.int8)
        # A model that has only seen finished flows would misread one that has just begun.
        rows = np.arange(len(flows))
        scored = rows if self._model.partial_records else rows[flows["closes"]]
        if not len(scored):
            return marks
        classes, _ = self._model.verdicts(feature_frame(flows, self._model.features)[scored])
        flagged = np.isin(classes, self._attacks)
        rows, attack = scored[flagged], np.searchsorted(self._attacks, classes[flagged])
        crowded = flows["target_sources_1m"][rows] >= np.maximum(
            flows["source_targets_1m"][rows], _CROWD
        )
        marks[2 * attack + crowded, rows] = np.where(self._sustained(flows, rows, crowded), 1, 2)
        return marks

    def _sustained(self, flows: Flows, rows: np.ndarray, crowded: np.ndarray) -> np.ndarray:
        keys = np.where(crowded, ~flows["dst"][rows], flows["src"][rows])
        counts = flows["opens" if self._model.partial_records else "closes"][rows]
        weights = np.array([counts, np.nan_to_num(flows["fwd_packets"][rows])], np.float64)
        _, (count, packets) = self._flagged.add(keys, flows["clock"][rows], weights)
        return (count >= _SUSTAINED_FLOWS - 0.5) | (packets >= _SUSTAINED_PACKETS)


def _rule(name: str, key: tuple[str, ...]) -> Rule:
    sentence = _SENTENCE.format(re.sub(r"([{}])", r"\1\1", printable(name)))
    triggers = (("medium", sentence), ("low", sentence))
    return Rule("classifiers", name, key, _WINDOW, key, _GAP, 1, triggers)  # type: ignore[arg-type]
