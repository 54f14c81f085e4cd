"""Decompressors whose memory is bounded, and the limits that tell data from a compression bomb.

No one ratio can: a capture of a bulk transfer of zeros shrinks more than gzip can shrink a bomb.
But real packets and rows differ, if only in their times, so each costs some of the stored bytes.
"""

import bz2
import gzip
import io
import lzma
import sys
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

from flowjury.errors import InputError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_XZ_MEMORY = 129 << 20  # for a window of 128 MiB, which is also zstd's own limit


class Allowance(NamedTuple):
    """How much of something a file may unpack to: so much, and more for each byte of it."""

    things: str
    free: int
    per_byte: float

    def check(self, count: int, stored: int | None, name: str) -> None:
        """`stored` is the compressed bytes that gave `count`, or None for a plain input."""
        if stored is not None and count > self.free + self.per_byte * stored:
            grown = f"{stored:,} bytes of it unpack to {count:,} {self.things}"
            raise InputError(name, f"{grown}, like a compression bomb; unpack it if it is real")


BYTES = Allowance("bytes", 128 << 20, 4000)
LINES = Allowance("lines", 1_000_000, 1)
PACKETS = Allowance("packets", 4_000_000, 8)


class _Xz(io.RawIOBase):
    """As `lzma.open`, which allocates whatever window a file asks for."""

    def __init__(self, source: Any) -> None:
        self._source = source
        self._decoder = lzma.LZMADecompressor(memlimit=_XZ_MEMORY)

    def readinto(self, buffer: Any) -> int:
        data = b""
        while not data:
            if self._decoder.eof:
                if not (packed := self._next_member()):
                    return 0
                self._decoder = lzma.LZMADecompressor(memlimit=_XZ_MEMORY)
            elif not self._decoder.needs_input:
                packed = b""
            elif not (packed := self._source.read(io.DEFAULT_BUFFER_SIZE)):
                raise EOFError
            data = self._decoder.decompress(packed, len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def _next_member(self) -> bytes:
        """Its first bytes, after any padding."""
        start = self._decoder.unused_data.lstrip(b"\0")
        while not start and (more := self._source.read(io.DEFAULT_BUFFER_SIZE)):
            start = more.lstrip(b"\0")
        return start


DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\x00": _Xz,
    b"\x28\xb5\x2f\xfd": zstd.open,
}
DAMAGE = (zlib.error, lzma.LZMAError, zstd.ZstdError)
