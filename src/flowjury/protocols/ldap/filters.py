"""A search's filter (RFC 4511, section 4.5.1.7) as text (RFC 4515)."""

import numpy as np

from flowjury.kernel import Record, kernel
from flowjury.packets.byteorder import u8
from flowjury.protocols.ber import NUMBER_BITS, element
from flowjury.protocols.native import copy
from flowjury.protocols.parsing import constant

MAX_DEPTH, MAX_TEXT = 32, 16384

_AND, _OR, _NOT, _EQUAL, _SUBSTRINGS, _AT_LEAST, _AT_MOST, _PRESENT, _LIKE, _EXTENSIBLE = range(10)
_SIGNS = constant(b"&|!  >< ~:")  # by the kind of filter
_INITIAL, _FINAL = 0, 2
_RULE, _TYPE, _VALUE, _DN_ATTRIBUTES = range(1, 5)
_OPEN, _CLOSE, _STAR, _EQUALS, _COLON, _BACKSLASH, _NO_SIGN = b"()*=:\\ "
_DN, _OMITTED, _HEX = constant(b":dn"), constant(b"(...)"), constant(b"0123456789abcdef")
_IS_PLAIN = np.array([0x20 <= byte < 0x7F and byte not in b"()*\\" for byte in range(256)])


@kernel
def _add(out: np.ndarray, size: int, byte: int) -> int:
    if size == len(out):
        return size
    out[size] = byte
    return size + 1


@kernel
def _add_escaped(out: np.ndarray, size: int, value: np.ndarray) -> int:
    for at in range(len(value)):
        byte = u8(value, at)
        if not _IS_PLAIN[byte]:
            size = _add(out, _add(out, size, _BACKSLASH), _HEX[byte >> 4])
            byte = u8(_HEX, byte & 15)
        size = _add(out, size, byte)
    return size


@kernel
def spell_filter(p: Record, ends: np.ndarray, data: np.ndarray, at: int, end: int) -> int:
    """Write the filter `data[at:end]` to `p.scratch`, and return its size.

    ends: room for where each of the filters that are open ends.
    """
    out, size, depth = p.scratch[:MAX_TEXT], 0, 0
    while at < end:
        tag, start, at = element(data, at, ends[depth - 1] if depth else end)
        kind, before = tag & NUMBER_BITS, size
        if kind <= _NOT and depth < MAX_DEPTH:
            size = _add(out, _add(out, size, _OPEN), _SIGNS[kind])
            ends[depth], at = at, start
            depth += 1
        elif _NOT < kind <= _EXTENSIBLE and at <= len(data):
            size = _comparison(out, _add(out, size, _OPEN), data[start:at], kind)
            size = _add(out, size, _CLOSE)
        else:
            size += copy(out[size:], _OMITTED)
        while depth and at == ends[depth - 1]:
            size, depth = _add(out, size, _CLOSE), depth - 1
        if size == len(out):
            return before + copy(p.scratch[before:], _OMITTED)
    return size


@kernel
def _comparison(out: np.ndarray, size: int, data: np.ndarray, kind: int) -> int:
    if kind == _PRESENT:
        return _add(out, _add(out, _add_escaped(out, size, data), _EQUALS), _STAR)
    at, rule, value = 0, data[:0], data[:0]
    if kind == _EXTENSIBLE:
        has_dn = False
        while at < len(data):
            tag, start, at = element(data, at, len(data))
            if tag & NUMBER_BITS == _RULE:
                rule = data[start:at]
            elif tag & NUMBER_BITS == _TYPE:
                size = _add_escaped(out, size, data[start:at])
            elif tag & NUMBER_BITS == _VALUE:
                value = data[start:at]
            elif tag & NUMBER_BITS == _DN_ATTRIBUTES:
                has_dn = start < at and u8(data, start) != 0
        if has_dn:
            size += copy(out[size:], _DN)
        if len(rule):
            size = _add_escaped(out, _add(out, size, _COLON), rule)
    else:
        _, start, at = element(data, 0, len(data))
        size = _add_escaped(out, size, data[start:at])
        _, start, at = element(data, at, len(data))
        value = data[start:at]
    if _SIGNS[kind] != _NO_SIGN:
        size = _add(out, size, _SIGNS[kind])
    size = _add(out, size, _EQUALS)
    if kind != _SUBSTRINGS:
        return _add_escaped(out, size, value)
    at = tag = 0
    while at < len(value):
        tag, start, at = element(value, at, len(value))
        if tag & NUMBER_BITS != _INITIAL:
            size = _add(out, size, _STAR)
        size = _add_escaped(out, size, value[start:at])
    return size if tag & NUMBER_BITS == _FINAL else _add(out, size, _STAR)
