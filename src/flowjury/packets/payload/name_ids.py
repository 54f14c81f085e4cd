"""The 64-bit id of a name: SipHash-2-4 (Aumasson and Bernstein, 2012).

The key is the one of the paper's example, and is no secret, because ids are saved and compared
between processes. To find a name with the id of a given one still takes about 2^64 tries.
"""

import numpy as np

from flowjury.kernel import kernel
from flowjury.packets.byteorder import u8, word

Lanes = tuple[np.uint64, np.uint64, np.uint64, np.uint64]

_KEY = (0x0706050403020100, 0x0F0E0D0C0B0A0908)
_START = tuple(
    np.uint64(word(text) ^ _KEY[lane % 2])
    for lane, text in enumerate((b"somepseu", b"dorandom", b"lygenera", b"tedbytes"))
)


@kernel
def name_id(text: np.ndarray, start: int, end: int) -> int:
    """Never 0, which stands for no name.

    >>> hex(name_id(np.arange(15, dtype=np.uint8), 0, 15) % 2**64)
    '0xa129ca6149be45e5'
    """
    v0, v1, v2, v3 = _START
    for at in range(start, end + 1, 8):
        block = np.uint64(packed(text, at, end))
        if at + 8 > end:
            block |= np.uint64(end - start) << np.uint64(56)
        v0, v1, v2, v3 = _rounds((v0, v1, v2, v3 ^ block), 2)
        v0 ^= block
    v0, v1, v2, v3 = _rounds((v0, v1, v2 ^ np.uint64(0xFF), v3), 4)
    return np.int64(v0 ^ v1 ^ v2 ^ v3) or 1  # type: ignore[return-value]


@kernel(inline=True)
def packed(text: np.ndarray, at: int, end: int) -> int:
    """Up to eight bytes as a little-endian number."""
    number = 0
    for place in range(min(end - at, 8)):
        number |= u8(text, at + place) << 8 * place
    return number


@kernel(inline=True)
def _rotated(lane: np.uint64, bits: int) -> np.uint64:
    return lane << np.uint64(bits) | lane >> np.uint64(64 - bits)


@kernel(inline=True)
def _rounds(lanes: Lanes, count: int) -> Lanes:
    v0, v1, v2, v3 = lanes
    for _ in range(count):
        v0, v2 = v0 + v1, v2 + v3
        v0, v1, v3 = _rotated(v0, 32), _rotated(v1, 13) ^ v0, _rotated(v3, 16) ^ v2
        v0, v2 = v0 + v3, v2 + v1
        v1, v2, v3 = _rotated(v1, 17) ^ v2, _rotated(v2, 32), _rotated(v3, 21) ^ v0
    return v0, v1, v2, v3
