"""The shape of `recipe.toml`."""

from pathlib import Path
from typing import Literal

import numpy as np

from flowjury.core.config import read_settings
from flowjury.core.strict import Strict
from flowjury.flows.features.catalog import FEATURES
from flowjury.scoring.manifest import Alarm

Span = tuple[float, float]
Wanted = bool | float | str | Span | tuple[str, str]
Variant = Literal["captures", "logs"]
VARIANTS: tuple[Variant, ...] = ("captures", "logs")


class Limit(Strict):
    feature: str
    least: float
    most: float


class ExpertSpec(Strict):
    """takes: what a record must have. A number is the least value; a pair, the least and the most.
    rising, falling: features, or ratios such as `a / b`, that can only raise or lower the score.
    free: features that can do either.
    onset: an attack's records are taught as normal until the expert has taken so many `counted`.
    """

    takes: dict[str, Wanted]
    rising: tuple[str, ...]
    falling: tuple[str, ...] = ()
    free: tuple[str, ...] = ()
    onset: int
    counted: Literal["flows", "packets", "denials", "passwords"] = "flows"
    only: Variant | None = None

    @property
    def limits(self) -> list[Limit]:
        return [_limit(name, wanted) for name, wanted in self.takes.items()]

    def directions(self, variant: Variant) -> dict[str, int]:
        """Each term that the variant can compute, and its monotone constraint."""
        signed = {1: self.rising, -1: self.falling, 0: self.free}
        return {
            term: sign
            for sign, terms in signed.items()
            for term in terms
            if variant == "captures" or all(FEATURES[f].set != "packet" for f in parts_of(term))
        }


class AttackKind(Strict):
    """pace: the range of an attack's `paced` a second. At a `harmless` pace it is normal traffic.
    length: the range of how many of them are played. With `repeats`, more than were recorded.
    stretch: the range of factors on the time within a flow, where flows are paced.
    sources: the most hosts that an attack is spread over.
    plays: the attacks of this kind in a scene.
    """

    name: str
    paced: Literal["flows", "packets"]
    pace: Span
    harmless: Span | None = None
    length: Span
    repeats: bool = False
    stretch: Span = (0.7, 1.5)
    sources: int = 1
    plays: int = 4
    alarm: Alarm
    expert: list[ExpertSpec]

    def experts(self, variant: Variant) -> list[ExpertSpec]:
        return [expert for expert in self.expert if expert.only in (None, variant)]


class StarterRecipe(Strict):
    descriptions: dict[Variant, str]
    threshold: float
    trees: dict[str, int | float]
    members: dict[str, dict[str, bool | int | float]]
    kind: list[AttackKind]


def read_recipe() -> StarterRecipe:
    return read_settings(Path(__file__).with_suffix(".toml"), StarterRecipe)


def parts_of(term: str) -> list[str]:
    return term.split(" / ")


def _limit(name: str, wanted: Wanted) -> Limit:
    if not isinstance(wanted, tuple):
        return _limit(name, (wanted, np.inf if isinstance(wanted, float) else wanted))  # type: ignore[arg-type]
    least, most = (FEATURES[name].categories.index(e) if isinstance(e, str) else e for e in wanted)
    return Limit(feature=name, least=least, most=most)
