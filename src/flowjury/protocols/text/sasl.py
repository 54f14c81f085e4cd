"""The user's name in a SASL exchange (RFC 4422). Only the client's first response is decoded."""

import numpy as np

from flowjury.kernel import Record, kernel
from flowjury.packets.byteorder import u8
from flowjury.protocols.output import extend, put_number, put_text
from flowjury.protocols.parsing import SPACE, constant, decode_base64, find, starts, which
from flowjury.protocols.text import MECHANISM, MECHANISMS, USER
from flowjury.protocols.text.lines import MAX_NAME, note, vocabulary, word

SASL = np.dtype(
    [("table", "i8"), ("key", "i8"), ("mechanism", "i1"), ("active", "?")],
    align=True,
)
_NAMES = vocabulary(*MECHANISMS)[0]
_PLAIN, _LOGIN, _CRAM_MD5, _XOAUTH2, _OAUTHBEARER, _SCRAM_SHA_1, _SCRAM_SHA_256 = range(7)
_NO_NAME = -1

_USER, _IDENTITY, _NAME = constant(b"user="), constant(b"a="), constant(b"n=")
_COMMA, _SEPARATOR = b",\x01"


@kernel
def put_mechanism(p: Record, row: int, name: np.ndarray) -> int:
    mechanism = which(name, _NAMES)
    if mechanism >= 0:
        put_number(p, row, MECHANISM, mechanism)
    return mechanism


@kernel
def authenticate(p: Record, sasl: Record, row: int, table: int, key: int, rest: np.ndarray) -> None:
    """Begin an exchange for a row's event. `rest` has the mechanism, and perhaps a response."""
    start, end = word(rest, 0)
    sasl.table, sasl.key, sasl.active = table, key, True
    sasl.mechanism = put_mechanism(p, row, rest[start:end])
    note(p, USER, rest[:0])
    start, end = word(rest, end)
    if start < end:
        respond(p, sasl, rest[start:end])


@kernel
def respond(p: Record, sasl: Record, response: np.ndarray) -> None:
    """The caller must end the exchange at a gap, or a password could pass for the name."""
    size = decode_base64(p, response[: 4 * MAX_NAME])
    start, end = _name(sasl.mechanism, p.scratch[:size])
    name, sasl.mechanism = p.scratch[start:end], _NO_NAME
    for at in range(len(name)):
        if u8(name, at) < SPACE:
            return
    if len(name):
        put_text(p, extend(p, sasl.table, 0, sasl.key), USER, name)
        note(p, USER, name)


@kernel
def _name(mechanism: int, data: np.ndarray) -> tuple[int, int]:
    """Its bounds. Where a secret is to follow, a name counts only if something does."""
    if mechanism == _LOGIN:
        return 0, len(data)
    start, stop = len(data), _COMMA
    second = find(data, _COMMA, 0) + 1
    third = find(data, _COMMA, second) + 1
    if mechanism == _PLAIN:
        start, stop = find(data, 0, 0) + 1, 0
    elif mechanism == _CRAM_MD5:
        start, stop = 0, SPACE
    elif mechanism == _XOAUTH2 and starts(data, _USER):
        start, stop = len(_USER), _SEPARATOR
    elif mechanism == _OAUTHBEARER and starts(data[second:], _IDENTITY):
        start = second + len(_IDENTITY)
    elif mechanism in (_SCRAM_SHA_1, _SCRAM_SHA_256) and starts(data[third:], _NAME):
        start = third + len(_NAME)
    end = find(data, stop, start)
    return (start, end) if end + 1 < len(data) else (0, 0)
