"""HTTP/1 messages (RFC 9112). The nth request and the nth final reply are parts of one event."""

import numpy as np

from flowjury.kernel import Record, kernel
from flowjury.packets.byteorder import u8
from flowjury.protocols.cursor import BLANK_LINE, LINE
from flowjury.protocols.gss import end_logon
from flowjury.protocols.http import HTTP, INFLATED, REPLY_BODY_BYTES
from flowjury.protocols.http.logons import read_logon
from flowjury.protocols.output import WHOLE, begin, extend, join, put_hex, put_number, put_text
from flowjury.protocols.parsing import (
    CR,
    FOREVER,
    LF,
    SPACE,
    constant,
    done,
    find,
    hand_back,
    lacks,
    number,
    reject,
    starts,
    trim,
    wait,
    which,
    words,
)

F = HTTP.ids()
REQUEST, REQUEST_END, REPLY, REPLY_END = 1, 2, 4, 8
REQUEST_BODY_BYTES = 4096
COMPRESSED_BYTES = 512  # of a reply's body: enough for the tables that precede its first bytes
MAX_METHOD, MAX_HEADER_NAMES = 32, 100

_HEAD, _BODY, _UNTIL_CLOSE, _CHUNK_LINE, _CHUNK, _TRAILER = range(6)
_SIDE = np.dtype(
    [(name, "i8") for name in ("count", "phase", "size", "total", "kept", "start", "compressed")],
    align=True,
)
# `heads` and `connects` have a bit for each of the last requests, by its number. `logon` is the
# number of the last that had credentials of NTLM or Kerberos.
_REQUESTS = [(name, "i8") for name in ("heads", "connects", "logon")]
STATE = np.dtype([("client", _SIDE), ("server", _SIDE), *_REQUESTS], True)
_PIPELINE = 63

_NO_FIELD = -1
_HEADERS = {  # the field that each fills, in a request and in a reply
    b"content-length": (_NO_FIELD, _NO_FIELD),
    b"transfer-encoding": (_NO_FIELD, _NO_FIELD),
    b"cookie": (_NO_FIELD, _NO_FIELD),
    b"authorization": (_NO_FIELD, _NO_FIELD),
    b"proxy-authorization": (_NO_FIELD, _NO_FIELD),
    b"www-authenticate": (_NO_FIELD, _NO_FIELD),
    b"proxy-authenticate": (_NO_FIELD, _NO_FIELD),
    b"upgrade": (F.upgrade, F.upgrade),
    b"host": (F.host, _NO_FIELD),
    b"user-agent": (F.user_agent, _NO_FIELD),
    b"referer": (F.referrer, _NO_FIELD),
    b"content-type": (F.request_content_type, F.response_content_type),
    b"content-encoding": (_NO_FIELD, F.response_encoding),
    b"content-disposition": (_NO_FIELD, F.filename),
    b"location": (F.location, F.location),
    b"server": (F.server, F.server),
}
_LENGTH, _ENCODING, _COOKIE, _AUTHORIZATION, _PROXY_AUTHORIZATION = range(5)
_AUTHENTICATE, _PROXY_AUTHENTICATE, _UPGRADE = range(5, 8)
_NAMES, _FIELDS = words(*_HEADERS), np.array(list(_HEADERS.values()))
_CHUNKED, _UNDECLARED = -2, -1  # as a body's length

_METHODS = words(b"GET", b"HEAD", b"CONNECT")
_GET, _HEAD_METHOD, _CONNECT = range(3)
_CHUNKED_WORD, _SCHEME, _VERSION = words(b"chunked"), words(b"http"), constant(b"HTTP/")
_INFLATED = words(*map(str.encode, INFLATED))
_COLON, _SLASH, _STAR = b":/*"
_VERSION_BYTES = len("HTTP/1.1")
_SWITCHING, _NO_CONTENT, _NOT_MODIFIED = 101, 204, 304
_UNAUTHORIZED = (401, 407)

_CAPITALS = b"ABCDEFGHIJKLMNOPQRSTUVWXYZ-_"
_TOKEN = _CAPITALS + _CAPITALS.lower() + b"0123456789!#$%&'*+.^`|~"
_IN_METHOD = np.array([[byte in usual for byte in range(256)] for usual in (_TOKEN, _CAPITALS)])


@kernel
def parse(p: Record, state: Record, data: np.ndarray) -> int:
    side = state.client if p.from_client else state.server
    if side.phase != _HEAD and (p.resumed or p.ended):
        if side.phase == _UNTIL_CLOSE:
            side.total = p.offset - side.start
        _end_body(p, side, not p.resumed)
    if side.phase != _HEAD:
        # Without its request, a reply to HEAD is known only by the next reply's coming at once.
        if p.from_client or side.kept or side.phase != _BODY or state.client.count >= side.count:
            return _body(p, side, data)
        if lacks(p, data, min(side.size, len(_VERSION))):
            return 0
        if not starts(data, _VERSION):
            return _body(p, side, data)
        _end_body(p, side, False)
    if not len(data):
        return 0
    if u8(data, 0) in (CR, LF) and not p.resumed:
        return 1
    return _request(p, state, data) if p.from_client else _reply(p, state, data)


@kernel
def _head_end(data: np.ndarray, line: int) -> int:
    """Where the body starts, or -1. `line` is the end of the first line."""
    while line < len(data):
        start, line = line + 1, find(data, LF, line + 1)
        if line < len(data) and (line == start or (line == start + 1 and u8(data, start) == CR)):
            return line + 1
    return -1


@kernel
def _request(p: Record, state: Record, data: np.ndarray) -> int:
    side, space = state.client, 0
    while space < min(len(data), MAX_METHOD) and _IN_METHOD[int(p.resumed), u8(data, space)]:
        space += 1
    if space < len(data) and (not space or u8(data, space) != SPACE):
        is_tunnel = side.count > state.server.count and state.connects >> side.count % _PIPELINE & 1
        return hand_back(p, 0) if is_tunnel else reject(p)
    line = find(data, LF, space)
    if line == len(data) and not p.cut:
        # A tunnel's first bytes may be letters, so those of a method are awaited one by one.
        return wait(p, len(data) + 1 if space == len(data) else LINE)
    method = which(data[:space], _METHODS)
    start, end = trim(data, space, line)
    version = end - _VERSION_BYTES
    has_version = version > start and u8(data, version - 1) == SPACE
    has_version = has_version and starts(data[version:], _VERSION)
    if has_version:
        start, end = trim(data, start, version)
    else:
        is_path = start < end and u8(data, start) in (_SLASH, _STAR)
        is_target = is_path or method == _CONNECT or which(data[start : start + 4], _SCHEME) == 0
        if not is_target or (line < len(data) and method != _GET):
            return reject(p)
        if line == len(data):
            end = find(data[:end], SPACE, start)
    body = _head_end(data, line) if has_version or line == len(data) else line + 1
    if body < 0 and not p.cut:
        return wait(p, BLANK_LINE)

    side.count = max(side.count, state.server.count) + 1
    bit = 1 << side.count % _PIPELINE
    state.heads = state.heads | bit if method == _HEAD_METHOD else state.heads & ~bit
    state.connects = state.connects | bit if method == _CONNECT else state.connects & ~bit
    row = begin(p, F.TABLE, WHOLE if p.datagram else REQUEST, side.count)
    put_text(p, row, F.method, data[:space])
    put_text(p, row, F.uri, data[start:end])
    if has_version:
        put_text(p, row, F.version, data[version + len(_VERSION) : version + _VERSION_BYTES])
    put_number(p, row, F.truncated, body < 0)
    headers = data[line + 1 : len(data) if body < 0 else body]
    put_text(p, row, F.headers, headers)
    length = _headers(p, state, row, headers, body >= 0, True)
    if p.datagram:
        return len(data)
    if body < 0:
        _end_body(p, side, False)
        return len(data)
    _begin_body(p, side, row, 0 if length == _UNDECLARED else length, body)
    return body


@kernel
def _reply(p: Record, state: Record, data: np.ndarray) -> int:
    if not starts(_VERSION, data[: len(_VERSION)]):
        return reject(p)
    line = find(data, LF, 0)
    body = _head_end(data, line)
    if body < 0 and not p.cut:
        return wait(p, BLANK_LINE)
    status = number(data[trim(data, _VERSION_BYTES, line)[0] : line], 10)
    if not 100 <= status <= 999:
        return reject(p)
    if status < 200 and status != _SWITCHING:
        return len(data) if body < 0 else body

    side = state.server
    # Whole replies may have gone in a gap. Few clients pipeline, so this answers the last request.
    side.count = max(side.count + 1, state.client.count if p.resumed else 0)
    bit = 1 << side.count % _PIPELINE if side.count <= state.client.count else 0
    row = begin(p, F.TABLE, WHOLE if p.datagram else REPLY, side.count)
    put_number(p, row, F.status_code, status)
    put_text(p, row, F.version, data[len(_VERSION) : _VERSION_BYTES])
    headers = data[line + 1 : len(data) if body < 0 else body]
    side.compressed = False
    length = _headers(p, state, row, headers, body >= 0, status == _SWITCHING)
    if state.logon == side.count:
        end_logon(p, side.count, status not in _UNAUTHORIZED)
    is_tunnel = state.connects & bit != 0 and status < 300
    if is_tunnel or state.heads & bit or status in (_SWITCHING, _NO_CONTENT, _NOT_MODIFIED):
        length = 0
    if body < 0:
        if length >= 0:
            put_number(p, row, F.response_body_len, length)
        _end_body(p, side, False)
        body = len(data)
    else:
        _begin_body(p, side, row, length, body)
    if status == _SWITCHING:
        return done(p)
    return hand_back(p, body) if is_tunnel else body


@kernel
def _headers(
    p: Record, state: Record, row: int, data: np.ndarray, is_whole: bool, upgrades: bool
) -> int:
    """Write the fields of the lines that are whole. Returns the length of the body."""
    length, found, count, at = _UNDECLARED, 0, 0, 0
    while at < len(data):
        line = find(data, LF, at)
        colon = find(data[:line], _COLON, at)
        name, at = data[at:colon], line + 1
        if colon == line or line == len(data):
            continue
        if p.from_client and count < MAX_HEADER_NAMES:
            put_text(p, row, F.header_names, name)
            count += 1
        header = which(name, _NAMES)
        if header < 0:
            continue
        start, end = trim(data, colon + 1, line)
        field = _FIELDS[header, 0 if p.from_client else 1]
        if field != _NO_FIELD and (header != _UPGRADE or upgrades):
            put_text(p, row, field, data[start:end])
            if field == F.response_encoding and not found >> header & 1:
                state.server.compressed = which(data[start:end], _INFLATED) >= 0
        elif header == _LENGTH and length == _UNDECLARED:
            length = number(data[start:end], 10)
        elif header == _ENCODING and not which(data[max(start, end - 7) : end], _CHUNKED_WORD):
            length = _CHUNKED
        elif _AUTHORIZATION <= header <= _PROXY_AUTHENTICATE:
            # A reply answers its request's credentials, or else challenges the next request.
            request = state.client.count
            if not p.from_client:
                request = state.server.count + (state.logon != state.server.count)
            if read_logon(p, data[start:end], request) and p.from_client:
                state.logon = request
        found |= 1 << header
    if p.from_client:
        has_credentials = found & (1 << _AUTHORIZATION | 1 << _PROXY_AUTHORIZATION) != 0
        if is_whole or found >> _COOKIE & 1:
            put_number(p, row, F.has_cookie, found >> _COOKIE & 1)
        if is_whole or has_credentials:
            put_number(p, row, F.has_authorization, has_credentials)
    return length


@kernel
def _begin_body(p: Record, side: Record, row: int, length: int, start: int) -> None:
    side.phase = _BODY if length >= 0 else _CHUNK_LINE if length == _CHUNKED else _UNTIL_CLOSE
    side.size = FOREVER if length == _UNDECLARED else length
    side.total, side.kept, side.start = max(length, 0), 0, p.offset + start
    if length >= 0:
        put_number(p, row, F.request_body_len if p.from_client else F.response_body_len, length)
    if not length:
        _end_body(p, side, False)


@kernel
def _end_body(p: Record, side: Record, is_counted: bool) -> None:
    side.phase = _HEAD
    row = extend(p, F.TABLE, REQUEST_END if p.from_client else REPLY_END, side.count)
    if is_counted:
        put_number(p, row, F.request_body_len if p.from_client else F.response_body_len, side.total)


@kernel
def _body(p: Record, side: Record, data: np.ndarray) -> int:
    if side.phase in (_CHUNK_LINE, _TRAILER):
        line = find(data, LF, 0)
        if line == len(data):
            return wait(p, LINE)
        start, end = trim(data, 0, line)
        if side.phase == _TRAILER and start == end:
            _end_body(p, side, True)
        elif side.phase == _CHUNK_LINE and start < end:
            side.size = number(data[start:end], 16)
            if side.size < 0:
                return reject(p)
            side.total += side.size
            side.phase = _CHUNK if side.size else _TRAILER
        return line + 1
    size, most = side.size, REQUEST_BODY_BYTES if p.from_client else REPLY_BODY_BYTES
    if side.compressed:
        most = COMPRESSED_BYTES
    wanted = min(size, most - side.kept)
    if lacks(p, data, wanted):
        return 0
    if wanted and len(data):
        row = extend(p, F.TABLE, 0, side.count)
        join(p, 0)
        if side.compressed:
            put_hex(p, row, F.response_body, data[:wanted])  # for `derived` to inflate
        else:
            put_text(p, row, F.body if p.from_client else F.response_body, data[:wanted])
    # What follows a gap must not pass for the body's next bytes.
    side.kept = side.kept + wanted if len(data) >= wanted else most
    if side.phase == _BODY:
        _end_body(p, side, False)
    elif side.phase == _CHUNK:
        side.phase = _CHUNK_LINE
    return size
