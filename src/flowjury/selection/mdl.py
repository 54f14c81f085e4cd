"""Discretisation by minimum description length (Fayyad and Irani, 1993)."""

from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin

from flowjury.kernel import kernel
from flowjury.selection.columns import Encoded, encode, encode_training, in_threads, require_choice
from flowjury.selection.contingency import Workspace, as_cases, tally, weigh_classes, workspace
from flowjury.selection.cuts import NOISE, best_cut, bits, midpoint
from flowjury.selection.ranks import rank_column

CHARGES = ("rows", "values")


class Binned(NamedTuple):
    """One column, discretised. A nominal column's bins are its codes."""

    bins: np.ndarray  # of each row; `size` where the value is missing
    size: int
    cuts: np.ndarray


@kernel
def _describe(cells: np.ndarray, totals: np.ndarray) -> tuple[float, int, float]:
    """The weight of some cells, how many classes they hold, and their entropy."""
    weight, classes = weigh_classes(cells, totals), 0
    for total in totals:
        classes += total > 0
    return weight, classes, bits(totals) / weight


@kernel
def _accepted_cut(cells: np.ndarray, values: np.ndarray, by_rows: bool, work: Workspace) -> int:
    """The first cell above the best cut, or 0 if the cut costs more bits than it saves."""
    weight, classes, entropy = _describe(cells, work.totals)
    cut = best_cut(cells, values, 0.0, 0.0, NOISE * weight, work)
    if not cut.at:
        return 0
    # log2(3^k - 2), in a form that cannot overflow
    cost = classes * np.log2(3.0) + np.log2(1 - 2 * 3.0**-classes) - classes * entropy
    for side in (cells[: cut.at], cells[cut.at :]):
        _, classes, entropy = _describe(side, work.totals)
        cost += classes * entropy
    cost += np.log2(max(weight - 1, 1.0) if by_rows else cut.candidates)
    return cut.at if cut.gain > cost else 0


def _cuts(cells: np.ndarray, values: np.ndarray, by_rows: bool, work: Workspace) -> np.ndarray:
    cuts, pending = [], [cells] if len(cells) else []
    while pending:
        span = pending.pop()
        if at := _accepted_cut(span, values, by_rows, work):
            cuts.append(midpoint(*values[span["rank"][at - 1 : at + 1]]))
            pending += [span[:at], span[at:]]
    return np.sort(cuts)


def discretise(
    table: Encoded,
    target: np.ndarray,
    weights: np.ndarray,
    n_jobs: int | None,
    charge: str = "values",
) -> list[Binned]:
    """Every column, a few at a time, so that only the narrow bins are ever held for all."""
    cases, classes = as_cases(target, weights), int(target.max()) + 1

    def bin_column(column: int) -> Binned:
        ranks = np.empty(len(table), dtype=np.uint32)
        values = rank_column(table, column, ranks)
        if table.columns.levels[column] is not None:
            cuts, size, bins = np.empty(0), len(values), np.arange(len(values))
        else:
            work = workspace(len(cases), classes)
            known, _ = tally(ranks, len(values), cases, work)
            cuts = _cuts(work.cells[:known], values, charge == "rows", work)
            size, bins = len(cuts) + 1, cuts.searchsorted(values)
        return Binned(
            np.append(bins, size).astype(np.min_scalar_type(size)).take(ranks), size, cuts
        )

    return in_threads(bin_column, range(table.shape[1]), n_jobs, table.values.size)


class MDLDiscretiser(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Cut each numeric column where class entropy falls most, for as long as a cut pays its way.

    `transform` gives bin numbers, the codes of nominal columns, and NaN for missing values. A value
    equal to one of `cuts_[column]` falls in the lower bin. A column that tells the classes apart
    only together with another gets no cut.

    charge: a cut costs the bits to name it among the "rows", as published, or among the distinct
        "values", as CFS and the rankers have it.

    >>> MDLDiscretiser().fit([[1], [2], [3], [7], [8], [9]], list("aaabbb")).cuts_
    [array([5.])]
    """

    def __init__(self, *, charge: str = "rows", n_jobs: int | None = -1) -> None:
        self.charge = charge
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        require_choice("charge", self.charge, CHARGES)
        table, target, weights = encode_training(self, X, y, sample_weight)
        binned = discretise(table, target, weights, self.n_jobs, self.charge)
        self.cuts_ = [column.cuts for column in binned]
        return self

    def transform(self, X: Any) -> np.ndarray:
        table = encode(self, X, reset=False)
        bins = table.values.copy()
        for j in np.flatnonzero(table.columns.cardinality == 0):
            known = ~np.isnan(bins[:, j])
            bins[known, j] = self.cuts_[j].searchsorted(bins[known, j])
        return bins

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.target_tags.required = True
        return tags
