"""The cut of a numeric column that leaves the least class entropy."""

from typing import NamedTuple

import numpy as np

from flowjury.kernel import kernel
from flowjury.selection.contingency import Workspace, weigh_classes

SLACK = 1e-6  # sums of fractional weights that differ by less are equal
NOISE = 1e-12  # bits a row: gains that differ by less are equal but for rounding
MIXED = -1


class Cut(NamedTuple):
    at: int  # the first cell above the cut; 0 if no cut gains anything
    gain: float  # bits in all, not bits a row
    below: float  # the weight under the cut
    candidates: int  # how many cuts were allowed


@kernel(inline=True)
def xlogx(weight: float) -> float:
    return weight * np.log2(weight) if weight > 0.0 else 0.0


@kernel(checked=False)
def bits(weights: np.ndarray) -> float:
    """The entropy of some weights, times their sum."""
    total = terms = 0.0
    for weight in weights:
        total += weight
        terms += xlogx(weight)
    return xlogx(total) - terms


@kernel(inline=True)
def midpoint(low: float, high: float) -> float:
    middle = low / 2 + high / 2
    return middle if middle < high else low


@kernel(checked=False, inline=True)
def _next_run(
    cells: np.ndarray, start: int, values: np.ndarray, gap: float
) -> tuple[int, int, float]:
    """The end, the one class (or MIXED) and the weight of cells that no cut may part."""
    label, weight = cells[start].label, cells[start].weight
    stop = start + 1
    while stop < len(cells) and values[cells[stop - 1].rank] + gap >= values[cells[stop].rank]:
        if cells[stop].label != label:
            label = MIXED
        weight += cells[stop].weight
        stop += 1
    return stop, label, weight


@kernel(checked=False, inline=True)
def _class_terms(work: Workspace) -> float:
    """The sum of w log w over the classes on both sides. NaN marks a term that is out of date."""
    total = 0.0
    for label in range(len(work.terms)):
        if np.isnan(work.terms[label]):
            below = work.below[label]
            work.terms[label] = xlogx(below) + xlogx(work.totals[label] - below)
        total += work.terms[label]
    return total


@kernel(checked=False)
def best_cut(
    cells: np.ndarray, values: np.ndarray, least: float, gap: float, margin: float, work: Workspace
) -> Cut:
    """Search the cuts with `least` weight on each side, between values more than `gap` apart.

    A later cut wins only by more than `margin` bits. Inside a stretch of one class, entropy is
    concave (Fayyad and Irani, 1992), so only the stretch's ends are weighed.
    """
    total = weigh_classes(cells, work.totals)
    before = xlogx(total)
    for label in range(len(work.totals)):
        work.below[label] = 0.0
        work.terms[label] = xlogx(work.totals[label])
        before -= work.terms[label]
    best_at, best_gain, best_below = 0, 0.0, 0.0
    start, candidates, previous, below = 0, 0, MIXED, 0.0
    least -= SLACK
    while start < len(cells) and total - below >= least:
        stop, label, weight = _next_run(cells, start, values, gap)
        if start and below >= least:
            candidates += 1
            at_an_end = candidates == 1 or total - below - weight < least
            if at_an_end or label == MIXED or label != previous:
                gain = before - xlogx(below) - xlogx(total - below) + _class_terms(work)
                if gain > best_gain + margin:
                    best_at, best_gain, best_below = start, gain, below
        for cell in cells[start:stop]:
            work.below[cell.label] += cell.weight
            work.terms[cell.label] = np.nan
        start, previous, below = stop, label, below + weight
    return Cut(best_at, best_gain, best_below, candidates)
