"""SMB's framing (RFC 1002, section 4.3): which messages there are, and how much of each is read."""

import numpy as np

from flowjury.kernel import Record, kernel
from flowjury.packets.byteorder import be32, u8, word
from flowjury.protocols.output import WHOLE
from flowjury.protocols.parsing import lacks, reject
from flowjury.protocols.smb import actions, codes, smb1, smb2

# `left` is what remains of a frame of compounded commands, each of which is read as a message.
_SIDE = np.dtype([("call", actions.CALL), ("left", "i8")], align=True)
STATE = np.dtype([("client", _SIDE), ("server", _SIDE), ("is_encrypted", "?")], align=True)

_FRAME_HEADER, _MAGIC_BYTES, _LENGTH_MASK = 4, 4, 0xFFFFFF
_SESSION_MESSAGE, _SESSION_REQUEST, _KEEP_ALIVE, _MAX_SESSION_PACKET = 0x00, 0x81, 0x85, 512
_COMPRESSED, _ENCRYPTED, _SMB2, _SMB1 = (word(bytes([n]) + b"SMB") for n in range(0xFC, 0x100))
_HEAD_BYTES, _MAX_READ = 1024, (1 << 16) + 1024


@kernel
def parse(p: Record, state: Record, data: np.ndarray) -> int:
    side = state.client if p.from_client else state.server
    at, size, call = 0, 0 if p.resumed else side.left, side.call
    if not size:
        if lacks(p, data, _FRAME_HEADER) or len(data) < _FRAME_HEADER:
            return 0
        at, kind, size = _FRAME_HEADER, u8(data, 0), be32(data, 0) & _LENGTH_MASK
        is_netbios = _SESSION_REQUEST <= kind <= _KEEP_ALIVE and size < _MAX_SESSION_PACKET
        if is_netbios and not (p.resumed and size):
            side.left = 0
            return at + size
        if kind != _SESSION_MESSAGE or size < smb1.HEADER_BYTES:
            return reject(p)
    if lacks(p, data, at + min(size, smb2.HEADER_BYTES)):
        return 0
    message = data[at : at + size]
    magic = be32(message, 0) if len(message) >= _MAGIC_BYTES else 0
    if magic not in (_COMPRESSED, _ENCRYPTED, _SMB2, _SMB1):
        return reject(p)

    length = size
    is_smb2 = magic == _SMB2 and len(message) >= smb2.HEADER_BYTES
    if is_smb2 or (magic == _SMB1 and len(message) >= smb1.HEADER_BYTES):
        if is_smb2:
            length = smb2.command_length(message, size)
            is_wanted = smb2.read_header(p, call, message, at == 0)
        else:
            is_wanted = smb1.read_header(p, call, message)
        wanted = min(length, _MAX_READ if is_wanted else _HEAD_BYTES)
        if lacks(p, data, at + wanted):
            return 0
        if is_smb2 and p.from_client:
            smb2.read_request(p, call, message[:wanted])
        elif is_smb2:
            smb2.read_reply(p, call, message[:wanted])
        else:
            smb1.read_commands(p, call, message[:wanted])
    elif magic == _ENCRYPTED and not state.is_encrypted:
        # Other sessions and shares of the connection may stay in the clear, so reading goes on.
        state.is_encrypted, call.version = True, 2
        actions.start(p, call, codes.ENCRYPTED, WHOLE)
    side.left = size - length
    return at + length
