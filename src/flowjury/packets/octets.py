"""Integers from bytes. All results are signed 64-bit, which Numba never widens to a float."""

from typing import Any

import numpy as np

from flowjury.kernel import kernel


def word(text: bytes) -> int:
    """Up to eight bytes as the big-endian number that a kernel compares with."""
    return int.from_bytes(text, "big")


@kernel(inline=True)
def u8(data: np.ndarray, at: int) -> Any:
    return np.int64(data[np.uint64(at)])  # unsigned, so a negative index fails and cannot wrap


@kernel(inline=True)
def be16(data: np.ndarray, at: int) -> int:
    return u8(data, at + 1) | u8(data, at) << 8


@kernel(inline=True)
def be32(data: np.ndarray, at: int) -> int:
    return be16(data, at + 2) | be16(data, at) << 16


@kernel
def be64(data: np.ndarray, at: int) -> int:
    return be32(data, at + 4) | be32(data, at) << 32


@kernel(inline=True)
def read16(data: np.ndarray, at: int, big_endian: bool) -> int:
    value = be16(data, at)
    return value if big_endian else value >> 8 | (value & 0xFF) << 8


@kernel(inline=True)
def read32(data: np.ndarray, at: int, big_endian: bool) -> int:
    first, second = read16(data, at, big_endian), read16(data, at + 2, big_endian)
    return first << 16 | second if big_endian else second << 16 | first
