"""Integers from bytes. All results are signed 64-bit, which Numba never widens to a float.

A read outside the buffer raises IndexError. A negative offset does too, and does not wrap.
"""

import sys
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from flowjury.kernel import kernel


def word(text: bytes) -> int:
    """Up to eight bytes as the big-endian number that a kernel compares with."""
    return int.from_bytes(text, "big")


def _reader(size: int, order: str) -> Any:
    """One checked load, where reading byte by byte would check each."""

    @intrinsic
    def read(typing_context: Any, data: Any, at: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            array, start = context.make_array(data)(context, builder, arguments[0]), arguments[1]
            last = builder.sub(array.nitems, start.type(size))
            below = builder.icmp_signed("<", start, start.type(0))
            outside = builder.or_(below, builder.icmp_signed(">", start, last))
            with builder.if_then(outside, likely=False):
                context.call_conv.return_user_exc(builder, IndexError, ("read past a buffer",))
            place = builder.gep(array.data, [start])
            value = builder.load(builder.bitcast(place, ir.IntType(8 * size).as_pointer()), align=1)
            if size > 1 and order != sys.byteorder:
                value = builder.bswap(value)
            return value if size == 8 else builder.zext(value, start.type)

        is_bytes = (data.dtype, data.ndim, data.layout) == (types.uint8, 1, "C")
        return (types.int64(data, types.int64), generate) if is_bytes else None

    return read


u8, be16, be32, be64 = (_reader(size, "big") for size in (1, 2, 4, 8))
_le16, _le32 = (_reader(size, "little") for size in (2, 4))


@kernel(inline=True)
def read16(data: np.ndarray, at: int, big_endian: bool) -> int:
    return be16(data, at) if big_endian else _le16(data, at)


@kernel(inline=True)
def read32(data: np.ndarray, at: int, big_endian: bool) -> int:
    return be32(data, at) if big_endian else _le32(data, at)
