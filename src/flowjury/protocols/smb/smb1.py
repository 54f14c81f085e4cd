"""The commands of SMB 1 (MS-CIFS and MS-SMB, section 2.2).

A command has `words` of parameters, and then bytes from `at` on. Offsets count from the header.
"""

import numpy as np

from flowjury.kernel import Record, kernel
from flowjury.protocols.output import put_utf16
from flowjury.protocols.padded import le8, le16, le32, le64
from flowjury.protocols.smb import actions, codes
from flowjury.protocols.smb.actions import (
    FIRST_NAME,
    HANDLE,
    MAX_NAME,
    REQUEST,
    SECOND_NAME,
    TREE,
    UNSTATED,
    F,
    key_of,
)

HEADER_BYTES = 32
_COMMAND, _STATUS, _FLAGS, _FLAGS2, _TID, _PID, _UID, _MID = 4, 5, 9, 10, 24, 26, 28, 30
_IS_REPLY, _IS_UNICODE, _IS_GUEST = 0x80, 0x8000, 0x1

_DELETE_DIRECTORY, _OPEN, _CREATE, _DELETE, _RENAME = 0x01, 0x02, 0x03, 0x06, 0x07
_READ, _WRITE, _CREATE_NEW, _LOCKING_ANDX = 0x0A, 0x0B, 0x0F, 0x24
_TRANSACTION, _TRANSACTION_SECONDARY, _TRANSACTION2 = 0x25, 0x26, 0x32
_WRITE_AND_CLOSE, _OPEN_ANDX, _READ_ANDX, _WRITE_ANDX = 0x2C, 0x2D, 0x2E, 0x2F
_SESSION_SETUP, _LOGOFF, _TREE_CONNECT = 0x73, 0x74, 0x75
_NT_TRANSACT, _NT_CREATE, _NT_RENAME = 0xA0, 0xA2, 0xA5
_ANDX = (
    *(_LOCKING_ANDX, _OPEN_ANDX, _READ_ANDX, _WRITE_ANDX),
    *(_SESSION_SETUP, _LOGOFF, _TREE_CONNECT, _NT_CREATE),
)
_OLD_OPENS = (_OPEN, _CREATE, _CREATE_NEW)
_WRITES = (_WRITE, _WRITE_AND_CLOSE, _WRITE_ANDX)
_MAX_CHAIN = 16

_TOKEN_SETUP_BYTES, _TOKEN_REPLY_BYTES, _NT_SETUP_BYTES = 24, 8, 26  # of a log-on's words
_TRANSACT_PIPE, _RAW_WRITE_PIPE, _WRITE_PIPE = 0x26, 0x31, 0x37
_SET_FILE_INFORMATION, _NT_TRANSACT_CREATE = 0x08, 0x01
_DISPOSITION_LEVELS, _RENAME_LEVEL = (0x102, 1013), 1010
_RAW_MESSAGE_START = 0x0C  # a write mode in which two bytes of length go before the data
_IPC_SERVICE, _PRINT_SERVICE = b"IL"


@kernel
def _request_key(p: Record, message: np.ndarray, command: int) -> int:
    command = _TRANSACTION if command == _TRANSACTION_SECONDARY else command
    return key_of(p, REQUEST, command, le16(message, _PID) << 16 | le16(message, _MID))


@kernel
def read_header(p: Record, call: Record, message: np.ndarray) -> bool:
    """Fill the call. Returns whether the whole message is needed."""
    command = le8(message, _COMMAND)
    p.from_client = not le8(message, _FLAGS) & _IS_REPLY
    call.version, call.session, call.handle = 1, le16(message, _UID), 0
    call.request = _request_key(p, message, command)
    call.tree = key_of(p, TREE, 0, le16(message, _TID))
    if not p.from_client:
        return command == _SESSION_SETUP or actions.awaits_rpc(p, call)
    return command not in _WRITES or actions.share_type(p, call) == codes.PIPE


@kernel
def read_commands(p: Record, call: Record, message: np.ndarray) -> None:
    command, block = le8(message, _COMMAND), HEADER_BYTES
    for _ in range(_MAX_CHAIN):
        at = block + 1 + 2 * le8(message, block)
        if at > len(message):
            return
        words = message[block + 1 : at]
        is_last = command not in _ANDX or le8(words, 0) == 0xFF or le16(words, 2) < at
        call.request = _request_key(p, message, command)
        call.status = le32(message, _STATUS) if is_last else codes.SUCCESS
        if not p.from_client:
            _reply(p, call, message, command, words, at + 2)
        elif command == _SESSION_SETUP:
            _session_setup(p, call, message, words, at + 2)
        elif not _by_name(p, call, message, command, words, at + 2):
            _by_handle(p, call, message, command, words, at + 2)
        if is_last:
            return
        command, block = le8(words, 0), le16(words, 2)


@kernel
def _string(p: Record, message: np.ndarray, at: int, place: int) -> tuple[int, int]:
    """Copy a string to `p.scratch[place:]` as UTF-16. Returns its end there, and what follows it.

    One that lacks its NUL is empty, unless it ends a message that is whole.
    """
    width = 2 if le16(message, _FLAGS2) & _IS_UNICODE else 1
    at, end = at + at % width, place
    while at + width <= len(message):
        low, high = le8(message, at), le8(message, at + 1) if width == 2 else 0
        at += width
        if not low | high:
            return end, at
        if end < place + MAX_NAME:
            p.scratch[end], p.scratch[end + 1] = low, high
            end += 2
    return place if p.cut else end, at


@kernel
def _session_setup(
    p: Record, call: Record, message: np.ndarray, words: np.ndarray, at: int
) -> None:
    is_plain, size = len(words) != _TOKEN_SETUP_BYTES, le16(words, 14)
    row = actions.log_on(p, call, message[at : at + size], is_plain)
    if row < 0 or not len(words):
        return
    at += size + (le16(words, 16) if len(words) == _NT_SETUP_BYTES else 0)  # past the passwords
    if is_plain:
        end, at = _string(p, message, at, FIRST_NAME)
        put_utf16(p, row, F.username, p.scratch[FIRST_NAME:end])
        at = _string(p, message, at, FIRST_NAME)[1]
    put_utf16(p, row, F.native_os, p.scratch[FIRST_NAME : _string(p, message, at, FIRST_NAME)[0]])


@kernel
def _by_name(
    p: Record, call: Record, message: np.ndarray, command: int, words: np.ndarray, at: int
) -> bool:
    """Returns whether the command is one that names a share or a file."""
    access, disposition, options = 0, UNSTATED, 0
    if command == _TREE_CONNECT:
        at += le16(words, 6)
    elif command == _NT_CREATE:
        access, disposition, options = le32(words, 15), le32(words, 35), le32(words, 39)
    elif command == _NT_TRANSACT and le16(words, 36) == _NT_TRANSACT_CREATE:
        at = le32(words, 23)
        access, disposition = le32(message, at + 8), le32(message, at + 28)
        options, at = le32(message, at + 32), at + 53
        message = message[: at + at % 2 + le32(message, at - 9)]  # this name has no NUL
    elif command in _OLD_OPENS or command in (_DELETE, _DELETE_DIRECTORY, _RENAME, _NT_RENAME):
        at += 1  # a byte that tells the format
    elif command != _OPEN_ANDX:
        return False
    end, at = _string(p, message, at, FIRST_NAME)
    name = p.scratch[FIRST_NAME:end]
    if command == _TREE_CONNECT:
        actions.connect(p, call, name)
    elif command in (_DELETE, _DELETE_DIRECTORY):
        actions.delete(p, call, name)
    elif command in (_RENAME, _NT_RENAME):
        end = _string(p, message, at + 1, SECOND_NAME)[0]
        actions.rename(p, call, name, p.scratch[SECOND_NAME:end])
    elif len(name) or not p.cut:
        actions.open_file(p, call, name, access, disposition, options)
    return True


@kernel
def _by_handle(
    p: Record, call: Record, message: np.ndarray, command: int, words: np.ndarray, at: int
) -> None:
    action, fid, offset, size = codes.FILE_WRITE, le16(words, 0), le32(words, 4), 0
    if command == _READ:
        action = codes.FILE_READ
    elif command in (_WRITE, _WRITE_AND_CLOSE):
        at, size = at + (3 if command == _WRITE else 1), le16(words, 2)
    elif command == _READ_ANDX:
        action, fid, offset = codes.FILE_READ, le16(words, 4), le32(words, 6) | le32(words, 20)
    elif command == _WRITE_ANDX:
        fid, offset = le16(words, 4), le32(words, 6) | le32(words, 24)
        at, size = le16(words, 22), le16(words, 18) << 16 | le16(words, 20)
        if le16(words, 14) & _RAW_MESSAGE_START == _RAW_MESSAGE_START and size >= 2:
            at, size = at + 2, size - 2
    elif command == _TRANSACTION and le16(words, 28) in (
        _TRANSACT_PIPE,
        _RAW_WRITE_PIPE,
        _WRITE_PIPE,
    ):
        action, fid, at, size = codes.PIPE_WRITE, le16(words, 30), le16(words, 24), le16(words, 22)
    elif command == _TRANSACTION_SECONDARY and actions.continue_transaction(p, call):
        action, at, size = codes.PIPE_WRITE, le16(words, 12), le16(words, 10)
    elif command == _TRANSACTION2 and le16(words, 28) == _SET_FILE_INFORMATION:
        parameters, info = message[le16(words, 20) :], message[le16(words, 24) :]
        call.handle = key_of(p, HANDLE, 0, le16(parameters, 0))
        if le16(parameters, 2) in _DISPOSITION_LEVELS and le8(info, 0):
            actions.delete(p, call, info[:0])
        elif le16(parameters, 2) == _RENAME_LEVEL and 12 + le32(info, 8) <= len(info):
            actions.rename(p, call, info[:0], info[12:][: le32(info, 8)])
        return
    else:
        return
    call.handle = call.handle or key_of(p, HANDLE, 0, fid)
    actions.transfer(p, call, action, offset, message[at : at + size], size)


@kernel
def _reply(
    p: Record, call: Record, message: np.ndarray, command: int, words: np.ndarray, at: int
) -> None:
    if command == _SESSION_SETUP:
        size = le16(words, 6) if len(words) == _TOKEN_REPLY_BYTES else 0
        actions.logged_on(p, call, message[at : at + size], le16(words, 4) & _IS_GUEST != 0)
    elif command == _TREE_CONNECT:
        service = le8(message, at)
        kind = codes.PRINT if service == _PRINT_SERVICE else codes.DISK if service else 0
        actions.connected(p, call, codes.PIPE if service == _IPC_SERVICE else kind)
    elif command in _OLD_OPENS or command in (_OPEN_ANDX, _NT_CREATE, _NT_TRANSACT):
        fid, size = le16(words, 0), UNSTATED
        if command == _OPEN_ANDX:
            fid, size = le16(words, 4), le32(words, 12)
        elif command == _NT_CREATE:
            fid, size = le16(words, 5), le64(words, 55)
        elif command == _NT_TRANSACT:
            words = message[le32(words, 15) :][: le32(words, 11)]
            fid, size = le16(words, 2), le64(words, 56)
            words = words[: len(words) if len(words) >= 64 else 0]
        call.handle = key_of(p, HANDLE, 0, fid) if len(words) else 0
        actions.opened(p, call, size)
    else:
        size = 0
        if command == _READ:
            at, size = at + 3, le16(words, 0)
        elif command == _READ_ANDX:
            at, size = le16(words, 12), le16(words, 14) << 16 | le16(words, 10)
        elif command == _TRANSACTION:
            at, size = le16(words, 14), le16(words, 12)
        actions.replied(p, call, message[at : at + size], size)
