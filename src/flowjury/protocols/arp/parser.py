"""ARP messages (RFC 826)."""

import numpy as np

from flowjury.kernel import Record, kernel
from flowjury.packets.byteorder import be16, u8
from flowjury.protocols.arp import ARP
from flowjury.protocols.lan.frames import (
    MAC_BYTES,
    REQUEST_AND_REPLY,
    begin_unless_repeated,
    mac_at,
)
from flowjury.protocols.output import put_address, put_mac, put_number
from flowjury.protocols.parsing import reject

F = ARP.ids()
STATE = REQUEST_AND_REPLY
_SENDER = 8


@kernel
def parse(p: Record, state: Record, data: np.ndarray) -> int:
    if len(data) < _SENDER:
        return reject(p)
    hardware, operation = u8(data, 4), be16(data, 6)
    target = _SENDER + hardware + 4
    end = target + hardware + 4
    if len(data) < end:
        return reject(p)
    row = begin_unless_repeated(p, F.TABLE, F.repeats, state.last[operation & 1], data[:end])
    if row >= 0:
        put_number(p, row, F.operation, operation)
        put_address(p, row, F.sender_addr, data[target - 4 : target])
        put_address(p, row, F.target_addr, data[end - 4 : end])
        if hardware == MAC_BYTES:
            put_mac(p, row, F.sender_mac, mac_at(data, _SENDER))
            put_mac(p, row, F.target_mac, mac_at(data, target))
    return len(data)
