"""The juror that compares each flow with a profile of normal traffic, and its host's habits."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from flowjury.detection.habits.memory import Memory
from flowjury.detection.juror import MEMBER, UNMARKED, VOTE, Explanation, Rule, Values
from flowjury.detection.models.alarm_budget import RESERVE, AlarmBudget
from flowjury.detection.models.classifiers import ALARM, BELOW_ALARM, as_flows, scored_rows
from flowjury.detection.models.thresholds import (
    ANOMALY_ALARM,
    ANOMALY_GAP,
    anomaly_counter,
    is_crowded,
)
from flowjury.detection.signatures.schema import parse_signatures
from flowjury.flows.batch import Flows
from flowjury.flows.export.frames import feature_frame
from flowjury.flows.features.decaying_counters import combine
from flowjury.scoring.clustering import families
from flowjury.scoring.drift.adaptive_profile import AdaptiveProfile
from flowjury.scoring.drift.settings import Forgetting
from flowjury.scoring.model import Model
from flowjury.scoring.profile import ANOMALY

MAX_FAMILIES = 12

_RANK = 1  # below every other juror
_KEYS = (("src",), ("dst",))  # of the profile's rules. The second is for a crowded target
_BREAKS = Path(__file__).parents[1] / "habits" / "anomalies.toml"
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
            for key in _KEYS
        )
        self.profile = AdaptiveProfile(model.profile, forgetting)
        self._counter = anomaly_counter()
        habits = model.habits
        self._memory = Memory(habits, forgetting) if habits else None
        self._budget = AlarmBudget(habits.alarms_a_day) if habits and habits.alarms_a_day else None
        self._breaks = parse_signatures(_BREAKS.read_text("utf-8"), _BREAKS) if habits else []
        self._counters = {number: each.counters() for number, each in enumerate(self._breaks)}
        for signature in self._breaks:
            (trigger,) = signature.trigger
            rule = replace(
                signature.rule(),
                juror=self.name,
                rank=_RANK + 1,
                triggers=(("medium", trigger.sentence), ("low", trigger.sentence)),
                alone=True,
            )
            self.rules += (rule,)

    def inherit(self, old: "Anomalies") -> None:
        """Go on from what a juror with the same profile has seen."""
        self.profile = old.profile
        if self._memory and old._memory and self._memory.edition == old._memory.edition:
            self._memory = old._memory
        if self._budget and old._budget and self._budget.a_day == old._budget.a_day:
            self._budget = old._budget

    def recall(self, flows: Flows) -> Memory | None:
        """Show its habits a batch, before any juror asks about them."""
        if self._memory:
            self._memory.see(flows)
        return self._memory

    def mark(self, flows: Flows, flagged: np.ndarray) -> np.ndarray:
        marks = np.full((len(self.rules), len(flows)), UNMARKED, np.int8)
        rows = scored_rows(self._model, flows)
        points = self.frozen.embed(feature_frame(flows, self.features)[rows])
        clocks, hosts = flows["clock"][rows], np.where(flows["inbound"], flows["dst"], flows["src"])
        far = self.profile.judge(
            points, clocks, hosts=hosts[rows], flagged=flagged[rows], allowed=flows["allowed"][rows]
        )
        crowded = is_crowded(flows, rows)
        telling = far
        if self._memory:
            # What the Internet sends an open server differs each day, and says nothing of one host.
            known = self._memory.ask("habitual", "contact", ("src", "dst", "dst_port"), flows)
            telling = far & ~crowded & ~(known | flows["exposed"])[rows]
        sustained = self._counter.add(flows, rows, flagged=telling, taken=flagged[rows]) & telling
        mark = np.where(flagged[rows], VOTE, np.where(sustained, ALARM, BELOW_ALARM))
        marks[crowded[far].astype(int), rows[far]] = mark[far]
        for number, signature in enumerate(self._breaks):
            marks[len(_KEYS) + number] = signature.mark(flows, self._counters[number], ~flagged)
        broken = (marks[len(_KEYS) :] > MEMBER).any(axis=0)
        marks[: len(_KEYS), broken] = UNMARKED
        if self._budget:
            self._keep_to(self._budget, flows, marks)
        return marks

    def _keep_to(self, budget: AlarmBudget, flows: Flows, marks: np.ndarray) -> None:
        """Beyond the budget an alarm is low. Only a broken habit may draw on the reserve, so the
        profile's vaguer alarms never crowd one out.
        """
        rows, rules = np.nonzero((marks == ALARM).T & ~flows["allowed"][:, None])
        if len(rows):
            groups = np.array([flows.key(rule.group) for rule in self.rules])[rules, rows]
            reserves = np.where(rules < len(_KEYS), 0, RESERVE)
            refused = ~budget.grant(combine(groups, rules), flows["clock"][rows], reserves)
            marks[rules[refused], rows[refused]] = BELOW_ALARM

    def explain(self, values: Values, trigger: tuple[Rule, int] | None) -> Explanation:
        if trigger and trigger[0].alone:
            return Explanation({}, {})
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
