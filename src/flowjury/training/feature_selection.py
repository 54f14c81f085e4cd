"""Running selectors on a labelled table, to see what they keep."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from flowjury.learners import progress
from flowjury.readers.datasets.table import Table
from flowjury.selection.cfs import CFS
from flowjury.selection.columns import Encoded, as_encoded, encode_target
from flowjury.selection.contingency import as_cases
from flowjury.selection.information import as_binned
from flowjury.selection.mdl import discretise
from flowjury.selection.merit import Correlations
from flowjury.selection.threads import Threads
from flowjury.training.build import make_selector
from flowjury.training.examples import examples
from flowjury.training.fit_warnings import plain_complaints
from flowjury.training.spec import SelectorSpec


@dataclass(frozen=True)
class Choice:
    features: list[str]  # in the table's order
    merit: float  # by CFS's measure, whatever the method; for CFS, of the set that its search found
    scores: dict[str, float]  # of the kept features, best first, if the last selector has scores
    candidates: int


def choose(
    table: Table,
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
        with plain_complaints(f"selecting by {step}"), progress.task(str(step)):
            selector = make_selector(step, seed=seed).fit(kept, classes)
        support = selector.get_support(indices=True)
        if not len(support):
            return Choice([], 0.0, {}, features.width)
        kept = kept.select(support)
    names = list(kept.columns.labels)
    scores = selector.scores_[support].tolist() if hasattr(selector, "scores_") else []
    ranked = dict(sorted(zip(names, scores, strict=False), key=lambda item: -item[1]))
    merit = selector.merit_ if isinstance(selector, CFS) else _merit(kept, classes)
    return Choice(names, float(merit), ranked, features.width)


def _merit(table: Encoded, target: np.ndarray) -> float:
    weights, labels = np.ones(len(target)), as_binned(target, int(target.max()) + 1)
    with Threads(-1) as threads:
        columns = discretise(table, as_cases(target, weights), labels.size, "values", threads)
        return Correlations(columns, labels, weights, threads).merit(np.ones(len(columns), bool))
