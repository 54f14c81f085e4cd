"""DCE/RPC directly over TCP."""

import numpy as np

from flowjury.kernel import Record, kernel
from flowjury.protocols.parsing import lacks, reject
from flowjury.protocols.rpc.pdus import HEADER_BYTES, pdu_length, read_pdu


@kernel
def parse(p: Record, state: Record, data: np.ndarray) -> int:
    if lacks(p, data, HEADER_BYTES) or len(data) < HEADER_BYTES:
        return 0
    size = pdu_length(data)
    if not size:
        return reject(p)
    if lacks(p, data, size):
        return 0
    read_pdu(p, data[:size], 0, data[:0])
    return size
