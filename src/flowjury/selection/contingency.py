"""The class weights at each value of a column, in order of value: what every split search reads.

Where a column has few values for the given rows, they are counted into a histogram. Otherwise the
rows are sorted by radix. Either way the cost is linear in the rows.
"""

from typing import NamedTuple

import numpy as np

from flowjury.kernel import kernel

# A training row, or the fraction of one that a missing value sent down a branch.
CASE = np.dtype([("row", "u4"), ("label", "u4"), ("weight", "f8")], align=True)
# Weight of one class at one value. Several cells may share both.
CELL = np.dtype([("rank", "u4"), ("label", "u4"), ("weight", "f8")], align=True)

BINS_PER_CASE = 4  # a sparser histogram takes longer to read than its cases take to sort
FEW_CASES = 40  # insertion beats radix sort below this
DIGIT_BITS = 8
DIGITS = 1 << DIGIT_BITS


class Workspace(NamedTuple):
    """Scratch arrays for one thread."""

    cells: np.ndarray
    spare: np.ndarray
    histogram: np.ndarray  # all zero between calls
    digits: np.ndarray
    totals: np.ndarray  # by class, as are the rest
    below: np.ndarray
    terms: np.ndarray


def workspace(cases: int, classes: int) -> Workspace:
    return Workspace(
        cells=np.empty(cases, dtype=CELL),
        spare=np.empty(cases, dtype=CELL),
        histogram=np.zeros(BINS_PER_CASE * cases),
        digits=np.empty(DIGITS, dtype=np.int64),
        totals=np.empty(classes),
        below=np.empty(classes),
        terms=np.empty(classes),
    )


def as_cases(target: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The rows that have any weight."""
    rows = np.flatnonzero(weights)
    cases = np.empty(len(rows), dtype=CASE)
    cases["row"], cases["label"], cases["weight"] = rows, target[rows], weights[rows]
    return cases


@kernel(checked=False)
def weigh_classes(cases: np.ndarray, totals: np.ndarray) -> float:
    """Set the weight of each class among some cases or cells, and return the sum."""
    for label in range(len(totals)):
        totals[label] = 0.0
    total = 0.0
    for case in cases:
        totals[case.label] += case.weight
        total += case.weight
    return total


@kernel(checked=False)
def _count(ranks: np.ndarray, size: int, cases: np.ndarray, work: Workspace) -> int:
    classes, histogram = len(work.totals), work.histogram
    for case in cases:
        histogram[np.uint64(ranks[case.row] * classes + case.label)] += case.weight
    filled = 0
    for slot in range((size + 1) * classes):
        if histogram[slot] != 0.0:
            cell = work.cells[filled]
            cell.rank, cell.label = divmod(np.uint64(slot), np.uint64(classes))
            cell.weight = histogram[slot]
            histogram[slot] = 0.0
            filled += 1
    return filled


@kernel(checked=False)
def _insertion_sort(source: np.ndarray, cells: np.ndarray) -> None:
    for at in range(len(source)):
        slot = at
        while slot and cells[slot - 1].rank > source[at].rank:
            cells[slot] = cells[slot - 1]
            slot -= 1
        cells[slot] = source[at]


@kernel(checked=False)
def _sort_by_digit(source: np.ndarray, cells: np.ndarray, shift: int, slots: np.ndarray) -> None:
    for digit in range(DIGITS):
        slots[digit] = 0
    for cell in source:
        slots[(cell.rank >> shift) & (DIGITS - 1)] += 1
    start = 0
    for digit in range(DIGITS):
        slots[digit], start = start, start + slots[digit]
    for cell in source:
        digit = (cell.rank >> shift) & (DIGITS - 1)
        cells[np.uint64(slots[digit])] = cell
        slots[digit] += 1


@kernel(checked=False)
def _sort(ranks: np.ndarray, size: int, cases: np.ndarray, work: Workspace) -> int:
    passes = 1
    while len(cases) >= FEW_CASES and size >> (passes * DIGIT_BITS):
        passes += 1
    source, target = work.spare[: len(cases)], work.cells[: len(cases)]
    if passes % 2 == 0:  # so that the last pass ends in `work.cells`
        source, target = target, source
    for at, case in enumerate(cases):
        cell = source[at]
        cell.rank, cell.label, cell.weight = ranks[case.row], case.label, case.weight
    if len(cases) < FEW_CASES:
        _insertion_sort(source, target)
    else:
        for done in range(passes):
            _sort_by_digit(source, target, done * DIGIT_BITS, work.digits)
            source, target = target, source
    return len(cases)


@kernel(checked=False)
def tally(ranks: np.ndarray, size: int, cases: np.ndarray, work: Workspace) -> tuple[int, int]:
    """Fill `work.cells` for one column. Returns how many hold known values, and the total."""
    if (size + 1) * len(work.totals) <= BINS_PER_CASE * len(cases):
        filled = _count(ranks, size, cases, work)
    else:
        filled = _sort(ranks, size, cases, work)
    known = filled
    while known and work.cells[known - 1].rank == size:
        known -= 1
    return known, filled


@kernel(checked=False, inline=True)
def end_of_value(cells: np.ndarray, start: int) -> int:
    stop = start + 1
    while stop < len(cells) and cells[stop].rank == cells[start].rank:
        stop += 1
    return stop
