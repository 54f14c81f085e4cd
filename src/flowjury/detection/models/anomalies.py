"""The juror that compares each flow with a profile of this network's normal traffic."""

import numpy as np

from flowjury.detection.juror import UNMARKED, VOTE, Explanation, Rule, Values
from flowjury.detection.models.classifiers import ALARM, BELOW_ALARM, as_flows, scored_rows
from flowjury.detection.models.thresholds import (
    ANOMALY_ALARM,
    ANOMALY_GAP,
    anomaly_counter,
    is_crowded,
)
from flowjury.flows.batch import Flows
from flowjury.flows.export.frames import feature_frame
from flowjury.scoring.clustering import families
from flowjury.scoring.drift.adaptive_profile import AdaptiveProfile
from flowjury.scoring.drift.settings import Forgetting
from flowjury.scoring.model import Model
from flowjury.scoring.profile import ANOMALY

MAX_FAMILIES = 12

_RANK = 1  # below every other juror
_SENTENCE = "Traffic from {sources} is unlike this network's usual: {flows:flow} in {time}."


class Anomalies:
    """A flow that an earlier juror flagged gets only a vote, and is never learned as normal."""

    name = "profile"

    def __init__(self, model: Model, forgetting: Forgetting | None) -> None:
        assert model.profile is not None
        self._model, self.frozen = model, model.profile
        self.features = model.profile.features
        self.usual = model.usual
        self.rules = tuple(
            Rule(
                juror=self.name,
                kind=ANOMALY,
                scope=key,
                window=ANOMALY_ALARM.window,
                group=key,
                gap=ANOMALY_GAP,
                rank=_RANK,
                triggers=(("medium", _SENTENCE), ("low", _SENTENCE)),
            )
            for key in (("src",), ("dst",))
        )
        self.profile = AdaptiveProfile(model.profile, forgetting)
        self._counter = anomaly_counter()

    def mark(self, flows: Flows, flagged: np.ndarray) -> np.ndarray:
        marks = np.full((len(self.rules), len(flows)), UNMARKED, np.int8)
        rows = scored_rows(self._model, flows)
        points = self.frozen.embed(feature_frame(flows, self.features)[rows])
        clocks, hosts = flows["clock"][rows], np.where(flows["inbound"], flows["dst"], flows["src"])
        far = self.profile.judge(
            points, clocks, hosts=hosts[rows], flagged=flagged[rows], allowed=flows["allowed"][rows]
        )
        crowded = is_crowded(flows, rows)
        sustained = self._counter.add(flows, rows, flagged=far, taken=flagged[rows])
        mark = np.where(flagged[rows], VOTE, np.where(sustained, ALARM, BELOW_ALARM))
        marks[crowded[far].astype(int), rows[far]] = mark[far]
        return marks

    def explain(self, values: Values, trigger: tuple[Rule, int] | None) -> Explanation:
        frame = feature_frame(as_flows([values], self.features), self.features)
        score = self.frozen.attack_scores(self.frozen.distances(frame))[0]
        (reasons,) = self._model.explain(frame, "profile")
        return Explanation({"profile": float(score)}, {r.feature: r.value for r in reasons})

    def points(self, flows: Flows) -> np.ndarray:
        """Where the flows lie among the profile's prototypes."""
        if not len(flows):
            return self.frozen.prototypes[:0]
        return self.frozen.embed(feature_frame(flows, self.features))

    def families(self, exemplars: list[Values]) -> np.ndarray:
        """The family of each anomaly, by one flow from each."""
        return families(self.points(as_flows(exemplars, self.features)), MAX_FAMILIES)

    def notes(self) -> list[str]:
        profile = self.profile
        if not (profile.learned or profile.adopted or profile.forgotten):
            return []
        changes = f"{profile.learned:,} learned, {profile.adopted:,} adopted from lasting clusters"
        return [f"The profile's prototypes: {changes}, {profile.forgotten:,} forgotten."]
