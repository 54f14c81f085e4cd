"""What SMB's commands do, in any version, and the notes that name shares and open files.

Each function takes the `CALL` that a command's header filled. Names are in UTF-16. A note's number
is a key above eight flags:

    under          key of             text
    a tree                            its path (the number is the share's type)
    a handle       this opening       the file's name
    a request      the handle         a new name

A request to connect or to open has the note that its reply will file under the tree or handle, so
that commands which are chained to it can use the request's key in their place.
"""

import numpy as np

from flowjury.core.lru_table import mix
from flowjury.kernel import Record, kernel
from flowjury.protocols import gss
from flowjury.protocols.memo import recall, remember
from flowjury.protocols.output import begin, extend, put_number, put_text, put_utf16
from flowjury.protocols.padded import le8, le16
from flowjury.protocols.rpc import pdus
from flowjury.protocols.rpc.pdus import connection
from flowjury.protocols.rpc.pipes import SCRATCH_END, read_pipe
from flowjury.protocols.smb import SMB, codes

F = SMB.ids()
ASKED, ANSWERED = 1, 2
MAX_NAME, CONTENT_BYTES = 4096, 256
UNSTATED = -1
TREE, HANDLE, REQUEST = range(3)
# Four names fit in `p.scratch` after RPC's part: a share's, a file's, and two that a command holds.
_PATH, _NAME, FIRST_NAME, SECOND_NAME = range(SCRATCH_END, SCRATCH_END + 4 * MAX_NAME, MAX_NAME)

CALL = np.dtype(
    [(name, "i8") for name in ("version", "session", "tree", "request", "handle", "status")], True
)

_FLAG_BITS, _KEY_MASK = 8, (1 << 54) - 1
_READ, _READ_AT_START, _WRITTEN, _WRITTEN_AT_START, _RPC = 1, 2, 4, 8, 16
_RENAMES, _WANTS_CONTENT = 32, 64
_DELETE_ON_CLOSE = 0x1000
_WRITE_ACCESS = 0x2 | 0x4 | 0x10000000 | 0x40000000  # write, append, generic all, generic write
_IPC = np.frombuffer(b"\\ipc$", np.uint8)
_LOWER_CASE = 0x20


@kernel
def key_of(p: Record, kind: int, owner: int, number: int) -> int:
    return mix(mix(mix(p.seed, kind), owner), number) & _KEY_MASK


@kernel
def _note(p: Record, key: int, place: int) -> tuple[int, int]:
    """A note's number, and where its text ends in `p.scratch`: before `place` if there is none."""
    value, size = recall(p, connection(p), key, p.scratch[place : place + MAX_NAME])
    return value, place + size


@kernel
def share_type(p: Record, call: Record) -> int:
    return recall(p, connection(p), call.tree, p.scratch[:0])[0]


@kernel
def awaits_rpc(p: Record, call: Record) -> bool:
    return recall(p, connection(p), call.request, p.scratch[:0])[0] & _RPC != 0


@kernel
def start(p: Record, call: Record, action: int, part: int) -> int:
    row = begin(p, F.TABLE, part, call.request)
    put_number(p, row, F.action, action)
    put_number(p, row, F.version, call.version)
    return row


@kernel
def _start_on_share(p: Record, call: Record, action: int, name: np.ndarray, is_named: bool) -> int:
    kind, end = _note(p, call.tree, _PATH)
    if kind == codes.PIPE and action >= codes.FILE_OPEN:
        action += codes.PIPE_OPEN - codes.FILE_OPEN
    row = start(p, call, action, ASKED)
    if kind:
        put_number(p, row, F.share_type, kind)
    if end > _PATH:
        put_utf16(p, row, F.path, p.scratch[_PATH:end])
    if end >= _PATH:  # the oldest notes are forgotten, and a share may be in use for weeks
        remember(p, connection(p), call.tree, kind, p.scratch[_PATH:end])
    if is_named:
        put_utf16(p, row, F.name, name[:MAX_NAME])
    return row


@kernel
def log_on(p: Record, call: Record, token: np.ndarray, is_plain: bool) -> int:
    """The row, or -1 for a step that holds no credentials."""
    if not is_plain and gss.read_token(p, token, call.session) != gss.CREDENTIALS:
        remember(p, connection(p), call.request, UNSTATED, token[:0])
        return -1
    remember(p, connection(p), call.request, call.session, token[:0])
    return start(p, call, codes.LOGON, ASKED)


@kernel
def logged_on(p: Record, call: Record, token: np.ndarray, is_guest: bool) -> None:
    # Credentials are known by the session that they were sent in. Kerberos sends them before the
    # server has numbered the session, and NTLM after.
    asked, size = recall(p, connection(p), call.request, token[:0])
    logon = call.session if size < 0 or asked == UNSTATED else asked
    gss.read_token(p, token, logon)
    if call.status != codes.MORE_PROCESSING_REQUIRED:
        gss.end_logon(p, logon, call.status == codes.SUCCESS)
        row = start(p, call, codes.LOGON, ANSWERED)
        put_number(p, row, F.status, call.status)
        if call.status == codes.SUCCESS:
            put_number(p, row, F.guest, is_guest)


@kernel
def connect(p: Record, call: Record, path: np.ndarray) -> None:
    kind, at = codes.PIPE, len(path) - 2 * len(_IPC)
    for place in range(len(_IPC)):
        if at < 0 or le16(path, at + 2 * place) | _LOWER_CASE != _IPC[place] | _LOWER_CASE:
            kind = codes.UNKNOWN_SHARE
    call.tree = call.request
    remember(p, connection(p), call.tree, kind, path[:MAX_NAME])
    _start_on_share(p, call, codes.TREE_CONNECT, path, False)


@kernel
def connected(p: Record, call: Record, kind: int) -> None:
    row, end = answer(p, call), _note(p, call.request, _PATH)[1]
    if call.status == codes.SUCCESS and codes.DISK <= kind <= codes.PRINT:
        put_number(p, row, F.share_type, kind)
        remember(p, connection(p), call.tree, kind, p.scratch[_PATH:end])


@kernel
def open_file(
    p: Record, call: Record, name: np.ndarray, access: int, disposition: int, options: int
) -> None:
    action = codes.FILE_DELETE if options & _DELETE_ON_CLOSE else codes.FILE_OPEN
    row = _start_on_share(p, call, action, name, True)
    if disposition != UNSTATED:
        put_number(p, row, F.disposition, disposition)
        put_number(p, row, F.write_access, access & _WRITE_ACCESS != 0)
    call.handle = call.request
    opening = key_of(p, HANDLE, call.request, p.offset)  # SMB 1 reuses handles and request numbers
    remember(p, connection(p), call.handle, opening << _FLAG_BITS, name[:MAX_NAME])


@kernel
def opened(p: Record, call: Record, size: int) -> None:
    row = answer(p, call)
    value, end = _note(p, call.request, _NAME)
    if call.status == codes.SUCCESS and call.handle:
        remember(p, connection(p), call.handle, value, p.scratch[_NAME:end])
        if size >= 0:
            put_number(p, row, F.size, size)


@kernel
def answer(p: Record, call: Record) -> int:
    row = extend(p, F.TABLE, ANSWERED, call.request)
    put_number(p, row, F.status, call.status)
    return row


@kernel
def delete(p: Record, call: Record, name: np.ndarray) -> None:
    """With no name, it is the call's open file."""
    if not len(name):
        name = p.scratch[_NAME : _note(p, call.handle, _NAME)[1]]
    _start_on_share(p, call, codes.FILE_DELETE, name, len(name) > 0)
    remember(p, connection(p), call.request, 0, name[:0])


@kernel
def rename(p: Record, call: Record, old: np.ndarray, new: np.ndarray) -> None:
    """With no old name, it is the call's open file."""
    note = 0
    if not len(old):
        old = p.scratch[_NAME : _note(p, call.handle, _NAME)[1]]
        note = call.handle << _FLAG_BITS | _RENAMES
    row = _start_on_share(p, call, codes.FILE_RENAME, new, len(new) > 0)
    if len(old):
        put_utf16(p, row, F.prev_name, old[:MAX_NAME])
    remember(p, connection(p), call.request, note, new[:MAX_NAME])


@kernel
def transfer(
    p: Record, call: Record, action: int, offset: int, data: np.ndarray, size: int
) -> None:
    """A request to read, or one to write `size` bytes that begin with `data`.

    action: FILE_READ, FILE_WRITE, or PIPE_WRITE for a write whose reply is read at once.
    """
    before, end = _note(p, call.handle, _NAME)
    name, kind = p.scratch[_NAME:end], share_type(p, call)
    value = before or call.handle << _FLAG_BITS
    is_pipe, is_read = kind == codes.PIPE or action == codes.PIPE_WRITE, action == codes.FILE_READ
    if is_pipe and le8(data, 0) == pdus.VERSION and not value & _WRITTEN:
        value |= _RPC
    if (is_pipe or kind == codes.UNKNOWN_SHARE) and pdus.pdu_length(data):
        value |= _RPC
    first, at_start = (_READ, _READ_AT_START) if is_read else (_WRITTEN, _WRITTEN_AT_START)
    is_start = not offset and not is_pipe and (is_read or size > 0)
    note = call.handle << _FLAG_BITS
    if value & _RPC:
        if action != codes.FILE_WRITE:
            remember(p, connection(p), call.request, note | _RPC, data[:0])
        if size:
            read_pipe(p, data, size, value >> _FLAG_BITS, name)
    elif not value & first or (is_start and not value & at_start):
        value |= first | at_start if is_start else first
        action = codes.FILE_READ if is_read else codes.FILE_WRITE
        row = _start_on_share(p, call, action, name, len(name) > 0)
        if is_start and is_read:
            note |= _WANTS_CONTENT
        elif is_start and len(data):
            put_text(p, row, F.content, data[:CONTENT_BYTES])
        remember(p, connection(p), call.request, note, data[:0])
    elif recall(p, connection(p), call.request, data[:0])[0]:
        remember(p, connection(p), call.request, 0, data[:0])
    if value != before:
        remember(p, connection(p), call.handle, value, name)


@kernel
def replied(p: Record, call: Record, data: np.ndarray, size: int) -> None:
    """The reply to a transfer, a deletion or a renaming. It has `size` bytes that were read."""
    note, end = _note(p, call.request, FIRST_NAME)
    if end < FIRST_NAME:
        return
    handle = note >> _FLAG_BITS
    value, name_end = _note(p, handle, _NAME)
    is_done = call.status in (codes.SUCCESS, codes.BUFFER_OVERFLOW)
    if note & _RPC:
        if is_done and size:
            read_pipe(p, data, size, value >> _FLAG_BITS, p.scratch[_NAME:name_end])
        return
    row = answer(p, call)
    if is_done and note & _WANTS_CONTENT and len(data):
        put_text(p, row, F.content, data[:CONTENT_BYTES])
    elif is_done and note & _RENAMES:
        remember(p, connection(p), handle, value, p.scratch[FIRST_NAME:end])


@kernel
def continue_transaction(p: Record, call: Record) -> bool:
    """Give the call the pipe of the request that it continues, if that holds RPC."""
    note = recall(p, connection(p), call.request, p.scratch[:0])[0]
    call.handle = note >> _FLAG_BITS
    return note & _RPC != 0
