"""The text of a request as an application may come to read it, with its disguises taken off."""

import string

import numpy as np
import polars as pl

from flowjury.kernel import kernel
from flowjury.packets.byteorder import u8

_ROUNDS = 4  # of decoding: by a proxy, a server and an application, and then as UTF-8
_LEAST_BASE64 = 12  # characters
_PRINTABLE_START = 9  # bytes of decoded base64 that tell text from a random token
_JAVA_STREAM, _JAVA_CLASS = 0xACED, 0xCAFE
_OVERLONG = 0xC0  # with the next bit, the two bytes that start no valid UTF-8
_FULL_WIDTH, _FULL_WIDTH_END, _FULL_WIDTH_SHIFT = 0xFF01, 0xFF5E, 0xFEE0
_PERCENT, _BACKSLASH, _AMPERSAND, _HASH, _SEMICOLON, _EQUALS, _U, _X, _OTHER = b"%\\&#;=ux~"
_ENTITIES = {
    **{"&lt;": "<", "&gt;": ">", "&quot;": '"', "&apos;": "'", "&amp;": "&", "&colon;": ":"},
    **{"&lpar;": "(", "&rpar;": ")", "&sol;": "/", "&equals;": "=", "&tab;": "", "&newline;": ""},
}


def _table(values: dict[str, int], default: int) -> np.ndarray:
    return np.array([values.get(chr(byte), default) for byte in range(256)], np.int64)


_ALPHABET = string.ascii_uppercase + string.ascii_lowercase + string.digits + "+/"
_BASE64 = _table({c: n for n, c in enumerate(_ALPHABET)} | {"-": 62, "_": 63}, -1)
_DIGITS = _table({c: int(c, 16) for c in string.hexdigits}, 16)
_STARTS_ESCAPE = _table(dict.fromkeys("%\\&\xc0\xc1", 1), 0)
_AFTER_BACKSLASH = _table(dict(zip('nrt"/\\', b'\n\r\t"/\\', strict=True)), -1)
_PRINTABLE = _table(dict.fromkeys(string.printable, 1), 0)
_FOLDED = _table(
    {c: ord(c.lower()) for c in string.printable} | dict.fromkeys("+\0\t\v\f\xa0", ord(" ")), _OTHER
)


def unescaped(column: pl.Series) -> pl.Series:
    """Each text in lower-case ASCII, without escapes, and with `+` as a space. There is no null.

    Text that it holds in base64 follows it, each piece after `&=`, as a parameter of its own.

    >>> unescaped(pl.Series(["A%2527+%u003c&#x62;&gt;", "k=aGVsbG8gd29ybGQ"])).to_list()
    ["a' <b>", 'k=agvsbg8gd29ybgq&=hello world']
    """
    texts = np.frombuffer(bytearray(column.str.join("").item(), "utf-8"), np.uint8)
    ends = column.str.len_bytes().cast(pl.Int64).cum_sum().to_numpy(writable=True)
    out = np.empty(2 * len(texts) + len(ends), np.uint8)
    joined = str(out[: _read(texts, ends, out)].data, "ascii")
    plain = pl.Series([joined]).str.split("\0").explode().head(len(column))
    return plain.str.replace_many(_ENTITIES)


@kernel
def _read(texts: np.ndarray, ends: np.ndarray, out: np.ndarray) -> int:
    """Writes each text and a NUL, and returns the length of all."""
    start = length = 0
    for end in ends:
        text, start = texts[start:end], end
        for _ in range(_ROUNDS):
            before = len(text)
            text = text[: _unescape(text)]
            if len(text) == before:
                break
        for at in range(len(text)):
            out[length + at] = _FOLDED[u8(text, at)]
        length += len(text)
        run = 0
        for at in range(len(text) + 1):
            if at < len(text) and _BASE64[u8(text, at)] >= 0:
                run += 1
                continue
            if run >= _LEAST_BASE64:
                length += _decode_base64(text[at - run : at], out[length:])
            run = 0
        out[length] = 0
        length += 1
    return length


@kernel
def _unescape(text: np.ndarray) -> int:
    """One round, in place. Returns the new length."""
    at = length = 0
    while at < len(text):
        code, end = u8(text, at), at + 1
        if _STARTS_ESCAPE[code] and end < len(text):
            meant, after = _escape(text, at)
            if meant >= 0:
                code, end = meant, after
            if _FULL_WIDTH <= code <= _FULL_WIDTH_END:
                code -= _FULL_WIDTH_SHIFT
        text[length] = code if code < len(_FOLDED) else _OTHER
        at, length = end, length + 1
    return length


@kernel
def _escape(text: np.ndarray, at: int) -> tuple[int, int]:
    """The character that an escape stands for, or -1, and where the escape ends."""
    first, second = u8(text, at), u8(text, at + 1)
    if first >= _OVERLONG:
        return (first & 1) << 6 | second & 0x3F, at + 2
    base, least = 16, 2
    if first == _AMPERSAND:
        if second != _HASH or at + 2 == len(text):
            return -1, at
        is_hex = _FOLDED[u8(text, at + 2)] == _X
        start, base, least = (at + 3, 16, 1) if is_hex else (at + 2, 10, 1)
    elif _FOLDED[second] == _U:
        start, least = at + 2, 4
    elif first == _PERCENT:
        start = at + 1
    elif second == _X:
        start = at + 2
    else:
        return int(_AFTER_BACKSLASH[second]), at + 2
    limit = len(text) if first == _AMPERSAND else min(start + least, len(text))
    code, end = 0, start
    while end < limit and _DIGITS[u8(text, end)] < base and code <= _FULL_WIDTH_END:
        code, end = code * base + _DIGITS[u8(text, end)], end + 1
    if end - start < least:
        return -1, at
    closed = first == _AMPERSAND and end < len(text) and u8(text, end) == _SEMICOLON
    return code, end + 1 if closed else end


@kernel
def _decode_base64(run: np.ndarray, out: np.ndarray) -> int:
    """Returns the length written, which is 0 unless it starts as text or as Java's bytes do."""
    magic = _BASE64[u8(run, 0)] << 10 | _BASE64[u8(run, 1)] << 4 | _BASE64[u8(run, 2)] >> 2
    is_java = magic in (_JAVA_STREAM, _JAVA_CLASS)
    bits = count = size = 0
    for at in range(len(run)):
        bits, count = (bits << 6 | _BASE64[u8(run, at)]) & 0xFFFF, count + 6
        if count >= 8:
            count -= 8
            byte = bits >> count & 0xFF
            if size < _PRINTABLE_START and not (_PRINTABLE[byte] or is_java):
                return 0
            out[2 + size] = _FOLDED[byte]
            size += 1
    out[0], out[1] = _AMPERSAND, _EQUALS
    return 2 + size
