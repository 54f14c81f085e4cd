"""Sets up a detector from what the user asked for."""

import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from flowjury.detection.allow.rules import read_allow_rules
from flowjury.detection.home_net import Home, parse_networks
from flowjury.detection.juror import Juror
from flowjury.detection.kinds import KINDS
from flowjury.detection.signatures.schema import Signatures
from flowjury.errors import InputError
from flowjury.pipeline.detector import Detector
from flowjury.scoring.drift.settings import ADOPT_HOURS, FORGET_DAYS, Forgetting
from flowjury.store import rules

if TYPE_CHECKING:
    from flowjury.scoring.model import Model

JURORS = ("signatures", "classifiers", "profile")

STARTER = Path("starter")  # among the models, it stands for the one that comes with flowjury


def starter_path(variant: str) -> Path:
    return Path(__file__).parents[1] / "starter" / f"starter-{variant}.model"


class TrafficInfo(Protocol):
    """What a jury needs to know of files or of a sensor's source."""

    @property
    def paths(self) -> Sequence[Path]: ...
    @property
    def features(self) -> Sequence[str]: ...
    @property
    def is_capture(self) -> bool: ...


@dataclass(frozen=True)
class Jury:
    """jurors: names out of JURORS. By default, all that have something to go on.
    models: the starter model joins them unless one has classifiers that replace it.
    forget_days: the half-life of what the profile knows. With 0 it never changes.
    adopt_hours: how long a new cluster must last, across many hosts, to join the profile.
    baseline: a sensor's own, which it may not have learned yet. One among the models wins.
    """

    jurors: Sequence[str] = ()
    models: Sequence[Path] = ()
    signatures: Sequence[Path] = ()
    home: Sequence[str] = ()
    allow: Path | None = None
    forget_days: float = FORGET_DAYS
    adopt_hours: float = ADOPT_HOURS
    baseline: Path | None = None

    @property
    def files(self) -> list[Path]:
        models = (path for path in self.models if path != STARTER)
        return [*models, *self.signatures, *filter(None, [self.allow, self.baseline])]

    def detector(
        self, traffic: TrafficInfo, trace: bool = False, db: sqlite3.Connection | None = None
    ) -> Detector:
        """With a store, its signatures and allow rules count too."""
        models = self._models(traffic)
        known: list[Juror] = [Signatures(self.signatures, rules.signatures(db) if db else ())]
        known += self._model_jurors(list(models.values())) if models else []
        to_come = {"profile"} if self.baseline and len(set(self.jurors)) > 1 else set()
        for name in sorted(set(self.jurors) - {juror.name for juror in known} - to_come):
            if name == "profile":
                raise InputError("--jurors", "profile: give a --model from `flowjury baseline`")
            raise InputError("--jurors", f"no juror is named {name}; there are {', '.join(JURORS)}")
        kinds = [*KINDS, *(rule.kind for juror in known for rule in juror.rules)]
        allow = read_allow_rules(self.allow, kinds) if self.allow else []
        chosen = [juror for juror in known if juror.name in (self.jurors or JURORS)]
        allow = [*allow, *(rules.allow_rules(db) if db else ())]
        detector = Detector(chosen, Home(parse_networks(self.home)), allow, trace)
        detector.cards = {path.name: model.manifest for path, model in models.items()}
        return detector

    def _models(self, traffic: TrafficInfo) -> dict[Path, "Model"]:
        from flowjury.scoring.model_file import load_model

        models = {path: load_model(path) for path in self.models if path != STARTER}
        own = (m for m in models.values() if m.has_classifiers and not m.manifest.beside_starter)
        replaced = STARTER not in self.models and any(own)
        if not replaced and "classifiers" in (self.jurors or JURORS):
            path = starter_path("captures" if traffic.is_capture else "logs")
            models = {path: load_model(path), **models}
        if self.baseline and self.baseline.exists() and not any(m.profile for m in models.values()):
            models[self.baseline] = load_model(self.baseline)
        for model in models.values():
            model.check("flows", traffic.features, next(iter(traffic.paths), "the interface"))
        return models

    def _model_jurors(self, models: Sequence["Model"]) -> Iterator[Juror]:
        """Every model's classifiers, and one profile: the last baseline's if there is one."""
        from flowjury.detection.models.classifiers import Classifiers

        experts_first = sorted(models, key=lambda model: not model.manifest.alarms)
        yield from (Classifiers(model) for model in experts_first if model.has_classifiers)
        profiled = sorted((m for m in models if m.profile), key=lambda m: not m.has_classifiers)
        if profiled:
            from flowjury.detection.models.anomalies import Anomalies  # it loads Polars

            forgetting = Forgetting(self.forget_days * 86400, self.adopt_hours * 3600)
            yield Anomalies(profiled[-1], forgetting if self.forget_days else None)
