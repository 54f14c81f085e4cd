"""Sets up a detector from what the user asked for."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from flowjury.detection.allow import read_allow_rules
from flowjury.detection.ballot import Juror
from flowjury.detection.home import Home, parse_networks
from flowjury.detection.signatures import Signatures
from flowjury.errors import InputError
from flowjury.pipeline.detector import Detector
from flowjury.readers.traffic import Traffic

JURORS = ("signatures", "classifiers")


@dataclass(frozen=True)
class Jury:
    """jurors: names out of JURORS. By default, all that have something to go on."""

    jurors: Sequence[str] = ()
    models: Sequence[Path] = ()
    signatures: Sequence[Path] = ()
    home: Sequence[str] = ()
    allow: Path | None = None

    @property
    def files(self) -> list[Path]:
        return [*self.models, *self.signatures, *([self.allow] if self.allow else [])]

    def detector(self, traffic: Traffic, trace: bool = False) -> Detector:
        for name in set(self.jurors) - set(JURORS):
            raise InputError("--jurors", f"no juror is named {name}; there are {', '.join(JURORS)}")
        if "classifiers" in self.jurors and not self.models:
            raise InputError("--jurors", "classifiers need a --model, which `flowjury train` makes")
        known: list[Juror] = [Signatures(self.signatures)]
        known += [_classifiers(path, traffic) for path in self.models]
        kinds = [rule.kind for juror in known for rule in juror.rules]
        allow = read_allow_rules(self.allow, kinds) if self.allow else []
        seated = [juror for juror in known if juror.rules[0].juror in (self.jurors or JURORS)]
        return Detector(seated, Home(parse_networks(self.home)), allow, trace)


def _classifiers(path: Path, traffic: Traffic) -> Juror:
    # These load Polars, which signatures on a capture do without.
    from flowjury.detection.classifiers import Classifiers
    from flowjury.scoring.model_file import load_model

    model = load_model(path)
    model.check("flows", traffic.features, traffic.paths[0])
    return Classifiers(model)
