"""What the two jurors that use a model file have in common."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import polars as pl

from flowjury.detection.ballot import Value, Values
from flowjury.flows.batch import Flows
from flowjury.flows.frames import feature_frame
from flowjury.scoring.model import Model

GROUPS = (("src",), ("dst",))


def scored_rows(model: Model, flows: Flows) -> np.ndarray:
    """A model that has only seen finished flows would misread one that has just begun."""
    return np.arange(len(flows)) if model.partial_records else np.flatnonzero(flows["closes"])


def frame_of(exemplars: Sequence[Values], features: Sequence[str]) -> pl.DataFrame:
    columns = {name: np.array([values[name] for values in exemplars]) for name in features}
    return feature_frame(Flows({**columns, "clock": np.zeros(len(exemplars))}), features)


def reasons_of(
    model: Model, frame: pl.DataFrame, juror: Literal["classifiers", "profile"]
) -> dict[str, Value]:
    return {reason.feature: reason.value for reason in model.explain(frame, juror)[0]}
