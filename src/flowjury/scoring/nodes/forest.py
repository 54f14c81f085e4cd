"""Sums over binary trees: random forests, extra trees and boosted trees.

One row's descent is a chain of loads and unpredictable branches. So a block of rows descends each
tree together, with no branch: a row moves to `child + (value > threshold)`, a leaf leads to itself,
and every few steps the rows that have arrived leave the list. The processor overlaps the rows.

Missing values cost nothing on the way down. A column is staged once with NaN, which goes right,
and once with minus infinity in its place, which goes left; each split reads the copy that it needs.
"""

import functools
from typing import Literal, NamedTuple

import numpy as np

from flowjury.kernel import kernel
from flowjury.scoring.nodes.base import (
    Indexes,
    Limits,
    Node,
    Vector,
    only,
    require,
    require_length,
    require_trees,
    require_within,
)

BLOCK = 512
_STRIDE = BLOCK + 8  # a power of two would put all the staged columns in the same cache sets
_STEPS = 4

_SPLIT = np.dtype([("threshold", "f8"), ("offset", "u4"), ("child", "u4")], align=True)
_STAGE = np.dtype([("column", "u8"), ("missing", "f8")], align=True)
_TERM = np.dtype([("value", "f8"), ("output", "u4"), ("next", "u4")], align=True)
_WALKER = np.dtype([("row", "u4"), ("node", "u4")], align=True)


class _Layout(NamedTuple):
    stages: np.ndarray
    splits: np.ndarray
    terms: np.ndarray


class Forest(Node):
    """Each output is the sum of the terms of the leaves that a row reaches."""

    roots: Indexes
    child: Indexes  # the left child, with the right one after it; -1 at a leaf
    column: Indexes
    threshold: Limits  # a value up to this goes left
    missing_left: Indexes
    term_node: Indexes  # in ascending order
    term_output: Indexes
    term_value: Vector
    outputs: int
    precision: Literal["float32", "float64"]  # values are rounded to this before comparing

    def width(self, widths: list[int]) -> int:
        size, inner = len(self.child), self.child >= 0
        require_length(size, column=self.column, threshold=self.threshold)
        require_length(size, missing_left=self.missing_left)
        require_trees(self.roots, self.child, 2 * inner)
        require_within(self.column[inner], only(widths), "column")
        require(not np.isnan(self.threshold).any(), "a threshold is not a number")
        require(2 * only(widths) * _STRIDE < 2**31, "its input is too wide")
        terms = len(self.term_node)
        require_length(terms, term_output=self.term_output, term_value=self.term_value)
        require_within(self.term_node, size, "term_node")
        require_within(self.term_output, self.outputs, "term_output")
        require((np.diff(self.term_node) >= 0).all(), "term_node is out of order")
        return self.outputs

    def apply(self, inputs: list[np.ndarray]) -> np.ndarray:
        (rows,) = inputs
        stages, splits, terms = self._layout
        sums = np.zeros((len(rows), self.outputs))
        staged = np.zeros((1 + len(stages)) * _STRIDE)
        walkers, reached = np.empty(BLOCK, _WALKER), np.empty(BLOCK, np.uint32)
        for start in range(0, len(rows), BLOCK):
            block = slice(start, start + BLOCK)
            _stage(rows[block], stages, self.precision == "float32", staged)
            _score_block(self.roots, splits, terms, staged, walkers, reached, sums[block])
        return sums

    @functools.cached_property
    def _layout(self) -> _Layout:
        inner = self.child >= 0
        needs = 2 * self.column[inner] + (self.missing_left[inner] != 0)
        copies, copy_of_split = np.unique(needs, return_inverse=True)
        stages = np.zeros(len(copies), _STAGE)
        stages["column"] = copies // 2
        stages["missing"] = np.where(copies % 2, -np.inf, np.nan)
        # A leaf compares the zeros at offset 0 with a threshold of zero, so it never moves on.
        splits = np.zeros(len(inner), _SPLIT)
        splits["child"] = np.where(inner, self.child, np.arange(len(inner)))
        splits["threshold"][inner] = self.threshold[inner]
        splits["offset"][inner] = (1 + copy_of_split) * _STRIDE
        return _Layout(stages, splits, self._chained_terms())

    def _chained_terms(self) -> np.ndarray:
        """A node's first term at the node's own index, and its others chained after the nodes."""
        size = len(self.child)
        later = np.diff(self.term_node, prepend=-1) == 0
        places = np.where(later, size + later.cumsum() - 1, self.term_node)
        terms = np.zeros(size + later.sum(), _TERM)
        terms["value"][places] = self.term_value
        terms["output"][places] = self.term_output
        terms["next"][places[np.flatnonzero(later) - 1]] = places[later]
        return terms


@kernel(checked=False)
def _stage(rows: np.ndarray, stages: np.ndarray, single: bool, staged: np.ndarray) -> None:
    for index in range(len(stages)):
        column, missing = stages[index].column, stages[index].missing
        copy = staged[(1 + index) * _STRIDE :]
        for row in range(len(rows)):
            value = rows[row, column]
            rounded = np.float64(np.float32(value)) if single else value
            copy[row] = rounded if value == value else missing


@kernel(checked=False, inline=True)
def _advance(
    splits: np.ndarray, staged: np.ndarray, walkers: np.ndarray, count: int, reached: np.ndarray
) -> int:
    """Move the first `count` walkers down, and keep at the front those not yet at a leaf."""
    kept = np.uint64(0)
    for index in range(count):
        row, node = np.uint64(walkers[index].row), np.uint64(walkers[index].node)
        for _ in range(_STEPS):
            split = splits[node]
            node = split.child + np.uint64(not staged[split.offset + row] <= split.threshold)
        reached[row] = node
        walkers[kept].row = row
        walkers[kept].node = node
        kept += np.uint64(splits[node].offset != 0)
    return np.int64(kept)  # type: ignore[return-value]


@kernel(checked=False, inline=True)
def _add_terms(terms: np.ndarray, reached: np.ndarray, sums: np.ndarray) -> None:
    for row in range(len(sums)):
        place = reached[row]
        while True:
            sums[row, terms[place].output] += terms[place].value
            place = terms[place].next
            if place == 0:
                break


@kernel(checked=False)
def _score_block(
    roots: np.ndarray,
    splits: np.ndarray,
    terms: np.ndarray,
    staged: np.ndarray,
    walkers: np.ndarray,
    reached: np.ndarray,
    sums: np.ndarray,
) -> None:
    for root in roots:
        count = len(sums)
        for row in range(count):
            walkers[row].row = row
            walkers[row].node = root
        while count:
            count = _advance(splits, staged, walkers, count, reached)
        _add_terms(terms, reached, sums)
