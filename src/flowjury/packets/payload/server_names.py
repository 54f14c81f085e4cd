"""The host that a TLS hello or an HTTP request asks for.

A flow's name is needed before the meter, in every run. The parsers of events work after it, and
cost too much to compile and to run for one field, so this reads that field alone.

Each reader spells the name and returns its length, or else returns NO_NAME, MORE or OTHER.
"""

import numpy as np

from flowjury.kernel import kernel
from flowjury.packets.byteorder import be16, be32, be64, u8, word
from flowjury.packets.payload.name_table import MAX_NAME, lower

NO_NAME, MORE, OTHER = 0, -1, -2  # it asks for none; more bytes must come; it is something else
TLS_HANDSHAKE = 22

_RECORD_HEADER, _TLS_MAJOR_VERSION, _CLIENT_HELLO, _SERVER_NAME_EXTENSION = 5, 3, 1, 0
_SESSION_ID_AT = 38  # after the message's header, the version and the random
_CR, _LF, _SPACE, _COLON, _DOT, _SLASH, _AT_SIGN, _BRACKET = b"\r\n :./@["
_CONNECT, _VERSION, _HOST, _SLASHES = map(word, (b"CONNECT ", b"HTTP", b"host", b"//"))
_VERSION_BYTES, _MAX_METHOD, _LOWER_CASE = len(" HTTP/1.1"), 32, 0x20202020


def _byte_class(members: bytes) -> np.ndarray:
    return np.isin(np.arange(256), list(members))


_CAPITALS, _DIGITS = b"ABCDEFGHIJKLMNOPQRSTUVWXYZ", b"0123456789"
CAPITAL = _byte_class(_CAPITALS)
_DIGIT, _LETTER = _byte_class(_DIGITS), _byte_class(_CAPITALS + _CAPITALS.lower())
_IN_USUAL_METHOD = _byte_class(_CAPITALS + b"-_")
_IN_METHOD = _LETTER | _byte_class(_DIGITS + b"!#$%&'*+-.^_`|~")
_BLANK = _byte_class(b" \t\r")
_IN_IPV6 = _byte_class(_DIGITS + b"abcdefABCDEF:.")
_STARTS_TARGET, _ENDS_AUTHORITY = _byte_class(b"/*hH"), _byte_class(b"/?#\\")


@kernel
def spell_host(host: np.ndarray, spelling: np.ndarray) -> int:
    """In lower case, without a port or a final dot. An address is no name."""
    start, end, colons, unlike_ipv6 = 0, len(host), 0, 0
    while start < end and _BLANK[u8(host, start)]:
        start += 1
    while start < end and _BLANK[u8(host, end - 1)]:
        end -= 1
    for at in range(start, end):
        colons += u8(host, at) == _COLON
        unlike_ipv6 += not _IN_IPV6[u8(host, at)]
    if start == end or u8(host, start) == _BRACKET or (colons > 1 and not unlike_ipv6):
        return NO_NAME
    port = end - 1
    while port > start and _DIGIT[u8(host, port)]:
        port -= 1
    if u8(host, port) == _COLON:
        end = port
    if start < end and u8(host, end - 1) == _DOT:
        end -= 1
    if end - start > MAX_NAME:
        return NO_NAME
    is_ipv4 = True
    for at in range(start, end):
        spelling[at - start] = lower(u8(host, at))
        is_ipv4 &= _DIGIT[u8(host, at)] or u8(host, at) == _DOT
    return NO_NAME if is_ipv4 else end - start


@kernel
def hello_name(hello: np.ndarray, spelling: np.ndarray) -> int:
    """From the start of a ClientHello message (RFC 8446 4.1.2, RFC 6066 3)."""
    if len(hello) and u8(hello, 0) != _CLIENT_HELLO:
        return OTHER
    if len(hello) <= _SESSION_ID_AT:
        return MORE
    size = 4 + (be32(hello, 0) & 0xFFFFFF)
    end, lacking = min(size, len(hello)), MORE if len(hello) < size else NO_NAME
    at = _SESSION_ID_AT + 1 + u8(hello, _SESSION_ID_AT)
    if at + 2 > end:
        return lacking
    at += 2 + be16(hello, at)  # cipher suites
    if at >= end:
        return lacking
    at += 3 + u8(hello, at)  # compression methods, length of the extensions
    while at + 9 <= end:
        if be16(hello, at) == _SERVER_NAME_EXTENSION:
            stop = at + 9 + be16(hello, at + 7)
            return spell_host(hello[at + 9 : stop], spelling) if stop <= end else lacking
        at += 4 + be16(hello, at + 2)
    return lacking


@kernel
def tls_name(data: np.ndarray, joined: np.ndarray, spelling: np.ndarray) -> int:
    """From TLS records. A hello that spans several is put together in `joined`."""
    at = size = 0
    while at + _RECORD_HEADER <= len(data):
        if be16(data, at) != TLS_HANDSHAKE << 8 | _TLS_MAJOR_VERSION:
            return OTHER
        start, at = at + _RECORD_HEADER, at + _RECORD_HEADER + be16(data, at + 3)
        body = data[start:at]
        if start == _RECORD_HEADER:
            verdict = hello_name(body, spelling)
            if verdict != MORE or at >= len(data):
                return verdict
        for place in range(len(body)):
            joined[size + place] = body[place]
        size += len(body)
    return hello_name(joined[:size], spelling)


@kernel(inline=True)
def _line_end(data: np.ndarray, at: int) -> int:
    while at < len(data) and u8(data, at) != _LF:
        at += 1
    return at


@kernel
def http_name(data: np.ndarray, opens_stream: bool, spelling: np.ndarray) -> int:
    """From a request's target if that has a host, or else from its Host header (RFC 9112 3.2).

    In mid-stream any text may pass by, so there only the usual forms count as a request.
    """
    if len(data) > 4 and be32(data, 0) == _VERSION and u8(data, 4) == _SLASH:
        return NO_NAME  # a response
    method = 0
    while opens_stream and method < len(data) and u8(data, method) in (_CR, _LF):
        method += 1
    at, allowed = method, _IN_METHOD if opens_stream else _IN_USUAL_METHOD
    while at < min(len(data), method + _MAX_METHOD) and allowed[u8(data, at)]:
        at += 1
    if at == len(data):
        return MORE if opens_stream else OTHER
    if at == method or u8(data, at) != _SPACE:
        return OTHER
    is_connect = at == method + 7 and be64(data, method) == _CONNECT
    while at < len(data) and u8(data, at) == _SPACE:
        at += 1
    if at < len(data) and not (opens_stream or is_connect or _STARTS_TARGET[u8(data, at)]):
        return OTHER
    end = line = _line_end(data, at)
    if line == len(data):
        return MORE
    while end > at and u8(data, end - 1) <= _SPACE:
        end -= 1
    end -= _VERSION_BYTES
    if end <= at or u8(data, end) != _SPACE or be32(data, end + 1) != _VERSION:
        return OTHER
    if is_connect:  # what goes through a tunnel to an address may still tell the name
        return spell_host(data[at:end], spelling) or OTHER
    while _LETTER[u8(data, at)]:
        at += 1
    if u8(data, at) == _COLON and be16(data, at + 1) == _SLASHES:
        return _authority(data[at + 3 : end], spelling)
    return _host_header(data, line + 1, spelling)


@kernel
def _authority(uri: np.ndarray, spelling: np.ndarray) -> int:
    start = end = 0
    while end < len(uri) and not _ENDS_AUTHORITY[u8(uri, end)]:
        if u8(uri, end) == _AT_SIGN:  # a user and a password come before it
            start = end + 1
        end += 1
    return spell_host(uri[start:end], spelling)


@kernel
def _host_header(data: np.ndarray, at: int, spelling: np.ndarray) -> int:
    while True:
        end = _line_end(data, at)
        if end == len(data):
            return MORE
        if end == at or (end == at + 1 and u8(data, at) == _CR):
            return NO_NAME
        if end - at > 4 and be32(data, at) | _LOWER_CASE == _HOST and u8(data, at + 4) == _COLON:
            return spell_host(data[at + 5 : end], spelling)
        at = end + 1
