"""A frozen model: frames in, probabilities and verdicts out."""

import collections
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from flowjury.errors import InputError
from flowjury.scoring.graph import INPUT, Graph
from flowjury.scoring.manifest import Feature, Manifest
from flowjury.scoring.nodes import NAMES
from flowjury.scoring.nodes.base import require

_NAMES_SHOWN = 8
_FAMILIES = {
    "flows": "flowjury's own flows (captures and logs)",
    "cic": "CICFlowMeter tables",
    "kdd": "KDD tables",
    "nf": "NetFlow NF tables",
    "unsw": "UNSW-NB15 tables",
    "table": "plain tables",
}


class Model:
    def __init__(self, manifest: Manifest, graph: Graph) -> None:
        require(graph.widths[INPUT] == len(manifest.features), "the features do not fit the nodes")
        require(graph.widths[-1] == len(manifest.classes), "the classes do not fit the nodes")
        self.manifest = manifest
        self.graph = graph
        self.features = tuple(feature.name for feature in manifest.features)
        self.classes = manifest.classes
        self.normal_class = manifest.normal_class
        self.family = manifest.family
        self.partial_records = manifest.partial_records

    def check(self, family: str, available: Iterable[str], source: object) -> None:
        """Refuse input whose columns mean something else, or that lacks some of the features."""
        if family != self.family:
            trained, given = (_FAMILIES.get(f, f"{f} tables") for f in (self.family, family))
            cause = f"the model was trained on {trained}, whose columns do not mean the same"
            raise InputError(source, f"{cause} as those of {given}")
        self._require_features(available, source)

    def probabilities(self, frame: pl.DataFrame, threads: int | None = None) -> np.ndarray:
        """One row for each of the frame's, and one column for each of `classes`.

        Nulls, infinities and categories that training never saw all count as missing.
        """
        self._require_features(frame.columns, "the input")
        numbers = pl.DataFrame([_numbers(frame[f.name], f) for f in self.manifest.features])

        def read(chunk: slice) -> np.ndarray:
            rows = numbers[chunk].cast(pl.Float64).to_numpy(order="c", writable=True)
            rows[np.isinf(rows)] = np.nan
            return rows

        return self.graph.run_chunks(read, frame.height, threads)

    def verdicts(self, frame: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Each row's index in `classes`, and its attack score from 0 to 1.

        The score sets the likeliest attack class against normal: `attack / (attack + normal)`.
        A row above the threshold gets that class. A tie goes to the class that comes first, so at
        0.5 the verdict is the learner's own prediction.
        """
        probabilities = self.probabilities(frame)
        normal, threshold = self.classes.index(self.normal_class), self.manifest.threshold
        benign = probabilities[:, normal].copy()
        probabilities[:, normal] = -np.inf
        attacks, likeliest = probabilities.argmax(axis=1), probabilities.max(axis=1)
        with np.errstate(all="ignore"):
            # Values so large that they overflow a model are not normal traffic.
            scores = np.nan_to_num(likeliest / (likeliest + benign), nan=1.0).clip(0, 1)
            # Not from the scores, whose division can round a narrow win to a tie.
            lead = benign * threshold - likeliest * (1 - threshold)
        return np.where(np.where(attacks < normal, lead > 0, lead >= 0), normal, attacks), scores

    def describe(self) -> dict[str, Any]:
        """The manifest as plain values, with the number of nodes of each kind."""
        kinds = collections.Counter(NAMES[type(step.node)] for step in self.graph.steps)
        return {
            "format": "flowjury model",
            **self.manifest.model_dump(mode="json", exclude={"training"}),
            **self.manifest.training.model_dump(mode="json"),
            "features": list(self.features),
            "rows": sum(self.manifest.training.rows.values()),
            "labels": dict(self.manifest.training.rows),
            "nodes": dict(kinds),
        }

    def _require_features(self, available: Iterable[str], source: object) -> None:
        present = set(available)
        if missing := [name for name in self.features if name not in present]:
            more = len(missing) - _NAMES_SHOWN
            names = ", ".join(missing[:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")
            raise InputError(source, f"lacks features that the model needs: {names}")


def _numbers(column: pl.Series, feature: Feature) -> pl.Series:
    if feature.categories is not None:
        return _codes(column, feature.categories)
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return column
    # An ARFF file declares a flag as the categories "0" and "1".
    numbers = column.cast(pl.String).cast(pl.Float64, strict=False)
    if numbers.null_count() > column.null_count():
        raise InputError(f"column {feature.name}", "holds text, but the model learned on numbers")
    return numbers


def _codes(column: pl.Series, categories: tuple[str, ...]) -> pl.Series:
    known = pl.Enum(categories)
    if isinstance(column.dtype, pl.Enum) and len(column.dtype.categories):
        codes = column.dtype.categories.cast(known, strict=False).to_physical()
        return codes.gather(column.to_physical()).alias(column.name)
    text = column.cast(pl.String)
    if column.dtype.is_float():
        text = text.zip_with(text.is_in(categories), text.str.strip_suffix(".0"))
    return text.cast(known, strict=False).to_physical()
