"""The IP fragments of UDP datagrams, in any order. They are kept as notes, so memory is capped."""

import numpy as np

from flowjury.core.lru_table import mix
from flowjury.kernel import Record, kernel
from flowjury.packets.byteorder import be16
from flowjury.packets.headers.network import read_ip
from flowjury.protocols.cursor import FRAGMENT
from flowjury.protocols.memo import recall, remember

FRAGMENT_TIMEOUT = 2  # seconds
MAX_FRAGMENTS = 128  # of one datagram
UDP_HEADER = 8
_NOTES = 0  # parsers, and so their notes, are numbered from 1


@kernel
def keep(shared: Record, chunk: np.ndarray, packet: Record) -> int:
    """Returns the key of the fragment's datagram. It counts as lost until that is whole."""
    p, end = shared.cursor, packet.payload_end
    _, identifier, offset = read_ip(chunk, end - packet.size, end, end, shared.fragment)
    key = mix(mix(mix(p.seed, identifier), packet.src_hi), packet.src_lo)
    key = mix(mix(key, packet.dst_hi), packet.dst_lo)
    p.parser = _NOTES
    remember(p, key, offset, int(p.clock), chunk[packet.payload_start - packet.header : end])
    p.losses[FRAGMENT] += 1
    return key


@kernel
def assemble(shared: Record, key: int, forget: bool) -> tuple[int, bool]:
    """Put a datagram's start in `shared.segment`. Returns its size, and whether that is all.

    Each fragment must begin where the last ended. Hosts differ in what they make of an overlap.
    """
    p, size, count, is_whole = shared.cursor, 0, 0, False
    p.parser = _NOTES
    while count < MAX_FRAGMENTS and not is_whole:
        second, length = recall(p, key, size, shared.segment[size:])
        if length <= 0 or (size > 0 and int(p.clock) > second + FRAGMENT_TIMEOUT):
            break
        if forget:
            remember(p, key, size, 0, shared.segment[:0])
        size, count = size + length, count + 1
        is_whole = size >= be16(shared.segment[:], 4)
    if forget and is_whole:
        p.losses[FRAGMENT] -= count
    return size, is_whole
