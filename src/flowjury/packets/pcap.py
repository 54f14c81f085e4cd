"""The frames of a pcap file, in either byte order, with micro- or nanosecond times."""

import numpy as np

from flowjury.kernel import kernel
from flowjury.packets.byteorder import read32
from flowjury.packets.layout import MAX_FRAME_BYTES, NO_DIRECTION

FILE_HEADER_BYTES = 24
MICROSECOND_MAGIC, NANOSECOND_MAGIC, _PATCHED_MAGIC = 0xA1B2C3D4, 0xA1B23C4D, 0xA1B2CD34

# Magic number: nanoseconds in a unit of time, and bytes in a record's header.
_VARIANTS = {MICROSECOND_MAGIC: (1000, 16), NANOSECOND_MAGIC: (1, 16), _PATCHED_MAGIC: (1000, 24)}


def is_pcap(head: bytes) -> bool:
    return any(int.from_bytes(head[:4], order) in _VARIANTS for order in ("big", "little"))


class PcapFramer:
    """Splits the bytes that follow the file header."""

    format = "pcap"
    first_frame = FILE_HEADER_BYTES

    def __init__(self, head: bytes) -> None:
        self._big_endian = int.from_bytes(head[:4], "big") in _VARIANTS
        header = np.frombuffer(head, ">u4" if self._big_endian else "<u4", 6)
        self._unit, self._record_bytes = _VARIANTS[int(header[0])]
        self._link = int(header[5]) & 0xFFFF

    def split(self, chunk: np.ndarray, at: int, frames: np.ndarray) -> tuple[int, int, str]:
        """Fill `frames` from `at` on. Returns their count, the next offset and any damage."""
        count, at, damaged = _split(
            chunk, at, frames, self._big_endian, self._unit, self._record_bytes, self._link
        )
        return count, at, "a packet has an impossible length" if damaged else ""


@kernel
def _split(
    chunk: np.ndarray,
    at: int,
    frames: np.ndarray,
    big_endian: bool,
    unit: int,
    record_bytes: int,
    link: int,
) -> tuple[int, int, bool]:
    count = 0
    while count < len(frames) and at + record_bytes <= len(chunk):
        captured = read32(chunk, at + 8, big_endian)
        if captured > MAX_FRAME_BYTES:
            return count, at, True
        end = at + record_bytes + captured
        if end > len(chunk):
            break
        frame = frames[count]
        seconds, fraction = read32(chunk, at, big_endian), read32(chunk, at + 4, big_endian)
        frame.time = seconds * 1_000_000_000 + fraction * unit
        frame.start, frame.end = at + record_bytes, end
        frame.wire_bytes = min(read32(chunk, at + 12, big_endian), MAX_FRAME_BYTES)
        frame.link, frame.direction = link, NO_DIRECTION
        count, at = count + 1, end
    return count, at, False
