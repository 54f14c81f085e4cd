"""JSON-RPC messages, read just far enough to find a method of mining and who calls it."""

import numpy as np

from flowjury.kernel import Record, kernel
from flowjury.packets.byteorder import u8
from flowjury.protocols.cursor import LINE
from flowjury.protocols.mining import FROM_MINER, LOGINS, METHODS, MINING
from flowjury.protocols.native import clear
from flowjury.protocols.output import WHOLE, begin, put_number, put_text
from flowjury.protocols.parsing import SPACE, reject, wait, which
from flowjury.protocols.text.lines import MAX_NAME, line_size, vocabulary

F = MINING.ids()

_KEYS, K = vocabulary(
    *("method", "worker", "params"),
    *("login", "agent", "rigid", "algo", "job_id", "nonce", "blob"),  # these are in `params`
)
_FOUND = np.dtype(
    [("keys", "i4"), *((name, "i4", (len(_KEYS),)) for name in ("starts", "ends"))], align=True
)
STATE = np.dtype(
    [
        ("methods", "i8"),  # a bit for each that has been used
        ("found", _FOUND),  # in the message at hand
        ("speakers", "i1"),
    ],
    align=True,
)

_METHODS = vocabulary(*METHODS)[0]
_LOGIN, _SUBMIT, _JOB, _SUBSCRIBE = (
    METHODS.index(name) for name in ("login", "submit", "job", "mining.subscribe")
)
_LOGINS, _FROM_MINER, _BOTH_SPEAKERS = len(LOGINS), len(FROM_MINER), 3
_MAX_MESSAGE = 8192
_OPEN, _CLOSE, _OPEN_LIST, _CLOSE_LIST, _QUOTE, _BACKSLASH, _COLON, _COMMA = b'{}[]"\\:,'


@kernel
def parse(p: Record, state: Record, data: np.ndarray) -> int:
    is_sure = state.methods != 0 and not p.resumed
    state.speakers |= 1 if p.from_client else 2
    if is_sure and u8(data, 0) != _OPEN:
        return 1 if u8(data, 0) <= SPACE else line_size(p, data)
    # Pools answer only whole messages, so other JSON that is answered is given up at once.
    if u8(data, 0) != _OPEN or (not state.methods and state.speakers == _BOTH_SPEAKERS):
        return reject(p)
    found = state.found
    size = _scan(found, data[:_MAX_MESSAGE])
    if not size and len(data) < _MAX_MESSAGE and not p.cut:
        return wait(p, LINE)
    method = _method(found, data)
    if method < 0 and not is_sure:
        return reject(p)
    size = size if size else line_size(p, data)
    if size and method >= 0 and (method < _LOGINS or not state.methods >> method & 1):
        state.methods |= 1 << method
        p.from_client = method < _FROM_MINER
        row = begin(p, F.TABLE, WHOLE, 0)
        put_number(p, row, F.method, method)
        if method <= _SUBSCRIBE:
            _put(p, row, F.agent if method == _SUBSCRIBE else F.user, found, K.params, data)
        _put(p, row, F.user, found, K.login, data)
        _put(p, row, F.worker, found, K.worker, data)
        _put(p, row, F.worker, found, K.rigid, data)
        _put(p, row, F.agent, found, K.agent, data)
    return size


@kernel
def _put(p: Record, row: int, field: int, found: Record, key: int, data: np.ndarray) -> None:
    if found.starts[key] < found.ends[key]:
        put_text(p, row, field, data[found.starts[key] : found.ends[key]][:MAX_NAME])


@kernel
def _method(found: Record, data: np.ndarray) -> int:
    """Its number, or -1. Any service may have a "login" or a "job", so those need their keys."""
    method = which(data[found.starts[K.method] : found.ends[K.method]], _METHODS)
    keys = found.keys
    if method == _LOGIN:
        tells = keys >> K.login & (keys >> K.agent | keys >> K.algo | keys >> K.rigid)
    elif method in (_SUBMIT, _JOB):
        tells = keys >> K.job_id & (keys >> K.nonce | keys >> K.blob)
    else:
        tells = 1
    return method if tells & 1 else -1


@kernel
def _scan(found: Record, data: np.ndarray) -> int:
    """Find the keys and their strings. Returns the object's size, or 0 if it does not end.

    Where `params` is a list, its string is the first item. The second is the password.
    """
    clear(found)
    depth, key, outer, start, end, at = 0, -1, -1, 0, 0, 0
    while at < len(data):
        byte = u8(data, at)
        at += 1
        if byte == _QUOTE:
            start = at
            while at < len(data) and u8(data, at) != _QUOTE:
                at += 2 if u8(data, at) == _BACKSLASH else 1
            end, at = at, at + 1
            if key >= 0 and end < len(data):
                found.starts[key], found.ends[key] = start, end
            key = -1
        elif byte == _COLON:
            key = which(data[start:end], _KEYS)
            if depth == 1:
                outer = key
            in_params = depth == 2 and outer == K.params and (key > K.params or key == K.worker)
            if in_params or (depth == 1 and 0 <= key <= K.params):
                found.keys |= 1 << key
            else:
                key = -1
        elif byte in (_OPEN, _OPEN_LIST):
            depth += 1
            if not (byte == _OPEN_LIST and depth == 2 and key == K.params):
                key = -1
        elif byte in (_CLOSE, _CLOSE_LIST):
            depth, key = depth - 1, -1
            if not depth:
                return at
        elif byte == _COMMA:
            key = -1
    return 0
