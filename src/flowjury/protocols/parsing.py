"""What a parser steers its stream with, and small tools for reading bytes.

`parse(p, state, data)` is given one side's unread bytes, and returns the length of the message
that they start with. That may be more than it was given: the rest is skipped, over gaps too. Or it
returns what one of the first five functions here gives. It writes nothing before it waits, since
it will be given the same bytes again.
"""

import string

import numpy as np

from flowjury.kernel import Record, kernel
from flowjury.packets.byteorder import u8
from flowjury.protocols import cursor
from flowjury.protocols.native import call_python, copy

FOREVER = 1 << 60  # as a message's length: skip the rest of this direction
TAB, LF, CR, SPACE = b"\t\n\r "
LOWER = np.frombuffer(bytes(range(256)).lower(), np.uint8)


@kernel(inline=True)
def wait(p: Record, need: int) -> int:
    """Be called again once `data` has `need` bytes, or a further `LINE` or `BLANK_LINE`.

    If they cannot come, the call has `p.cut`. To wait then gives the message up.
    """
    p.need = need
    return 0


@kernel(inline=True)
def reject(p: Record) -> int:
    """These bytes start no message of this protocol.

    If the parser has used none of the stream, the next protocol that matches is tried. Otherwise
    this side's later segments are offered with `p.resumed`, until one is used.
    """
    p.then = cursor.REJECT
    return 0


@kernel(inline=True)
def hand_back(p: Record, used: int) -> int:
    """After `used` bytes, both directions carry another protocol, which is to be recognised."""
    p.then = cursor.HAND_BACK
    return used


@kernel(inline=True)
def done(p: Record) -> int:
    """Nothing more can be read in either direction of this flow."""
    p.then = cursor.DONE
    return 0


@kernel(inline=True)
def lacks(p: Record, data: np.ndarray, size: int) -> bool:
    """Whether to `return 0` and wait for `size` bytes. If not, a cut message may have fewer."""
    p.need = size
    return len(data) < size and not p.cut


@kernel(inline=True)
def ask_python(p: Record, data: np.ndarray) -> int:
    """Run the module's `python_step(bytes) -> bytes`. Its answer is `p.scratch[:result]`."""
    return call_python(p.python, cursor.STEP, copy(p.scratch, data))


def constant(text: bytes) -> np.ndarray:
    """Bytes as a global that a kernel can compare with, or write."""
    return np.frombuffer(text, np.uint8)


def words(*texts: bytes) -> np.ndarray:
    """A table for `which`."""
    width = max(map(len, texts))
    return np.array([[len(text), *text.lower().ljust(width)] for text in texts], np.uint8)


@kernel(checked=False)
def which(data: np.ndarray, table: np.ndarray) -> int:
    """The number of the word that `data` is, in any case, or -1."""
    for number in range(len(table)):
        if table[number, 0] == len(data):
            at = 0
            while at < len(data) and LOWER[data[at]] == table[number, at + 1]:
                at += 1
            if at == len(data):
                return number
    return -1


@kernel(checked=False)
def starts(data: np.ndarray, prefix: np.ndarray) -> bool:
    at = 0
    while at < min(len(data), len(prefix)) and data[at] == prefix[at]:
        at += 1
    return at == len(prefix)


@kernel(checked=False)
def find(data: np.ndarray, byte: int, start: int) -> int:
    """Where the byte next is, or `len(data)`."""
    for at in range(max(start, 0), len(data)):
        if data[at] == byte:
            return at
    return len(data)


@kernel
def trim(data: np.ndarray, start: int, end: int) -> tuple[int, int]:
    """The bounds of `data[start:end]` without white space at either end."""
    while start < end and u8(data, start) in (SPACE, TAB, CR, LF):
        start += 1
    while start < end and u8(data, end - 1) in (SPACE, TAB, CR, LF):
        end -= 1
    return start, max(start, end)


_DIGITS = np.array([b"0123456789abcdef".find(byte) % 256 for byte in LOWER.tolist()])
_LARGEST = 1 << 52


@kernel
def number(data: np.ndarray, base: int) -> int:
    """The number that `data` starts with, in a base up to 16. -1 if there is none or it is huge."""
    value = at = 0
    while at < len(data) and _DIGITS[u8(data, at)] < base and value < _LARGEST:
        value = value * base + _DIGITS[u8(data, at)]
        at += 1
    return value if at and value < _LARGEST else -1


_ALPHABET = string.ascii_uppercase + string.ascii_lowercase + string.digits + "+/"
_BASE64 = np.array([_ALPHABET.find(chr(byte)) for byte in range(256)])


@kernel
def decode_base64(p: Record, text: np.ndarray) -> int:
    """Decode the base64 that `text` starts with into `p.scratch`. Returns the number of bytes."""
    size = bits = count = 0
    for at in range(len(text)):
        digit = _BASE64[u8(text, at)]
        if digit < 0:
            break
        bits, count = (bits << 6 | digit) & 0xFFFF, count + 6
        if count >= 8:
            count -= 8
            p.scratch[size] = bits >> count & 0xFF
            size += 1
    return size
