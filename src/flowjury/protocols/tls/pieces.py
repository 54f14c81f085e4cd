"""A message that datagrams bring in pieces, in any order. Of a byte that comes twice, the first.

In a note, and at the end of `p.scratch`, each byte follows one that says whether it has come.
"""

import numpy as np

from flowjury.kernel import Record, kernel
from flowjury.protocols.cursor import MAX_MESSAGE
from flowjury.protocols.memo import MAX_NOTE, recall, remember
from flowjury.protocols.tls.handshake import GATHERED

MAX_BYTES = MAX_NOTE // 2
_PAIRS = MAX_MESSAGE - MAX_NOTE


@kernel
def load(p: Record, key: int) -> int:
    """Take up a message of this flow. Returns how far its pieces reach."""
    return max(recall(p, p.flow_id, key, p.scratch[_PAIRS:])[1], 0) // 2


@kernel
def store(p: Record, key: int, reach: int) -> None:
    remember(p, p.flow_id, key, 0, p.scratch[_PAIRS : _PAIRS + 2 * reach])


@kernel
def place(p: Record, reach: int, offset: int, piece: np.ndarray) -> int:
    """Returns the new reach."""
    if offset >= MAX_BYTES:
        return reach
    pairs, stop = p.scratch[_PAIRS:], min(offset + len(piece), MAX_BYTES)
    for at in range(reach, stop):
        pairs[2 * at] = False
    for at in range(offset, stop):
        if not pairs[2 * at]:
            pairs[2 * at], pairs[2 * at + 1] = True, piece[at - offset]
    return max(reach, stop)


@kernel
def gather(p: Record, reach: int) -> int:
    """Put the bytes before the first hole at `p.scratch[GATHERED:]`. Returns where they end."""
    pairs, at = p.scratch[_PAIRS:], 0
    while at < reach and pairs[2 * at]:
        p.scratch[GATHERED + at] = pairs[2 * at + 1]
        at += 1
    return GATHERED + at
