"""C4.5's pruning: by a pessimistic estimate of errors, with subtree raising.

From the leaves up, a subtree gives way to a leaf, or to its own largest branch, if that would err
about as little on the same cases (Quinlan, 1993, chapter 4).
"""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from flowjury.kernel import Record, kernel
from flowjury.learners.nodes import deal, errors_below, majority, measure_branches
from flowjury.selection.cuts import SLACK
from flowjury.selection.ranks import Ranks
from flowjury.selection.tally import CASE, weigh_classes

FOR_THE_SIMPLER = 0.1 + SLACK  # the smaller tree wins unless it is worse by more errors than this
NO_BETTER = 1e-3  # training errors


class Pruning(NamedTuple):
    nodes: np.ndarray
    counts: np.ndarray
    ranks: Ranks
    confidence: float
    deviations: float  # the normal quantile of `confidence`
    raising: bool
    complete: bool  # no column that the tree tests has a missing value
    scratch: np.ndarray  # by class


@kernel
def _upper_limit(weight: float, errors: float, z: float) -> float:
    """Wilson's upper limit on the number of errors, with a continuity correction."""
    if errors + 0.5 >= weight:
        return max(weight, errors)
    rate = (errors + 0.5) / weight
    spread = np.sqrt(rate * (1 - rate) / weight + (z / (2 * weight)) ** 2)
    return weight * (rate + z * z / (2 * weight) + z * spread) / (1 + z * z / weight)


@kernel
def leaf_errors(counts: np.ndarray, confidence: float, deviations: float) -> float:
    """The errors to expect of a leaf with these class weights."""
    best, weight = majority(counts)
    errors = weight - counts[best]
    if weight < SLACK:
        return 0.0
    if errors >= 1:
        return _upper_limit(weight, errors, deviations)
    # The normal approximation fails near zero, where the binomial limit has a closed form.
    faultless = weight * (1 - confidence ** (1 / weight))
    return faultless + errors * (_upper_limit(weight, 1.0, deviations) - faultless)


@kernel(allocates=True, checked=False)
def _divide(node: Record, ranks: Ranks, cases: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The cases in order of branch, and the branches' bounds. In place, unless some are shared."""
    bounds, shares = np.zeros(node.branches + 2, dtype=np.int64), np.zeros(node.branches)
    measure_branches(node, ranks, cases, bounds[2:], shares)
    for branch in range(node.branches):
        bounds[branch + 2] += bounds[branch + 1]
    dealt = np.empty(bounds[-1], dtype=CASE)
    deal(node, ranks, cases, shares, bounds[1:], dealt)  # turns each start into an end
    if len(dealt) > len(cases):
        return dealt, bounds
    for at, case in enumerate(dealt):
        cases[at] = case
    return cases, bounds


@kernel(allocates=True, checked=False)
def _errors_with(tree: Pruning, at: int, cases: np.ndarray) -> float:
    """A subtree's errors on `cases`, and on the cases it already has if the table is complete."""
    node = tree.nodes[at]
    if not len(cases):
        return node.errors if tree.complete else 0.0
    if not node.branches:
        weigh_classes(cases, tree.scratch)
        if tree.complete:
            for label, weight in enumerate(tree.counts[at]):
                tree.scratch[label] += weight
        return leaf_errors(tree.scratch, tree.confidence, tree.deviations)
    dealt, bounds = _divide(node, tree.ranks, cases)
    errors = 0.0
    for branch in range(node.branches):
        errors += _errors_with(
            tree, node.child + branch, dealt[bounds[branch] : bounds[branch + 1]]
        )
    return errors


@kernel
def _largest_branch(node: Record, counts: np.ndarray) -> int:
    """The last, among equals."""
    largest, most = 0, 0.0
    for branch in range(node.branches):
        _, weight = majority(counts[node.child + branch])
        if weight > most - SLACK:
            largest, most = branch, weight
    return largest


@kernel(allocates=True, checked=False)
def _errors_if_raised(tree: Pruning, at: int, cases: np.ndarray, start: int, stop: int) -> float:
    """The errors of subtree `at` on all its parent's cases, of which it has `start` to `stop`."""
    if not tree.complete:  # more cases change the shares of missing values, so all must go down
        return _errors_with(tree, at, cases)
    others = np.empty(len(cases) - (stop - start), dtype=CASE)
    for slot in range(len(others)):
        others[slot] = cases[slot if slot < start else slot + stop - start]
    return _errors_with(tree, at, others)


@kernel(allocates=True, checked=False)
def _prune(tree: Pruning, at: int, cases: np.ndarray) -> float:
    node = tree.nodes[at]
    weigh_classes(cases, tree.counts[at])
    as_leaf = leaf_errors(tree.counts[at], tree.confidence, tree.deviations)
    while node.branches:
        dealt, bounds = _divide(node, tree.ranks, cases)
        node.errors = 0.0
        for branch in range(node.branches):
            span = dealt[bounds[branch] : bounds[branch + 1]]
            node.errors += _prune(tree, node.child + branch, span)
        branch = _largest_branch(node, tree.counts)
        largest, as_raised = node.child + branch, np.inf
        if tree.raising and tree.nodes[largest].branches:
            as_raised = _errors_if_raised(tree, largest, cases, bounds[branch], bounds[branch + 1])
        if as_leaf <= min(node.errors, as_raised) + FOR_THE_SIMPLER:
            node.branches = 0
        elif as_raised <= node.errors + FOR_THE_SIMPLER:
            tree.nodes[at] = tree.nodes[largest]
        else:
            return node.errors
    node.errors = as_leaf
    return as_leaf


@kernel
def collapse(nodes: np.ndarray, counts: np.ndarray) -> None:
    """Make a leaf of every subtree that gets no more training cases right than a leaf would."""
    for at in range(len(nodes) - 1, -1, -1):
        node = nodes[at]
        best, weight = majority(counts[at])
        as_leaf = weight - counts[at, best]
        node.errors = errors_below(nodes, at) if node.branches else as_leaf
        if node.errors >= as_leaf - NO_BETTER:
            node.branches = 0


def prune(
    nodes: np.ndarray,
    counts: np.ndarray,
    ranks: Ranks,
    cases: np.ndarray,
    confidence: float,
    raising: bool,
) -> None:
    """Prune `nodes` and update `counts`, in place. The cases are reordered."""
    tested = np.unique(nodes["feature"][nodes["branches"] > 0])
    complete = all(ranks.of[j].max() < ranks.sizes[j] for j in tested)
    deviations = NormalDist().inv_cdf(1 - confidence)
    scratch = np.empty(counts.shape[1])
    _prune(
        Pruning(nodes, counts, ranks, confidence, deviations, raising, complete, scratch), 0, cases
    )
