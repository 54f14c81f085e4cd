"""C4.5's pruning: by a pessimistic estimate of errors, with subtree raising.

From the leaves up, a subtree gives way to a leaf, or to its own largest branch, if that would err
about as little on the same cases (Quinlan, 1993, chapter 4).
"""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from flowjury.kernel import Record, kernel
from flowjury.learners.trees.nodes import errors_below, majority, measure_branches, partition
from flowjury.selection.contingency import CASE, weigh_classes
from flowjury.selection.cuts import SLACK
from flowjury.selection.ranks import Ranks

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
    sizes: np.ndarray  # by node, as its parent last divided its cases: how many it got,
    ends: np.ndarray  # where they end,
    shares: np.ndarray  # and its share of those with a missing value


class _OutOfRoom(Exception):
    """Cases with missing values were copied into more branches than there was room for."""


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


@kernel(checked=False)
def _divide(tree: Pruning, node: Record, cases: np.ndarray, room: np.ndarray) -> int:
    """Order the cases by branch. Returns the `room` that they fill, or 0 if they stay in place."""
    first, total = node.child, 0
    for child in range(first, first + node.branches):
        tree.sizes[child], tree.shares[child] = 0, 0.0
    measure_branches(node, tree.ranks, cases, tree.sizes[first:], tree.shares[first:])
    for child in range(first, first + node.branches):
        tree.ends[child] = total  # its start, until the cases are partitioned
        total += tree.sizes[child]
    if total > len(room):
        raise _OutOfRoom
    partition(node, tree.ranks, cases, tree.shares[first:], tree.ends[first:], room)
    if total > len(cases):
        return total
    for at in range(total):
        cases[at] = room[at]
    return 0


@kernel(checked=False)
def _errors_with(tree: Pruning, at: int, cases: np.ndarray, room: np.ndarray) -> float:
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
    used, errors = _divide(tree, node, cases, room), 0.0
    parts = room if used else cases
    for child in range(np.int64(node.child), node.child + node.branches):
        end = tree.ends[child]
        errors += _errors_with(tree, child, parts[end - tree.sizes[child] : end], room[used:])
    return errors


@kernel
def _largest_child(node: Record, counts: np.ndarray) -> int:
    """The last, among equals."""
    largest, most = 0, 0.0
    for child in range(node.child, node.child + node.branches):
        _, weight = majority(counts[child])
        if weight > most - SLACK:
            largest, most = child, weight
    return largest


@kernel(checked=False)
def _errors_if_raised(tree: Pruning, at: int, cases: np.ndarray, room: np.ndarray) -> float:
    """The errors of subtree `at` on all its parent's cases."""
    if not tree.complete:  # more cases change the shares of missing values, so all must go down
        return _errors_with(tree, at, cases, room)
    own = tree.sizes[at]
    start, others = tree.ends[at] - own, len(cases) - own
    for slot in range(others):
        room[slot] = cases[slot if slot < start else slot + own]
    return _errors_with(tree, at, room[:others], room[others:])


@kernel(checked=False)
def _prune(tree: Pruning, at: int, cases: np.ndarray, room: np.ndarray) -> float:
    node = tree.nodes[at]
    weigh_classes(cases, tree.counts[at])
    as_leaf = leaf_errors(tree.counts[at], tree.confidence, tree.deviations)
    while node.branches:
        used, node.errors = _divide(tree, node, cases, room), 0.0
        parts = room if used else cases
        for child in range(np.int64(node.child), node.child + node.branches):
            end = tree.ends[child]
            node.errors += _prune(tree, child, parts[end - tree.sizes[child] : end], room[used:])
        largest, as_raised = _largest_child(node, tree.counts), np.inf
        if tree.raising and tree.nodes[largest].branches:
            as_raised = _errors_if_raised(tree, largest, cases, room)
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
    ranks: Ranks,
    cases: np.ndarray,
    classes: int,
    confidence: float,
    raising: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """The pruned nodes, and the weight of each class at each. The cases are reordered."""
    tested = np.unique(nodes["feature"][nodes["branches"] > 0])
    tree = Pruning(
        nodes=nodes.copy(),
        counts=np.empty((len(nodes), classes)),
        ranks=ranks,
        confidence=confidence,
        deviations=-NormalDist().inv_cdf(confidence),
        raising=raising,
        complete=all(ranks.of[j].max() < ranks.sizes[j] for j in tested),
        scratch=np.empty(classes),
        sizes=np.empty(len(nodes), dtype=np.int64),
        ends=np.empty(len(nodes), dtype=np.int64),
        shares=np.empty(len(nodes)),
    )
    room = 4 * len(cases)  # a complete table needs only half of this
    while True:
        try:
            _prune(tree, 0, cases, np.empty(room, dtype=CASE))
        except _OutOfRoom:
            tree.nodes[:], room = nodes, 4 * room
        else:
            return tree.nodes, tree.counts
