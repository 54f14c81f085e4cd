"""Running selectors on a labelled table, to see what they keep."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from flowjury.learners import progress
from flowjury.readers.datasets.table import Dataset
from flowjury.selection.cfs import CFS
from flowjury.selection.columns import as_encoded, encode_target
from flowjury.selection.merit import Correlations
from flowjury.training.build import make_selector
from flowjury.training.examples import examples
from flowjury.training.fit_warnings import plain_errors
from flowjury.training.spec import SelectorSpec


@dataclass(frozen=True)
class Choice:
    features: list[str]  # in the table's order
    merit: float  # by CFS's measure, whatever the method; for CFS, of the set that its search found
    scores: dict[str, float]  # of the kept features, best first, if the last selector has scores
    candidates: int


def choose(
    table: Dataset,
    steps: Sequence[SelectorSpec],
    *,
    target: str = "binary",
    seed: int = 0,
    source: str = "the table",
) -> Choice:
    """Apply each selector to what the one before it kept."""
    features, labels = examples(table, target, source)
    kept, classes = as_encoded(features), encode_target(labels)[1]
    for step in steps:
        with plain_errors(f"selecting by {step}"), progress.task(str(step)):
            selector = make_selector(step, seed=seed).fit(kept, classes)
        support = selector.get_support(indices=True)
        if not len(support):
            return Choice([], 0.0, {}, features.width)
        kept = kept.select(support)
    names = list(kept.columns.labels)
    scores = selector.scores_[support].tolist() if hasattr(selector, "scores_") else []
    ranked = dict(sorted(zip(names, scores, strict=False), key=lambda item: -item[1]))
    if isinstance(selector, CFS):
        merit = selector.merit_
    else:
        correlations = Correlations(kept, classes, np.ones(len(classes)), n_jobs=-1)
        merit = correlations.merit(np.ones(len(names), bool))
    return Choice(names, float(merit), ranked, features.width)
