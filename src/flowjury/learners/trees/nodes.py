"""A tree while it is grown and pruned: node records, and how cases pass down them."""

import numpy as np

from flowjury.kernel import Record, kernel
from flowjury.learners.trees.tree import Tree
from flowjury.selection.ranks import Ranks

NODE = np.dtype(
    [
        ("feature", "i4"),
        ("child", "i4"),  # the first; the others follow it
        ("branches", "i4"),  # 0 makes it a leaf, whatever the other fields say
        ("cut", "u4"),  # the highest rank that takes the first branch of a numeric split
        ("threshold", "f8"),  # NaN for a nominal split
        ("errors", "f8"),  # of the whole subtree, by the measure of the pruner at work
    ],
    align=True,
)


@kernel(checked=False, inline=True)
def branch_of(node: Record, ranks: Ranks, row: int) -> int:
    """The branch that a row takes, or `node.branches` if its value is missing."""
    rank = ranks.of[np.uint32(node.feature), np.uint32(row)]
    if ranks.nominal[node.feature]:
        return rank
    return int(rank > node.cut) + int(rank == ranks.sizes[node.feature])


@kernel(checked=False)
def measure_branches(
    node: Record, ranks: Ranks, cases: np.ndarray, sizes: np.ndarray, shares: np.ndarray
) -> None:
    """Into zeroed arrays: each branch's share of the known weight, and the cases it will get."""
    missing, known = 0, 0.0
    for case in cases:
        branch = branch_of(node, ranks, case.row)
        if branch == node.branches:
            missing += 1
        else:
            sizes[branch] += 1
            shares[branch] += case.weight
            known += case.weight
    for branch in range(node.branches):
        shares[branch] = shares[branch] / known if known else 1 / node.branches
        if shares[branch]:
            sizes[branch] += missing


@kernel(checked=False)
def partition(
    node: Record,
    ranks: Ranks,
    cases: np.ndarray,
    shares: np.ndarray,
    slots: np.ndarray,
    parts: np.ndarray,
) -> None:
    """Copy each case to its branch's next slot. One with a missing value is shared out."""
    for case in cases:
        branch = branch_of(node, ranks, case.row)
        if branch < node.branches:
            parts[slots[branch]] = case
            slots[branch] += 1
            continue
        for branch in range(node.branches):
            if shares[branch]:
                parts[slots[branch]] = case
                parts[slots[branch]].weight *= shares[branch]
                slots[branch] += 1


@kernel(checked=False)
def majority(counts: np.ndarray) -> tuple[int, float]:
    """The first heaviest class, and the weight of all classes."""
    best, total = 0, 0.0
    for label, weight in enumerate(counts):
        total += weight
        if weight > counts[best]:
            best = label
    return best, total


@kernel
def errors_below(nodes: np.ndarray, at: int) -> float:
    errors = 0.0
    for child in nodes[nodes[at].child : nodes[at].child + nodes[at].branches]:
        errors += child.errors
    return errors


@kernel
def _list_reachable(nodes: np.ndarray, order: np.ndarray) -> int:
    at, found = 0, 1
    while at < found:
        node = nodes[order[at]]
        for branch in range(node.branches):
            order[found + branch] = node.child + branch
        at, found = at + 1, found + node.branches
    return found


def reachable(nodes: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The nodes that pruning left, renumbered breadth first, and their counts."""
    order = np.zeros(len(nodes), dtype=np.int64)
    order = order[: _list_reachable(nodes, order)]
    nodes = nodes[order]
    nodes["child"] = 1 + nodes["branches"].cumsum() - nodes["branches"]
    return nodes, counts[order]


def parents(nodes: np.ndarray) -> np.ndarray:
    """For nodes in breadth-first order. The root is its own parent."""
    return np.append(0, np.repeat(np.arange(len(nodes)), nodes["branches"]))


def as_tree(nodes: np.ndarray, counts: np.ndarray) -> Tree:
    """For nodes in breadth-first order."""
    parent, weight, leaf = parents(nodes), counts.sum(axis=1), nodes["branches"] == 0
    answering = np.where(weight > 0, np.arange(len(nodes)), parent)
    return Tree(
        feature=np.where(leaf, -1, nodes["feature"]),
        threshold=np.where(leaf, np.nan, nodes["threshold"]),
        child=np.where(leaf, -1, nodes["child"]),
        branches=nodes["branches"].copy(),
        share=weight / weight[parent],
        counts=counts,
        proba=counts[answering] / weight[answering, None],
    )
