"""The commands of SMB 2 and 3 (MS-SMB2, section 2.2). Offsets count from the header's start."""

import numpy as np

from flowjury.kernel import Record, kernel
from flowjury.protocols.padded import le8, le16, le32, le64
from flowjury.protocols.smb import actions, codes
from flowjury.protocols.smb.actions import HANDLE, REQUEST, TREE, key_of

HEADER_BYTES = 64
_STATUS, _COMMAND, _FLAGS, _NEXT_COMMAND, _MESSAGE_ID, _TREE_ID, _SESSION_ID = (
    *range(8, 28, 4),
    36,
    40,
)
_IS_REPLY, _IS_RELATED, _IS_GUEST = 0x1, 0x4, 0x1
_SESSION_SETUP, _TREE_CONNECT, _CREATE, _READ, _WRITE, _IOCTL, _SET_INFO = 1, 3, 5, 8, 9, 11, 17
_PIPE_TRANSCEIVE = 0x0011C017
_FILE_INFO, _RENAMES, _DISPOSITIONS = 1, (10, 65), (13, 64)  # classes, each with its Ex form
_FILE_ID_BYTES, _CREATE_BYTES = 16, 56


@kernel
def command_length(message: np.ndarray, frame: int) -> int:
    length = le32(message, _NEXT_COMMAND)
    return length if HEADER_BYTES <= length <= frame - HEADER_BYTES else frame


@kernel
def read_header(p: Record, call: Record, message: np.ndarray, is_chained: bool) -> bool:
    """Fill the call, which may be done again. Returns whether the whole message is needed."""
    flags, command = le32(message, _FLAGS), le16(message, _COMMAND)
    p.from_client = not flags & _IS_REPLY
    call.version, call.status = 2, le32(message, _STATUS)
    call.request = key_of(p, REQUEST, command, le64(message, _MESSAGE_ID))
    if not (is_chained and flags & _IS_RELATED):
        call.session, call.handle = le64(message, _SESSION_ID), 0
        call.tree = key_of(p, TREE, call.session, le32(message, _TREE_ID))
    if not p.from_client:
        return command == _SESSION_SETUP or actions.awaits_rpc(p, call)
    return command != _WRITE or actions.share_type(p, call) == codes.PIPE


@kernel
def _handle(p: Record, call: Record, body: np.ndarray, at: int) -> int:
    """The volatile half of a file's id is unique in its session."""
    return key_of(p, HANDLE, call.session, le64(body, at + 8))


@kernel
def read_request(p: Record, call: Record, message: np.ndarray) -> None:
    command, body = le16(message, _COMMAND), message[HEADER_BYTES:]
    if command == _SESSION_SETUP:
        actions.log_on(p, call, message[le16(body, 12) :][: le16(body, 14)], False)
    elif command == _TREE_CONNECT:
        path = message[le16(body, 4) :][: le16(body, 6)]
        actions.connect(p, call, path[: len(path) if len(path) == le16(body, 6) else 0])
    elif command == _CREATE:
        name = message[le16(body, 44) :][: le16(body, 46)]
        if len(body) >= _CREATE_BYTES and len(name) == le16(body, 46):
            actions.open_file(p, call, name, le32(body, 24), le32(body, 36), le32(body, 40))
    elif command in (_READ, _WRITE, _IOCTL, _SET_INFO):
        at = 8 if command == _IOCTL else 16
        if len(body) < at + _FILE_ID_BYTES:
            return
        call.handle = call.handle or _handle(p, call, body, at)
        if command == _SET_INFO:
            _set_info(p, call, body, message[le16(body, 8) :][: le32(body, 4)])
            return
        action, start, size = codes.FILE_READ, 0, 0
        if command == _WRITE:
            action, start, size = codes.FILE_WRITE, le16(body, 2), le32(body, 4)
        elif command == _IOCTL:
            action, start, size = codes.PIPE_WRITE, le32(body, 24), le32(body, 28)
        if command != _IOCTL or le32(body, 4) == _PIPE_TRANSCEIVE:
            actions.transfer(p, call, action, le64(body, 8), message[start:][:size], size)


@kernel
def _set_info(p: Record, call: Record, body: np.ndarray, info: np.ndarray) -> None:
    if le8(body, 2) != _FILE_INFO:
        return
    if le8(body, 3) in _RENAMES:
        name = info[20:][: le32(info, 16)]
        actions.rename(p, call, info[:0], name[: len(name) if len(name) == le32(info, 16) else 0])
    elif le8(body, 3) in _DISPOSITIONS and le8(info, 0) & 1:
        actions.delete(p, call, info[:0])


@kernel
def read_reply(p: Record, call: Record, message: np.ndarray) -> None:
    command, body = le16(message, _COMMAND), message[HEADER_BYTES:]
    if call.status == codes.PENDING:  # the final reply has the same message id
        return
    if command == _SESSION_SETUP:
        token = message[le16(body, 4) :][: le16(body, 6)]
        actions.logged_on(p, call, token, le16(body, 2) & _IS_GUEST != 0)
    elif command == _TREE_CONNECT:
        actions.connected(p, call, le8(body, 2))
    elif command == _CREATE:
        call.handle = _handle(p, call, body, 64) if len(body) >= 64 + _FILE_ID_BYTES else 0
        actions.opened(p, call, le64(body, 48))
    elif command in (_READ, _WRITE, _IOCTL, _SET_INFO):
        start = size = 0
        if command == _READ:
            start, size = le8(body, 2), le32(body, 4)
        elif command == _IOCTL:
            start, size = le32(body, 32), le32(body, 36)
        actions.replied(p, call, message[start:][:size], size)
