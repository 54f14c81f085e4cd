"""Little-endian numbers from a message that is taken to go on with zeros.

They are for the offsets and lengths of Microsoft's protocols, where a zero points at nothing.
"""

import numpy as np

from flowjury.kernel import kernel
from flowjury.packets.byteorder import read16, read32, u8


@kernel(inline=True)
def le8(data: np.ndarray, at: int) -> int:
    return u8(data, at) if at < len(data) else 0


@kernel(inline=True)
def le16(data: np.ndarray, at: int) -> int:
    return read16(data, at, False) if at + 2 <= len(data) else 0


@kernel(inline=True)
def le32(data: np.ndarray, at: int) -> int:
    return read32(data, at, False) if at + 4 <= len(data) else 0


@kernel
def le64(data: np.ndarray, at: int) -> int:
    return le32(data, at) | le32(data, at + 4) << 32
