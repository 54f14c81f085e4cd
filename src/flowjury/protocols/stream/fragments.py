"""The IP fragments of UDP datagrams, in any order. They are kept as notes, so memory is capped."""

import numpy as np

from flowjury.core.lru_table import mix
from flowjury.kernel import Record, kernel
from flowjury.packets.byteorder import be16
from flowjury.packets.headers.network import read_ip
from flowjury.protocols.cursor import FRAGMENT
from flowjury.protocols.memo import recall, remember
from flowjury.protocols.stream.records import FRAGMENT_SECONDS

FRAGMENT_TIMEOUT = 2  # seconds
MAX_FRAGMENTS = 128  # of one datagram
UDP_HEADER = 8
_NOTES = 0  # parsers, and so their notes, are numbered from 1


@kernel
def count_lost(shared: Record, now: int) -> None:
    """Fragments are tallied by their second, and are lost once no datagram can still use them."""
    last, waiting = shared.fragment_second, shared.waiting_fragments
    for second in range(last + 1, min(now, last + FRAGMENT_SECONDS) + 1):
        shared.cursor.losses[FRAGMENT] += waiting[second % FRAGMENT_SECONDS]
        waiting[second % FRAGMENT_SECONDS] = 0
    shared.fragment_second = max(last, now)


@kernel
def keep(shared: Record, chunk: np.ndarray, packet: Record) -> int:
    """Returns the key of the fragment's datagram."""
    p, end = shared.cursor, packet.payload_end
    _, identifier, offset = read_ip(chunk, end - packet.size, end, end, shared.fragment)
    key = mix(mix(mix(p.seed, identifier), packet.src_hi), packet.src_lo)
    key = mix(mix(key, packet.dst_hi), packet.dst_lo)
    p.parser = _NOTES
    remember(p, key, offset, int(p.clock), chunk[packet.payload_start - packet.header : end])
    count_lost(shared, int(p.clock))
    shared.waiting_fragments[shared.fragment_second % FRAGMENT_SECONDS] += 1
    return key


@kernel
def assemble(shared: Record, key: int) -> tuple[int, bool]:
    """Put a datagram's start in `shared.segment`. Returns its size, and whether that is all.

    Each fragment must begin where the last ended. Hosts differ in what they make of an overlap.
    """
    p, size, count, is_whole = shared.cursor, 0, 0, False
    p.parser = _NOTES
    while count < MAX_FRAGMENTS and not is_whole:
        second, length = recall(p, key, size, shared.segment[size:])
        if length <= 0 or (size > 0 and int(p.clock) > second + FRAGMENT_TIMEOUT):
            break
        size, count = size + length, count + 1
        is_whole = size >= be16(shared.segment[:], 4)
    return size, is_whole


@kernel
def take_datagram(shared: Record, key: int) -> int:
    """As `assemble`, and forget the fragments. Returns the size."""
    p, at = shared.cursor, 0
    size, is_whole = assemble(shared, key)
    count_lost(shared, int(p.clock))
    while at < size:
        second, length = recall(p, key, at, shared.segment[at:])
        if length <= 0:
            break
        remember(p, key, at, 0, shared.segment[:0])
        if is_whole and second > shared.fragment_second - FRAGMENT_SECONDS:
            shared.waiting_fragments[second % FRAGMENT_SECONDS] -= 1
        at += length
    return size
