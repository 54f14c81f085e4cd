"""Scoring a frozen model against a table's labels."""

import functools
import logging
from dataclasses import replace

import numpy as np
import polars as pl

from flowjury.evaluation.metrics import Metrics, measure
from flowjury.readers.table import NORMAL, Table
from flowjury.scoring.model import Model
from flowjury.scoring.profile import ANOMALY
from flowjury.scoring.verdicts import Smoother
from flowjury.training.examples import labelled_rows
from flowjury.training.sequence import ROW_ORDER_LEAKS, NoSequence, in_sequence

log = logging.getLogger("flowjury")


def evaluate_model(model: Model, table: Table, source: str = "the table") -> Metrics:
    """The model's verdicts against the labels, at the level that it was trained for.

    Rows of a class that the model never learned count as wrong, though they may count as detected.
    Against binary labels, an anomaly is an attack.
    """
    model.check(table.family, table.features, source)
    target = model.manifest.target
    table, smooth = _with_filter(_as_detect_scores(table, model), model, source)
    rows = labelled_rows(table, target, source)
    if set(table.hashes) & set(model.manifest.training.hashes):
        log.info("The model was trained on this data, so these figures flatter it.")
    labels = rows[target].cast(pl.String).replace(NORMAL, model.normal_class)
    unknown = labels.filter(~labels.is_in(model.classes))
    if len(unknown) and model.has_classifiers:
        log.info(f"{len(unknown):,} rows are of classes that the model never learned.")
    names = [*model.classes, *unknown.unique().sort()]
    truth = labels.cast(pl.Enum(names)).to_physical().cast(pl.Int64).to_numpy()
    predicted, scores = _verdicts(model, table.frame, table.frame[target].is_not_null(), smooth)
    if target == "binary" and model.profile is not None and "attack" in names:
        predicted[predicted == names.index(ANOMALY)] = names.index("attack")
    return measure(truth, predicted, scores, names, names.index(model.normal_class))


def _with_filter(table: Table, model: Model, source: str) -> tuple[Table, Smoother | None]:
    """The model's Kalman filter, if it has one that can run, and the table in that one's order."""
    if (settings := model.manifest.kalman) is None:
        return table, None
    if settings.row_order:
        log.info(ROW_ORDER_LEAKS)
    try:
        sequence = in_sequence(table, settings.row_order, source)
    except NoSequence as error:
        log.info(f"{error}. These figures are without the filter.")
        return table, None
    smooth = functools.partial(sequence.smooth, settings, model.manifest.threshold)
    return replace(table, frame=sequence.frame), smooth


def _verdicts(
    model: Model, frame: pl.DataFrame, labelled: pl.Series, smooth: Smoother | None
) -> tuple[np.ndarray, np.ndarray]:
    """For the labelled rows. A filter sees the others too, as it does in detection."""
    if smooth is None:
        return model.verdicts(frame.filter(labelled))
    classes, scores = model.verdicts(frame, smooth=smooth)
    return classes[labelled.to_numpy()], scores[labelled.to_numpy()]


def _as_detect_scores(table: Table, model: Model) -> Table:
    """A model that has seen only finished flows is asked only about those."""
    if not table.partial_records:
        return table
    if model.partial_records:
        log.info("A flow counts once for each time it is scored: as it opens, grows and closes.")
        return table
    still_open = pl.col("record").cast(pl.String).is_in(["open", "update"])
    return replace(table, frame=table.frame.remove(still_open))
