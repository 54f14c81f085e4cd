"""Sums over binary trees: random forests, extra trees and boosted trees.

One row's descent is a chain of loads and unpredictable branches. So a block of rows descends each
tree together, with no branch, in two phases:

- Sweeping. Traffic crowds into a few paths. While a split holds a good part of the block, one
  vectorised pass over its column moves all its rows.
- Walking. The rows that are left step to `child + (value > threshold)` in turn, which lets the
  processor overlap them. A leaf leads to itself, and every few steps its rows leave the list.

Missing values cost nothing on the way down. A column is staged once with minus infinity in their
place and once with plus infinity, and each split reads the copy that sends them its way.
"""

import functools
from typing import Literal, NamedTuple

import numpy as np

from flowjury.kernel import kernel
from flowjury.scoring.nodes.base import (
    Indexes,
    Limits,
    Matrix,
    Node,
    only,
    require,
    require_length,
    require_trees,
    require_within,
)

_BLOCK = 1024
_STRIDE = _BLOCK + 16  # a power of two would put all the staged columns in the same cache sets
_SPARSEST = 16  # sweep a split that holds more than one row in this many
_STEPS = 3

_STAGE = np.dtype([("column", "u8"), ("missing", "f8")], align=True)
_CROWD = np.dtype([("node", "u4"), ("rows", "i4")], align=True)


class _Trees(NamedTuple):
    roots: np.ndarray
    first_output: np.ndarray
    child: np.ndarray  # a leaf's is itself
    offset: np.ndarray  # of the staged column
    threshold: np.ndarray  # a leaf's is infinite
    leaf: np.ndarray
    answers: np.ndarray


class _Scratch(NamedTuple):
    crowds: np.ndarray
    walker_row: np.ndarray
    walker_node: np.ndarray


class Forest(Node):
    """The sum of the answers of the leaves that a row reaches."""

    roots: Indexes
    first_output: Indexes  # a tree's answers are added to the outputs from this one on
    child: Indexes  # the left child, with the right one after it; -1 at a leaf
    column: Indexes
    threshold: Limits  # a value up to this goes left
    missing_left: Indexes
    leaf: Indexes  # a leaf's row in `answers`
    answers: Matrix
    outputs: int
    precision: Literal["float32", "float64"]  # values are rounded to this before comparing

    def width(self, widths: list[int]) -> int:
        size, inner = len(self.child), self.child >= 0
        require_length(size, column=self.column, threshold=self.threshold)
        require_length(size, missing_left=self.missing_left, leaf=self.leaf)
        require_length(len(self.roots), first_output=self.first_output)
        require_trees(self.roots, self.child, 2 * inner)
        require_within(self.column[inner], only(widths), "column")
        require_within(self.leaf[~inner], len(self.answers), "leaf")
        require_within(self.first_output, self.outputs - self.answers.shape[1] + 1, "first_output")
        require(not np.isnan(self.threshold).any(), "a threshold is not a number")
        require(only(widths) <= 1 << 16, "its input is too wide")
        return self.outputs

    def apply(self, inputs: list[np.ndarray]) -> np.ndarray:
        (rows,) = inputs
        stages, trees = self._compiled
        sums = np.zeros((len(rows), self.outputs))
        staged = np.zeros(max(1, len(stages)) * _STRIDE, self.precision)
        nodes, *walkers = np.empty((3, _BLOCK), np.uint32)
        scratch = _Scratch(np.empty(_SPARSEST, _CROWD), *walkers)
        for start in range(0, len(rows), _BLOCK):
            block = rows[start : start + _BLOCK]
            _stage(block, stages, float(np.finfo(self.precision).max), staged)
            _score_block(trees, staged, scratch, nodes[: len(block)], sums[start:])
        return sums

    @functools.cached_property
    def _compiled(self) -> tuple[np.ndarray, _Trees]:
        inner = self.child >= 0
        needs = 2 * self.column[inner] + (self.missing_left[inner] != 0)
        copies, copy_of_split = np.unique(needs, return_inverse=True)
        stages = np.zeros(len(copies), _STAGE)
        stages["column"] = copies // 2
        stages["missing"] = np.where(copies % 2, -np.inf, np.inf)
        offset = np.zeros(len(inner), np.uint32)
        offset[inner] = copy_of_split * _STRIDE
        return stages, _Trees(
            roots=self.roots,
            first_output=self.first_output,
            child=np.where(inner, self.child, np.arange(len(inner))).astype(np.uint32),
            offset=offset,
            threshold=np.where(inner, _rounded_down(self.threshold, self.precision), np.inf),
            leaf=self.leaf.astype(np.uint32),
            answers=self.answers,
        )


def _rounded_down(thresholds: np.ndarray, precision: str) -> np.ndarray:
    """Thresholds of that precision that divide its finite values in the same places."""
    with np.errstate(over="ignore"):
        nearest = np.minimum(thresholds, np.finfo(precision).max).astype(precision)
        return np.where(nearest > thresholds, np.nextafter(nearest, -np.inf), nearest)


@kernel(checked=False)
def _stage(rows: np.ndarray, stages: np.ndarray, largest: float, staged: np.ndarray) -> None:
    for start in range(0, len(rows), 16):  # a cache line of each copy at a time
        for index in range(len(stages)):
            column, missing = stages[index].column, stages[index].missing
            for row in range(start, min(start + 16, len(rows))):
                value = rows[np.uint64(row), column]
                value = missing if value != value else largest if value > largest else value
                staged[np.uint64(index * _STRIDE + row)] = value


@kernel(checked=False, inline=True)
def _sweep_split(trees: _Trees, staged: np.ndarray, node: np.uint32, nodes: np.ndarray) -> np.int32:
    """Move every row that is at this node, and count those that go right."""
    values, threshold = staged[trees.offset[node] :], trees.threshold[node]
    to_left, gone_right = np.uint32(trees.child[node] - node), np.int32(0)
    for row in range(len(nodes)):
        here = nodes[row] == node
        right = here & (values[row] > threshold)
        nodes[row] += to_left * np.uint32(here) + np.uint32(right)
        gone_right = np.int32(gone_right + np.int32(right))  # 32 bits, for wider vectors
    return gone_right


@kernel(checked=False)
def _sweep(
    trees: _Trees, staged: np.ndarray, root: int, crowds: np.ndarray, nodes: np.ndarray
) -> None:
    """The crowds that wait share no rows, so there are fewer than `_SPARSEST` of them."""
    for row in range(len(nodes)):
        nodes[row] = root
    crowds[0].node, crowds[0].rows = root, len(nodes)
    waiting = int(trees.child[root] != root)
    while waiting:
        waiting -= 1
        node, rows = crowds[waiting].node, crowds[waiting].rows
        gone_right = _sweep_split(trees, staged, node, nodes)
        for side in range(2):
            child, arrived = trees.child[node] + side, gone_right if side else rows - gone_right
            if arrived * _SPARSEST > len(nodes) and trees.child[child] != child:
                crowds[waiting].node, crowds[waiting].rows = child, arrived
                waiting += 1


@kernel(checked=False)
def _walk(trees: _Trees, staged: np.ndarray, scratch: _Scratch, nodes: np.ndarray) -> None:
    rows, places, child = scratch.walker_row, scratch.walker_node, trees.child
    walking = np.uint64(0)
    for row in range(len(nodes)):
        node = nodes[row]
        rows[walking], places[walking] = row, node
        walking += np.uint64(child[node] != node)
    while walking:
        for _ in range(_STEPS):
            for walker in range(walking):
                node = places[walker]
                right = staged[trees.offset[node] + rows[walker]] > trees.threshold[node]
                places[walker] = child[node] + np.uint32(right)
        walked, walking = walking, np.uint64(0)
        for walker in range(walked):
            own, node = rows[walker], places[walker]
            nodes[own] = node
            rows[walking], places[walking] = own, node
            walking += np.uint64(child[node] != node)


@kernel(checked=False)
def _add_answers(
    answers: np.ndarray, chosen: np.ndarray, first: np.uint64, sums: np.ndarray
) -> None:
    """Four outputs a pass, then one: loops of a fixed length, which read few cache lines."""
    width = answers.shape[1]
    for start in range(0, width - 3, 4):
        for row in range(len(chosen)):
            for offset in range(4):
                output = np.uint64(start + offset)
                sums[row, first + output] += answers[chosen[row], output]
    for last in range(width - width % 4, width):
        output = np.uint64(last)
        for row in range(len(chosen)):
            sums[row, first + output] += answers[chosen[row], output]


@kernel(checked=False)
def _score_block(
    trees: _Trees, staged: np.ndarray, scratch: _Scratch, nodes: np.ndarray, sums: np.ndarray
) -> None:
    for tree in range(len(trees.roots)):
        _sweep(trees, staged, trees.roots[tree], scratch.crowds, nodes)
        _walk(trees, staged, scratch, nodes)
        for row in range(len(nodes)):
            nodes[row] = trees.leaf[nodes[row]]
        _add_answers(trees.answers, nodes, np.uint64(trees.first_output[tree]), sums)
