"""The name that DNS had last given for each flow's target when the flow began."""

from collections.abc import Sequence

import numpy as np

from flowjury.cluster.arrays import joined
from flowjury.packets.layout import PACKET
from flowjury.packets.names import NameBook
from flowjury.packets.payloads import read_payloads

Named = tuple[np.ndarray, np.ndarray, np.ndarray]  # packet numbers, packets and their chunk


class Naming:
    """One round's packets that carry names, and its flows' first packets, read in their order."""

    def __init__(
        self, book: NameBook, named: Sequence[Named], numbers: np.ndarray, firsts: np.ndarray
    ) -> None:
        self._book, self._flows = book, len(firsts)
        self._chunk = joined((chunk for *_, chunk in named), np.dtype(np.uint8))
        packets = joined([firsts, *(packets for _, packets, _ in named)], PACKET)
        offsets = np.cumsum([0, 0, *(len(chunk) for *_, chunk in named)])[:-1]
        offsets = offsets.repeat([len(firsts), *(len(packets) for _, packets, _ in named)])
        for field in ("payload_start", "payload_end"):
            packets[field][: len(firsts)] = 0  # one that carries a name is among the others too
            packets[field] += offsets
        self._order = np.concatenate([numbers, *(n for n, *_ in named)]).argsort(kind="stable")
        self._packets = packets.take(self._order)
        self._clocks = self._packets["clock"].copy()
        self._done = 0

    def read_until(self, clock: float, names: np.ndarray) -> None:
        """Set the names of the round's flows that began before `clock`.

        Reading no further keeps the book from forgetting a spelling before it is asked for.
        """
        step = slice(self._done, int(self._clocks.searchsorted(clock)))
        read_payloads(self._chunk, self._packets[step], self._book)
        is_first = self._order[step] < self._flows
        names[self._order[step][is_first]] = self._packets["name"][step][is_first]
        self._done = step.stop
