"""The best split that each column offers at each node, by information gain.

Gain is measured on the rows whose value is known and scaled by their share of the weight. The rest
count as one more branch in the split's own information (Quinlan, 1993, chapter 3).
"""

from typing import NamedTuple

import numpy as np

from flowjury.kernel import Record, kernel
from flowjury.selection.contingency import Workspace, end_of_value, tally, weigh_classes
from flowjury.selection.cuts import SLACK, best_cut, bits, midpoint, xlogx
from flowjury.selection.ranks import Ranks

# A node that may still be split.
BUD = np.dtype([("node", "i8"), ("start", "i8"), ("stop", "i8"), ("weight", "f8")], align=True)
SPLIT = np.dtype(
    [
        ("gain", "f8"),  # bits a row
        ("information", "f8"),  # the entropy of the branches' weights
        ("threshold", "f8"),  # midway between two values; NaN if nominal
        ("cut", "u4"),  # the highest rank at or under the threshold
        ("candidates", "u4"),  # thresholds that were allowed; 0 if nominal
        ("sizeable", "u4"),  # branches with at least `min_leaf` weight
        ("constant", "?"),  # one known value at most, so nodes below need not look
    ],
    align=True,
)
MOST_REQUIRED = 25.0  # cap on the weight that `Rules.side_share` asks of a side


class Rules(NamedTuple):
    min_leaf: float  # a split needs two branches of this weight
    min_side: float  # the least weight on each side of any threshold that is tried
    side_share: float  # and the least share of the known weight
    gap: float  # closer values are not parted
    margin: float  # bits a row by which a later threshold must win


@kernel(checked=False)
def _score_nominal(
    split: Record, cells: np.ndarray, weight: float, rules: Rules, work: Workspace
) -> None:
    known = weigh_classes(cells, work.totals)
    gain, terms = bits(work.totals), xlogx(weight - known)
    start = 0
    while start < len(cells):
        stop = end_of_value(cells, start)
        branch = weigh_classes(cells[start:stop], work.below)
        gain -= bits(work.below)
        terms += xlogx(branch)
        split.sizeable += branch >= rules.min_leaf - SLACK
        start = stop
    split.gain = gain / weight
    split.information = (xlogx(weight) - terms) / weight
    split.threshold = np.nan


@kernel(checked=False)
def _highest_within(values: np.ndarray, low: int, high: int, limit: float) -> int:
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (middle, high) if values[middle] <= limit else (low, middle)
    return low


@kernel(checked=False)
def _score_numeric(
    split: Record,
    cells: np.ndarray,
    values: np.ndarray,
    weight: float,
    rules: Rules,
    work: Workspace,
) -> None:
    known = 0.0
    for cell in cells:
        known += cell.weight
    least = max(rules.min_side, min(rules.side_share * known, MOST_REQUIRED))
    cut = best_cut(cells, values, least, rules.gap, rules.margin * weight, work)
    if not cut.at:
        return
    low, high = cells[cut.at - 1].rank, cells[cut.at].rank
    terms = xlogx(cut.below) + xlogx(known - cut.below) + xlogx(weight - known)
    split.gain = cut.gain / weight
    split.information = (xlogx(weight) - terms) / weight
    split.threshold = midpoint(values[low], values[high])
    split.cut = _highest_within(values, low, high, split.threshold)
    split.candidates = cut.candidates
    for side in (cut.below, known - cut.below):
        split.sizeable += side >= rules.min_leaf - SLACK


@kernel(checked=False)
def score_columns(
    splits: np.ndarray,
    columns: np.ndarray,
    buds: np.ndarray,
    cases: np.ndarray,
    ranks: Ranks,
    rules: Rules,
    work: Workspace,
) -> None:
    """Fill in `splits[column, bud]`, which is zero but for `constant`, inherited from above."""
    for column in columns:
        values = ranks.values[ranks.starts[column] :][: ranks.sizes[column]]
        for at, bud in enumerate(buds):
            split = splits[column, at]
            if split.constant:
                continue
            known, _ = tally(ranks.of[column], len(values), cases[bud.start : bud.stop], work)
            cells = work.cells[:known]
            if not known or cells[0].rank == cells[known - 1].rank:
                split.constant = True
            elif ranks.nominal[column]:
                _score_nominal(split, cells, bud.weight, rules, work)
            else:
                _score_numeric(split, cells, values, bud.weight, rules, work)
