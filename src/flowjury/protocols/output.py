"""How a parser writes events: it begins a row, and puts values in its fields.

Each `put` gives a field a value. A list keeps them all, and any other field keeps the first, also
over the parts of an event. Several rows may be written at once, but only during one call.
"""

import numpy as np

from flowjury.kernel import Record, kernel
from flowjury.packets.byteorder import be16, u8
from flowjury.protocols.cursor import JOINED, MAX_CELLS, MAX_ROWS, MAX_TEXT, OUTPUT_FULL
from flowjury.protocols.native import copy

WHOLE = -1  # as a part: the row is an event by itself, and is paired with nothing
MILLIONTHS = 1_000_000

_HEX = np.frombuffer(b"0123456789abcdef", np.uint8)
_COLON, _DOT, _MINUS = b":.-"


@kernel
def begin(p: Record, table: int, part: int, key: int) -> int:
    """A row that brings the `part` bits of this flow's event `key`.

    If that event has one of these parts already, it is given as it is, and another begins.
    """
    if p.row_count == MAX_ROWS:
        p.losses[OUTPUT_FULL] += 1
        return -1
    row = p.rows[p.row_count]
    client = p.sender if p.from_client else p.receiver
    server = p.receiver if p.from_client else p.sender
    row.table, row.part, row.key, row.opens = table, part, key, True
    row.time, row.clock, row.flow_id, row.protocol = p.time, p.clock, p.flow_id, p.protocol
    row.src_hi, row.src_lo, row.src_port = client.hi, client.lo, client.port
    row.dst_hi, row.dst_lo, row.dst_port = server.hi, server.lo, server.port
    p.row_count += 1
    return p.row_count - 1


@kernel
def extend(p: Record, table: int, part: int, key: int) -> int:
    """As `begin`, but the row is dropped unless its event is waiting. `part` may be 0."""
    row = begin(p, table, part, key)
    if row >= 0:
        p.rows[row].opens = False
    return row


@kernel(inline=True)
def join(p: Record, separator: int) -> None:
    """The next `put` continues its field's last value, if any, after an ASCII byte (0 for none)."""
    p.joins = JOINED | separator


@kernel
def _cell(p: Record, row: int, field: int, value: int, room: int) -> bool:
    """Add a cell, if there is room for it and for so many bytes of text."""
    joins, p.joins = p.joins, 0
    if row < 0 or p.cell_count == MAX_CELLS or p.text_size + room > MAX_TEXT:
        p.losses[OUTPUT_FULL] += 1
        return False
    cell = p.cells[p.cell_count]
    cell.row, cell.field, cell.value, cell.size, cell.joins = row, field, value, 0, joins
    p.cell_count += 1
    return True


@kernel
def _byte(p: Record, byte: int) -> None:
    p.text[p.text_size] = byte
    p.text_size += 1
    p.cells[p.cell_count - 1].size += 1


@kernel
def _digits(p: Record, value: int, base: int, least: int) -> None:
    count, unit = 1, 1
    while count < least or value // unit >= base:
        count, unit = count + 1, unit * base
    while unit:
        _byte(p, _HEX[value // unit % base])
        unit //= base


@kernel(inline=True)
def put_number(p: Record, row: int, field: int, value: int) -> None:
    """For a `Count`, a `Flag`, a `Time`, or text that is declared with `names`."""
    _cell(p, row, field, value, 0)


@kernel(inline=True)
def put_real(p: Record, row: int, field: int, value: float) -> None:
    _cell(p, row, field, round(value * MILLIONTHS), 0)


@kernel
def put_text(p: Record, row: int, field: int, data: np.ndarray) -> None:
    if _cell(p, row, field, p.text_size, len(data)):
        p.cells[p.cell_count - 1].size = copy(p.text[p.text_size :], data)
        p.text_size += len(data)


@kernel
def put_utf16(p: Record, row: int, field: int, data: np.ndarray) -> None:
    """Little-endian, up to any NUL. Half a surrogate pair comes out as escaped bytes."""
    if not _cell(p, row, field, p.text_size, 2 * len(data)):
        return
    at = 0
    while at + 2 <= len(data) and be16(data, at):
        code = u8(data, at) | u8(data, at + 1) << 8
        at += 2
        if (
            code >> 10 == 0xD800 >> 10
            and at + 2 <= len(data)
            and u8(data, at + 1) >> 2 == 0xDC >> 2
        ):
            code = 0x10000 + ((code & 0x3FF) << 10 | (u8(data, at + 1) & 3) << 8 | u8(data, at))
            at += 2
        more = 0 if code < 0x80 else 1 if code < 0x800 else 2 if code < 0x10000 else 3
        _byte(p, (0xFF80 >> more & 0xFF if more else 0) | code >> 6 * more)
        for place in range(more - 1, -1, -1):
            _byte(p, 0x80 | code >> 6 * place & 0x3F)


@kernel
def put_hex(p: Record, row: int, field: int, data: np.ndarray) -> None:
    if _cell(p, row, field, p.text_size, 2 * len(data)):
        for at in range(len(data)):
            _digits(p, u8(data, at), 16, 2)


@kernel
def put_digits(p: Record, row: int, field: int, value: int, base: int, least: int) -> None:
    """A number as text, in base 10 or 16, with zeros in front to make `least` digits (up to 15)."""
    if _cell(p, row, field, p.text_size, 20):
        if value < 0:
            _byte(p, _MINUS)
        _digits(p, max(abs(value), 0), base, least)


@kernel
def put_mac(p: Record, row: int, field: int, mac: int) -> None:
    """48 bits. A negative number, as for a frame with no such address, writes nothing."""
    if mac >= 0 and _cell(p, row, field, p.text_size, 17):
        for place in range(5, -1, -1):
            _digits(p, mac >> 8 * place & 0xFF, 16, 2)
            if place:
                _byte(p, _COLON)


@kernel
def put_address(p: Record, row: int, field: int, data: np.ndarray) -> None:
    """4 or 16 bytes, as RFC 5952 spells them. Any other length writes nothing."""
    if len(data) not in (4, 16) or not _cell(p, row, field, p.text_size, 39):
        return
    if len(data) == 4:
        for at in range(4):
            if at:
                _byte(p, _DOT)
            _digits(p, u8(data, at), 10, 1)
        return
    start = end = run = 0  # the first of the longest runs of two or more zeros becomes "::"
    for group in range(8):
        run = 0 if be16(data, 2 * group) else run + 1
        if run > max(end - start, 1):
            start, end = group + 1 - run, group + 1
    for group in range(8):
        if not start <= group < end:
            if group and group != end:
                _byte(p, _COLON)
            _digits(p, be16(data, 2 * group), 16, 1)
        elif group == start:
            _byte(p, _COLON)
            _byte(p, _COLON)
