"""LDAP's framing: messages in a row, which SASL may put in buffers that are signed or encrypted."""

import numpy as np

from flowjury.kernel import Record, kernel
from flowjury.packets.byteorder import be16, be32, u8
from flowjury.protocols import ber
from flowjury.protocols.ldap.filters import MAX_DEPTH
from flowjury.protocols.ldap.messages import SEARCH_ENTRY, envelope, read_message
from flowjury.protocols.parsing import hand_back, lacks, reject

# `left` is what remains of a SASL buffer, `trailer` how much of that is no message, and `owed` how
# much of a message goes on in the next buffer.
_SIDE = np.dtype([(name, "i8") for name in ("left", "trailer", "owed")], align=True)
STATE = np.dtype(
    [
        ("client", _SIDE),
        ("server", _SIDE),
        ("start_tls", "i8"),  # the id of the request for it
        ("filter_ends", "i4", (MAX_DEPTH,)),
    ],
    align=True,
)

_SMALLEST, _ENVELOPE_BYTES, _MAX_READ = 7, 32, 1 << 16
_LENGTH_BYTES, _WRAPPING_BYTES = 4, 64
_WRAP_TOKEN, _WRAP_BYTES, _SEALED = 0x0504, 16, 0x02  # RFC 4121, section 4.2.6.2
_OLD_TOKEN, _OLD_WRAP_TOKEN, _OLD_WRAP_BYTES, _NOT_SEALED = 0x60, 0x0201, 32, 0xFFFF  # RFC 1964
_NTLM_SIGNATURE, _NTLM_BYTES = 0x01000000, 16


@kernel
def parse(p: Record, state: Record, data: np.ndarray) -> int:
    if p.datagram:
        at = 0
        while envelope(data[at:])[0] >= 0:
            end = at + ber.outermost(data[at:], 0)[2]
            read_message(p, state, data[at:end])
            at = end
        return len(data) if at else reject(p)

    side = state.client if p.from_client else state.server
    if p.resumed:
        side.left = side.owed = 0
    if not side.left and not u8(data, 0):
        return _open_buffer(p, side, data)
    room = side.left - side.trailer if side.left else _MAX_READ
    if lacks(p, data, min(room, _SMALLEST)):
        return 0
    tag, _, size = ber.outermost(data[: max(room, 0)], 0)
    operation = -1
    if tag == ber.SEQUENCE:
        if lacks(p, data, min(size, room, _ENVELOPE_BYTES)):
            return 0
        operation = envelope(data[: min(size, room, _ENVELOPE_BYTES)])[0]
    if operation < 0:
        used, side.left = side.left, 0
        return used or reject(p)
    wanted = min(size, room, _ENVELOPE_BYTES if operation == SEARCH_ENTRY else _MAX_READ)
    if lacks(p, data, wanted):
        return 0
    if read_message(p, state, data[:wanted]):
        return hand_back(p, size)
    if side.left:
        if size >= room:
            side.owed, size = size - room, side.left
        side.left -= size
    return size


@kernel
def _open_buffer(p: Record, side: Record, data: np.ndarray) -> int:
    """Use a buffer up to its first message, or all of it if it is encrypted."""
    if lacks(p, data, _LENGTH_BYTES) or len(data) < _LENGTH_BYTES:
        return 0
    size = _LENGTH_BYTES + be32(data, 0)
    if lacks(p, data, min(size, _WRAPPING_BYTES)):
        return 0
    token = data[_LENGTH_BYTES : min(size, _WRAPPING_BYTES)]
    if len(token) < _WRAP_BYTES:
        return reject(p)
    start, trailer = size, 0
    if be16(token, 0) == _WRAP_TOKEN:
        # The checksum follows the messages, but the sender may rotate some of it to the front.
        checksum, rotation = be16(token, 4), be16(token, 6)
        if not u8(token, 2) & _SEALED and rotation <= checksum:
            start, trailer = _WRAP_BYTES + rotation, checksum - rotation
    elif be32(token, 0) == _NTLM_SIGNATURE:
        start = _NTLM_BYTES
    elif u8(token, 0) == _OLD_TOKEN:
        _, at, end = ber.outermost(token, 0)
        at = ber.element(token, at, end)[2]
        if at + 6 > len(token) or be16(token, at) != _OLD_WRAP_TOKEN:
            return reject(p)
        if be16(token, at + 4) == _NOT_SEALED:
            start, trailer = at + _OLD_WRAP_BYTES, 1  # the least padding
    else:
        return reject(p)
    start += _LENGTH_BYTES
    continued = min(side.owed, max(size - trailer - start, 0))
    side.owed -= continued
    used = start + continued if start + continued < size - trailer else size
    side.left, side.trailer = size - used, trailer
    return used
