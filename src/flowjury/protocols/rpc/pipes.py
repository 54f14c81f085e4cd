"""DCE/RPC in a named pipe, whose reads and writes may each hold any part of a PDU, or several."""

import numpy as np

from flowjury.core.lru_table import mix
from flowjury.kernel import Record, kernel
from flowjury.protocols.memo import recall, remember
from flowjury.protocols.native import copy
from flowjury.protocols.padded import le8
from flowjury.protocols.rpc import pdus
from flowjury.protocols.rpc.pdus import connection

SCRATCH_END = 96 << 10  # the caller may use `p.scratch` from here on
_MAX_KEPT = 8192


@kernel
def read_pipe(p: Record, data: np.ndarray, size: int, pipe: int, name: np.ndarray) -> None:
    """The first bytes of the `size` that were written to a pipe, or read from it."""
    key = mix(pipe, pdus.UNSENT if p.from_client else pdus.UNREAD)
    buffer = p.scratch[pdus.SCRATCH_END : SCRATCH_END]
    at, kept = recall(p, connection(p), key, buffer)
    was_midway, kept = at > 0 or kept > 0, max(kept, 0)
    if pdus.pdu_length(data) == size:  # the rest of the PDU before may have been lost
        at = kept = 0
    buffer = buffer[: kept + copy(buffer[kept:], data)]
    size += kept
    rest = buffer[:0]
    while at < len(buffer):
        pdu = buffer[at:]
        length = pdus.pdu_length(pdu)
        is_call = le8(pdu, pdus.TYPE) <= pdus.FAULT
        needed = min(length, pdus.CALL_BYTES if is_call else _MAX_KEPT)
        if len(pdu) < max(needed, pdus.HEADER_BYTES) and len(buffer) == size:
            rest = pdu
            break
        if not length:
            break
        pdus.read_pdu(p, pdu[:length], pipe, name)
        at += length
    if was_midway or at > size or len(rest):
        remember(p, connection(p), key, max(at - size, 0), rest)
