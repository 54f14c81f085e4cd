"""Fits a model to a store's verdicts, and tries it against the model that it would replace.

Such a model knows few attacks, so it sits beside the starter model and not in its place. What is
compared is the classifiers as `detect` would use them, before and after.
"""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from flowjury.detection.models.classifiers import scored_rows
from flowjury.errors import InputError
from flowjury.flows.batch import Flows
from flowjury.flows.export.frames import TIME, feature_frame
from flowjury.pipeline.jury import starter_path
from flowjury.readers.datasets.table import LEVELS, NORMAL, Dataset
from flowjury.scoring.model import Model
from flowjury.scoring.model_file import load_model
from flowjury.store import benign_sample
from flowjury.store.database import is_writable, open_store, transaction
from flowjury.training.examples import labelled_rows, steady_features
from flowjury.training.verdicts.holdout import Labelled, Sides, remember, split_store
from flowjury.training.verdicts.stored import features_for

LEARNER = "log-trees"

_CAUTIOUS = 0.75  # the score of an attack, without a budget: one false alarm more bars a model


class Score(NamedTuple):
    """Counts of held-out flows that were flagged, and of incidents that had half of theirs."""

    incidents: int
    attacks: int
    dismissed: int
    later: int


@dataclass(frozen=True)
class Comparison:
    """objections: why the new model is not to replace the old one, if it is not."""

    model: Model
    beside_starter: bool
    held: Score  # all that there is to flag
    old: Score
    new: Score
    objections: list[str]


def load_old(path: Path) -> Model | None:
    old = load_model(path) if path.is_file() else None
    if old and not old.has_classifiers:
        raise InputError(path, "is a baseline: write the classifiers to a file of their own")
    return old


def retrain(
    store: Path, tables: Dataset | None, old: Model | None, fit: Callable[[Dataset], Model]
) -> Comparison:
    with open_store(store) as db:
        db.execute("BEGIN")  # a sensor may be writing
        sides = split_store(db, str(store))
    if old:
        old.check("flows", features_for(sides.capture), store)
    beside_starter = old is None or old.manifest.beside_starter
    model = fit(_table(sides, tables, store))
    changes: dict[str, object] = {"beside_starter": beside_starter}
    if not model.manifest.training.false_alarms:
        changes["threshold"] = _CAUTIOUS
    model = Model(model.manifest.model_copy(update=changes), model.graph, model.profile)
    path = starter_path("captures" if sides.capture else "logs")
    starter = [load_model(path)] if beside_starter else []
    before = _score([*starter, old] if old else starter, sides)
    after = _score([*starter, model], sides)
    objections = objections_to(before, after)
    if old and not set(old.manifest.training.hashes) <= set(model.manifest.training.hashes):
        objections.append("would forget tables that the old one learned from; give them too")
    if not objections and is_writable(store):
        with open_store(store) as db, transaction(db):
            remember(db, sides.until)
    held = Score(
        len(sides.attacks), sum(map(len, sides.attacks)), len(sides.dismissed), len(sides.later)
    )
    return Comparison(
        model, beside_starter, held=held, old=before, new=after, objections=objections
    )


def objections_to(old: Score, new: Score) -> list[str]:
    """A gain on one count buys no loss on another."""
    worse = {
        "finds less of the attacks": new.incidents < old.incidents or new.attacks < old.attacks,
        "flags more of the dismissed flows": new.dismissed > old.dismissed,
        "flags more of the later normal traffic": new.later > old.later,
    }
    return [text for text, holds in worse.items() if holds]


def _score(models: Sequence[Model], sides: Sides) -> Score:
    attacks = [_flagged(models, flows) for flows in sides.attacks]
    return Score(
        sum(bool(flagged.mean() >= 0.5) for flagged in attacks),
        sum(int(flagged.sum()) for flagged in attacks),
        int(_flagged(models, sides.dismissed).sum()),
        int(_flagged(models, sides.later).sum()),
    )


def _flagged(models: Sequence[Model], flows: Flows) -> np.ndarray:
    flagged = np.zeros(len(flows), bool)
    for model in models:
        if len(rows := scored_rows(model, flows)):
            classes, _ = model.verdicts(feature_frame(flows, model.features)[rows], profile=False)
            flagged[rows] |= classes != model.classes.index(model.normal_class)
    return flagged


def _table(sides: Sides, tables: Dataset | None, store: Path) -> Dataset:
    """An incident's sample has the last record of each flow, so the model judges finished flows."""
    features = features_for(sides.capture)
    if tables is None:
        # On a few incidents, a model would learn how long the sensor had run when they came.
        features = tuple(steady_features(features, "flows"))
        return Dataset(
            pl.concat(_rows(part, features) for part in sides.learned), features, "flows"
        )
    if tables.family != "flows":
        cause = "its verdicts go only with captures, logs and tables from `flowjury flows`"
        raise InputError(store, f"{cause}, and not with {tables.family} tables")
    features = tuple(name for name in features if name in tables.features)
    rows = _without_held_out(labelled_rows(tables, "binary", "the tables"), sides)
    parts = [rows.select(*features, *LEVELS), *(_rows(part, features) for part in sides.learned)]
    frame = pl.concat(
        (part.cast(dict.fromkeys(LEVELS, pl.String)) for part in parts), how="vertical_relaxed"
    )
    return dataclasses.replace(tables, frame=frame, features=features, partial_records=False)


def _rows(part: Labelled, features: Sequence[str]) -> pl.DataFrame:
    labels = (NORMAL if part.label == NORMAL else "attack", part.label, part.label)
    columns = {level: pl.lit(label) for level, label in zip(LEVELS, labels, strict=True)}
    return feature_frame(part.flows, features).with_columns(**columns)


def _without_held_out(rows: pl.DataFrame, sides: Sides) -> pl.DataFrame:
    """A table may be of the very traffic that the store has seen."""
    held = benign_sample.joined([*sides.attacks, sides.dismissed, sides.later])
    keys = pl.DataFrame({"start": held["start"], "dst_port": held["dst_port"]})
    if not set(keys.columns) <= set(rows.columns):
        return rows
    keys = keys.cast({"start": TIME}).cast({name: rows.schema[name] for name in keys.columns})
    return rows.join(keys, keys.columns, "anti", maintain_order="left")
