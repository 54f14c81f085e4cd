"""What the jurors that use a model file have in common."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

import numpy as np

from flowjury.detection.juror import Value, Values
from flowjury.errors import printable
from flowjury.flows.batch import Flows
from flowjury.scoring.model import Model

if TYPE_CHECKING:
    import polars as pl

GROUPS = (("src",), ("dst",))
RANK = 2  # of classifiers: below every signature, above the profile

_SENTENCE = (
    "The model flagged traffic from {{sources}} to {{targets}} as {0}:"
    " {{flows:flow}}, {{packets}} in {{time}}."
)


def sentence_for(kind: str) -> str:
    return _SENTENCE.format(re.sub(r"([{}])", r"\1\1", printable(kind)))


def scored_rows(model: Model, flows: Flows) -> np.ndarray:
    """A model that has only seen finished flows would misread one that has just begun."""
    return np.arange(len(flows)) if model.partial_records else np.flatnonzero(flows["closes"])


def frame_of(exemplars: Sequence[Values], features: Sequence[str]) -> "pl.DataFrame":
    from flowjury.flows.export.frames import feature_frame  # experts need no Polars

    columns = {name: np.array([values[name] for values in exemplars]) for name in features}
    return feature_frame(Flows({**columns, "clock": np.zeros(len(exemplars))}), features)


def reasons_of(
    model: Model, frame: "pl.DataFrame", juror: Literal["classifiers", "profile"]
) -> dict[str, Value]:
    return {reason.feature: reason.value for reason in model.explain(frame, juror)[0]}
