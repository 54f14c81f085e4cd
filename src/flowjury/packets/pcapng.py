"""The frames of a pcapng file, with any number of sections and interfaces."""

import numpy as np

from flowjury.kernel import Record, kernel
from flowjury.packets.byteorder import be32, read16, read32, u8
from flowjury.packets.layout import MAX_FRAME_BYTES, NO_DIRECTION, NO_TIME

MAX_INTERFACES = 4096

SECTION_BLOCK, INTERFACE_BLOCK = 0x0A0D0D0A, 1
_OLD_PACKET_BLOCK, _SIMPLE_PACKET_BLOCK, PACKET_BLOCK = 2, 3, 6
RESOLUTION_OPTION, _OFFSET_OPTION = 9, 14
BYTE_ORDER_MARK, _SWAPPED_MARK = 0x1A2B3C4D, 0x4D3C2B1A
_LAST_SECOND = 1 << 32  # in the year 2106

_DAMAGE = (
    "",
    "a block has an impossible length",
    "a section has no byte-order mark",
    "a packet names an interface that was never described",
    f"a section has more than {MAX_INTERFACES} interfaces",
)
_SOUND, _BAD_LENGTH, _BAD_ORDER, _BAD_INTERFACE, _MANY_INTERFACES = range(len(_DAMAGE))

_SECTION = np.dtype([("interfaces", "i8"), ("big_endian", "?")], align=True)
_INTERFACE = np.dtype([("link", "i8"), ("snap", "i8"), ("per_second", "i8"), ("offset", "i8")])


def is_pcapng(head: bytes) -> bool:
    return head[:4] == b"\n\r\r\n"


class PcapngFramer:
    format = "pcapng"
    first_frame = 0

    def __init__(self) -> None:
        self._section = np.zeros(1, _SECTION)
        self._interfaces = np.zeros(MAX_INTERFACES, _INTERFACE)

    def split(self, chunk: np.ndarray, at: int, frames: np.ndarray) -> tuple[int, int, str]:
        """Fill `frames` from `at` on. Returns their count, the next offset and any damage."""
        count, at, damage = _split(
            chunk, at, frames, sections=self._section, interfaces=self._interfaces
        )
        return count, at, _DAMAGE[damage]


@kernel
def _split(
    chunk: np.ndarray, at: int, frames: np.ndarray, sections: np.ndarray, interfaces: np.ndarray
) -> tuple[int, int, int]:
    section = sections[0]
    count = 0
    while count < len(frames) and at + 12 <= len(chunk):
        if be32(chunk, at) == SECTION_BLOCK:
            mark = be32(chunk, at + 8)
            if mark not in (BYTE_ORDER_MARK, _SWAPPED_MARK):
                return count, at, _BAD_ORDER
            section.big_endian, section.interfaces = mark == BYTE_ORDER_MARK, 0
        big = section.big_endian
        kind, length = read32(chunk, at, big), read32(chunk, at + 4, big)
        if length < 12 or length % 4 or length > MAX_FRAME_BYTES:
            return count, at, _BAD_LENGTH
        if at + length > len(chunk):
            break
        body, end = at + 8, at + length - 4
        if read32(chunk, end, big) != length:
            return count, at, _BAD_LENGTH
        if kind == INTERFACE_BLOCK:
            if section.interfaces == len(interfaces):
                return count, at, _MANY_INTERFACES
            if body + 8 > end:
                return count, at, _BAD_LENGTH
            _describe(chunk, body, end, big, interfaces[section.interfaces])
            section.interfaces += 1
        elif kind in (PACKET_BLOCK, _OLD_PACKET_BLOCK, _SIMPLE_PACKET_BLOCK):
            damage = _frame(chunk, kind, body, end, section, interfaces, frames[count])
            if damage:
                return count, at, damage
            count += 1
        at += length
    return count, at, _SOUND


@kernel
def _describe(chunk: np.ndarray, at: int, end: int, big: bool, interface: Record) -> None:
    interface.link, interface.snap = read16(chunk, at, big), read32(chunk, at + 4, big)
    interface.per_second, interface.offset = 1_000_000, 0
    at += 8
    while at + 4 <= end:
        option, length = read16(chunk, at, big), read16(chunk, at + 2, big)
        at += 4
        if at + length > end:
            return
        if option == RESOLUTION_OPTION and length == 1:
            base, digits = (2, 62) if u8(chunk, at) & 0x80 else (10, 18)
            interface.per_second = 1
            for _ in range(min(u8(chunk, at) & 0x7F, digits)):
                interface.per_second *= base
        elif option == _OFFSET_OPTION and length == 8:
            first, second = read32(chunk, at, big), read32(chunk, at + 4, big)
            interface.offset = first << 32 | second if big else second << 32 | first
        at += (length + 3) & ~3


@kernel
def _frame(
    chunk: np.ndarray,
    kind: int,
    at: int,
    end: int,
    section: Record,
    interfaces: np.ndarray,
    frame: Record,
) -> int:
    big = section.big_endian
    simple = kind == _SIMPLE_PACKET_BLOCK
    start = at + (4 if simple else 20)
    if start > end:
        return _BAD_LENGTH
    number = 0 if simple else read32(chunk, at, big)
    if kind == _OLD_PACKET_BLOCK:
        number = read16(chunk, at, big)
    if number >= section.interfaces:
        return _BAD_INTERFACE
    interface = interfaces[number]
    wire_bytes = min(read32(chunk, start - 4, big), MAX_FRAME_BYTES)
    if simple:
        captured = min(wire_bytes, end - start, interface.snap or wire_bytes)
        frame.time = NO_TIME
    else:
        captured = read32(chunk, at + 12, big)
        frame.time = _time(read32(chunk, at + 4, big) << 32 | read32(chunk, at + 8, big), interface)
    if start + captured > end:
        return _BAD_LENGTH
    frame.start, frame.end = start, start + captured
    frame.wire_bytes, frame.link, frame.direction = wire_bytes, interface.link, NO_DIRECTION
    return _SOUND


@kernel(inline=True)
def _time(units: int, interface: Record) -> int:
    seconds, rest = units // interface.per_second, units % interface.per_second
    if units < 0 or not 0 <= float(seconds) + interface.offset < _LAST_SECOND:
        return NO_TIME
    return (seconds + interface.offset) * 1_000_000_000 + int(rest * (1e9 / interface.per_second))
