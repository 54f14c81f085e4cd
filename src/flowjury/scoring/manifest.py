"""What a model's inputs and outputs mean, and where it came from."""

from typing import Literal, Self

from pydantic import Field, FiniteFloat, StrictBool, model_validator

from flowjury.core.strict import Strict
from flowjury.flows.features.catalog import FEATURE_VERSION
from flowjury.scoring.nodes.base import require

MAX_CLASSES = 1000

Target = Literal["binary", "category", "attack"]


class ModelFeature(Strict):
    name: str
    categories: tuple[str, ...] | None = None  # of a nominal feature, in the order of their codes


class Training(Strict):
    """For the record. Scoring does not depend on it."""

    learner: str = ""
    seed: int | None = None
    false_alarms: str | None = None  # the budget that set the thresholds
    rows: dict[str, int] = Field(default_factory=dict)  # by class
    hashes: tuple[str, ...] = ()  # SHA-256 of each input
    versions: dict[str, str] = Field(default_factory=dict)  # of flowjury and the libraries


class Kalman(Strict):
    """A filter over each source's attack scores."""

    noise: float = Field(gt=0, le=1e6)  # R, the variance of one score
    weight: float = Field(gt=0, le=1)  # of the filtered score in its vote with the row's own
    row_order: bool = False  # it follows a table's rows, whatever their source and time


Key = tuple[Literal["src", "dst", "peer", "protocol", "dst_port", "domain"], ...]


class Alarm(Strict):
    """So many flagged flows or packets with the same `scope`, within `window` seconds."""

    scope: Key = Field(min_length=1, max_length=6)
    group: Key = Field(default=(), max_length=6)  # what an incident shares, if not the scope
    window: float = Field(ge=0.001, le=2 * 86400)
    flows: int = Field(ge=1, le=2**53)
    packets: int | None = Field(default=None, ge=1, le=2**53)
    # Outsiders may be ignored at exposed targets, or be one incident for each service.
    outsiders: Literal["alike", "ignored", "together"] = "alike"


class Manifest(Strict):
    description: str = ""  # what it learned from and what it misses, in plain words
    family: str  # whose meanings the features have
    feature_version: int | None = None  # of those meanings, for flowjury's own flows
    partial_records: bool = False  # it was trained on records of flows that were still open
    features: tuple[ModelFeature, ...] = Field(min_length=1)
    target: Target = "binary"
    classes: tuple[str, ...] = Field(min_length=1, max_length=MAX_CLASSES)  # a baseline has one
    normal_class: str = "normal"
    threshold: float = Field(default=0.5, ge=0, le=1)  # an attack score above this is an attack
    # The matrix that holds each named member's probabilities.
    members: dict[str, int] = Field(default_factory=dict)
    # In normal training rows.
    usual: dict[str, StrictBool | FiniteFloat | str | None] = Field(default_factory=dict)
    kalman: Kalman | None = None
    # For each class of attack, in a model made of experts.
    alarms: dict[str, Alarm] = Field(default_factory=dict)
    beside_starter: bool = False  # its classifiers add to the starter model, and do not replace it
    training: Training = Field(default_factory=Training)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        require(self.normal_class in self.classes, "the normal class is not among the classes")
        attacks = set(self.classes) - {self.normal_class}
        require(not self.alarms or set(self.alarms) == attacks, "the alarms do not fit the classes")
        require(_distinct(self.classes), "a class is named twice")
        require(_distinct(tuple(f.name for f in self.features)), "a feature is named twice")
        for feature in self.features:
            require(_distinct(feature.categories or ()), "a category is named twice")
            usual = self.usual.get(feature.name)
            fits = usual in feature.categories if feature.categories else not isinstance(usual, str)
            require(usual is None or fits, f"{feature.name} cannot have its usual value")
        return self


def _distinct(names: tuple[str, ...]) -> bool:
    return len(set(names)) == len(names)


def feature_version(family: str) -> int | None:
    """The current version of a family's meanings. Published tables never change."""
    return FEATURE_VERSION if family == "flows" else None
