"""MAC addresses, and the copies of a message that a storm is made of."""

import numpy as np

from flowjury.kernel import Record, kernel
from flowjury.packets.byteorder import be16, be32
from flowjury.protocols.lan import REPEAT_SECONDS
from flowjury.protocols.memo import digest
from flowjury.protocols.output import WHOLE, begin, put_mac, put_number

MAC_BYTES = 6
_FRAME_SRC_MAC, _FRAME_DST_MAC = range(2)

LAST = np.dtype([("digest", "i8"), ("until", "f8"), ("repeats", "i8")], align=True)
REQUEST_AND_REPLY = np.dtype([("last", LAST, (2,))], align=True)


@kernel(inline=True)
def mac_at(data: np.ndarray, at: int) -> int:
    return be16(data, at) << 32 | be32(data, at + 2) if at + MAC_BYTES <= len(data) else -1


@kernel
def begin_message(p: Record, table: int) -> int:
    row = begin(p, table, WHOLE, 0)
    put_mac(p, row, _FRAME_SRC_MAC, p.sender_mac)
    put_mac(p, row, _FRAME_DST_MAC, p.receiver_mac)
    return row


@kernel
def begin_unless_repeated(p: Record, table: int, field: int, last: Record, data: np.ndarray) -> int:
    """A row whose source is the sender and whose `field` counts the repeats, or -1 for a repeat."""
    key = digest(p, p.sender_mac << 15 ^ p.receiver_mac ^ p.sender.lo << 32, data)
    if key == last.digest and p.clock < last.until:
        last.repeats += 1
        return -1
    p.from_client = True
    row = begin_message(p, table)
    put_number(p, row, field, last.repeats)
    last.digest, last.until, last.repeats = key, p.clock + REPEAT_SECONDS, 0
    return row
