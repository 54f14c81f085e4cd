"""Choosing a model's Kalman filter on validation rows, and whether to have one at all."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from flowjury.errors import InputError
from flowjury.readers.datasets.table import NORMAL, Dataset
from flowjury.scoring.manifest import Kalman
from flowjury.scoring.model import Model
from flowjury.training.examples import labelled_rows
from flowjury.training.kalman.sequence import ROW_ORDER_LEAKS, NoSequence, Sequence, in_sequence

NOISES = (2, 5, 10, 15, 20)

_STRETCHES, _EVERY = 20, 4  # of rows in sequence; every fourth stretch validates

log = logging.getLogger("flowjury")


@dataclass(frozen=True)
class FilterScores:
    """Accuracies on validation rows, attack against normal."""

    model: float
    filters: dict[Kalman, float]  # each noise, with the filter alone
    vote: Kalman  # of the model and the best filter
    voted: float

    @property
    def best_filter(self) -> Kalman:
        return max(self.filters, key=self.filters.__getitem__)

    @property
    def winner(self) -> Kalman | None:
        """The vote if it beats both voters, else the filter if it beats the model."""
        filtered = self.filters[self.best_filter]
        if self.voted > max(self.model, filtered):
            return self.vote
        return self.best_filter if filtered > self.model else None

    def __str__(self) -> str:
        kept = {None: "no filter", self.best_filter: "the filter", self.vote: "the vote"}
        return (
            f"Validation accuracy: model {self.model:.2%}, Kalman filter "
            f"{self.filters[self.best_filter]:.2%} at R = {self.vote.noise:g}, "
            f"their vote {self.voted:.2%}. Kept {kept[self.winner]}."
        )


def train_filtered(
    table: Dataset,
    fit: Callable[[Dataset], Model],
    *,
    row_order: bool = False,
    source: str = "table",
) -> Model:
    """Fit a model to the whole table, and give it the filter that validation chose, if any."""
    found = validate(table, fit, row_order=row_order, source=source)
    log.info(found)
    return with_filter(fit(table), found.winner)


def with_filter(model: Model, settings: Kalman | None) -> Model:
    manifest = model.manifest.model_copy(update={"kalman": settings})
    return Model(manifest, model.graph, model.profile)


def validate(
    table: Dataset,
    fit: Callable[[Dataset], Model],
    *,
    row_order: bool = False,
    source: str = "table",
) -> FilterScores:
    """Hold out stretches of the traffic, fit to the rest, and try the filters on the stretches."""
    sequence = _sequence(table, row_order, source)
    rows = np.arange(sequence.frame.height)
    labelled = sequence.frame["binary"].is_not_null().to_numpy()
    stretch = (labelled.cumsum() - labelled) * _STRETCHES // labelled.sum()
    held = stretch % _EVERY == _EVERY - 1
    learning, validation = sequence[rows[~held & labelled]], sequence[rows[held]]
    if any(part.frame["binary"].drop_nulls().n_unique() < 2 for part in (learning, validation)):
        cause = "choosing a Kalman filter needs normal rows and attacks both in the rows it holds"
        raise InputError(source, f"{cause} out (every fourth twentieth) and in the others")
    log.info("Fitting first without a quarter of the rows, to try the Kalman filter on them.")
    return score_filters(fit(replace(table, frame=learning.frame)), validation, row_order)


def score_filters(model: Model, validation: Sequence, row_order: bool = False) -> FilterScores:
    """The model, each filter and the vote, on rows that the model has not seen.

    Unlabelled rows pass through the filter, as they do in detection.
    """
    classes, scores = model.verdicts(validation.frame, profile=False)
    attack, threshold = validation.frame["binary"] != NORMAL, model.manifest.threshold
    labelled, truth = attack.is_not_null().to_numpy(), attack.drop_nulls().to_numpy()

    def accuracy(flagged: np.ndarray) -> float:
        return float((flagged[labelled] == truth).mean())

    def filtered(settings: Kalman) -> float:
        return accuracy(validation.smooth(settings, threshold, scores) > threshold)

    alone = accuracy(classes != model.classes.index(model.normal_class))
    candidates = [Kalman(noise=noise, weight=1, row_order=row_order) for noise in NOISES]
    filters = {settings: filtered(settings) for settings in candidates}
    best = max(filters, key=filters.__getitem__)
    weight = filters[best] / (filters[best] + alone) if alone else 1.0
    vote = best.model_copy(update={"weight": weight})
    return FilterScores(alone, filters, vote, filtered(vote))


def _sequence(table: Dataset, row_order: bool, source: str) -> Sequence:
    if table.frame["binary"].is_null().all():
        labelled_rows(table, "binary", source)  # raises the usual error
    if row_order and table.family == "flows":
        raise InputError(source, "has sources and times: give --kalman, not --kalman-row-order")
    if row_order:
        log.info(ROW_ORDER_LEAKS)
    try:
        return in_sequence(table, row_order, source)
    except NoSequence as error:
        advice = "--kalman-row-order follows the rows instead, which can leak labels"
        raise InputError(source, f"{error.cause}; {advice}") from error
