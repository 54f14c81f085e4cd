"""Finds an open flow's slot by its key: linear probing, with deletion by shifting back."""

import numpy as np

from flowjury.kernel import Record, kernel, prefetch

ENTRY = np.dtype([("tag", "i4"), ("slot", "i4")])  # a tag of 0 marks a free entry


@kernel(inline=True)
def tag_of(key: int) -> int:
    return key & 0x3FFFFFFF | 0x40000000


@kernel(inline=True)
def warm(index: np.ndarray, key: int) -> None:
    """Start fetching the place where the search for a key begins."""
    prefetch(index, tag_of(key) & len(index) - 1, 0)


@kernel(inline=True)
def is_forward(flow: Record, packet: Record) -> bool:
    address = (flow.src_lo ^ packet.src_lo) | (flow.src_hi ^ packet.src_hi)
    return address | (flow.src_port ^ packet.src_port) == 0  # a branch would be a coin's toss


@kernel(inline=True, checked=False)
def locate(index: np.ndarray, flows: np.ndarray, key: int) -> int:
    """The slot of the flow with this key, or -1."""
    mask, tag = len(index) - 1, tag_of(key)
    at = tag & mask
    while index[at].tag:
        if index[at].tag == tag and flows[index[at].slot].key == key:
            return index[at].slot
        at = (at + 1) & mask
    return -1


@kernel
def insert(index: np.ndarray, flow: Record) -> None:
    mask = len(index) - 1
    at = tag_of(flow.key) & mask
    while index[at].tag:
        at = (at + 1) & mask
    index[at].tag, index[at].slot = tag_of(flow.key), flow.slot
    flow.indexed = True


@kernel
def remove(index: np.ndarray, flow: Record) -> None:
    if not flow.indexed:
        return
    flow.indexed = False
    mask = len(index) - 1
    hole = tag_of(flow.key) & mask
    while index[hole].slot != flow.slot or not index[hole].tag:
        hole = (hole + 1) & mask
    at = (hole + 1) & mask
    while index[at].tag:
        if (at - index[at].tag) & mask >= (at - hole) & mask:
            index[hole], hole = index[at], at
        at = (at + 1) & mask
    index[hole].tag = 0
