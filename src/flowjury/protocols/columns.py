"""Rows and cells to a Polars frame. This is the one place where bytes become text."""

import numpy as np
import polars as pl

from flowjury.kernel import kernel
from flowjury.packets.byteorder import u8
from flowjury.protocols import fields
from flowjury.protocols.declaration import Protocol
from flowjury.protocols.events import COMMON, DTYPES
from flowjury.protocols.native import copy
from flowjury.protocols.output import MILLIONTHS
from flowjury.protocols.pairing import Rows

_HEX = np.frombuffer(b"0123456789abcdef", np.uint8)
_BACKSLASH, _X = b"\\x"
_ESCAPE_BYTES = 4


def frame_of(protocol: Protocol, events: Rows) -> pl.DataFrame:
    rows, cells, text = events
    order = np.argsort(cells["row"], kind="stable")
    cells = cells.take(order[np.argsort(cells["field"][order], kind="stable")])
    bounds = np.searchsorted(cells["field"], np.arange(len(protocol.fields) + 1))
    columns = {name: pl.Series(np.ascontiguousarray(rows[name])) for name in COMMON}
    for field, start, end in zip(protocol.fields, bounds, bounds[1:], strict=False):
        columns[field.name] = _column(field, cells[start:end], text, len(rows))
    return pl.DataFrame(columns)


def _column(field: fields.Field, cells: np.ndarray, text: np.ndarray, length: int) -> pl.Series:
    dtype, rows = DTYPES[type(field)], np.ascontiguousarray(cells["row"])
    if not len(cells):
        return pl.Series(dtype=dtype).clear(length)
    if field.names is None and isinstance(field, fields.Text | fields.Texts | fields.Address):
        begins = (cells["joins"] == 0) | (np.diff(rows, prepend=-1) != 0)
        values, rows = _texts(cells, begins, text), rows[begins]
    else:
        values = pl.Series(np.ascontiguousarray(cells["value"]))
    if field.names is not None:
        unnamed = values.cast(pl.String)
        values = values.replace_strict(dict(field.names), default=unnamed, return_dtype=pl.String)
    elif isinstance(field, fields.Real):
        values = values / MILLIONTHS
    firsts = np.flatnonzero(np.diff(rows, prepend=-1))
    places = np.full(length, np.nan)
    if isinstance(field, fields.Texts):
        items = pl.DataFrame({"row": rows, "item": values}).set_sorted("row")
        values = items.group_by("row", maintain_order=True).agg("item")["item"]
        places[rows[firsts]] = np.arange(len(firsts))
    else:
        places[rows[firsts]] = firsts
    return values.cast(dtype).gather(pl.Series(places, nan_to_null=True).cast(pl.UInt32))


def _texts(cells: np.ndarray, begins: np.ndarray, text: np.ndarray) -> pl.Series:
    room = int(cells["size"].sum()) + len(cells)
    raw, spelled = np.empty(room, np.uint8), np.empty(_ESCAPE_BYTES * room, np.uint8)
    size = _spell(cells, begins, text=text, raw=raw, out=spelled)
    whole = pl.Series([spelled[: size - 1].tobytes()]).cast(pl.String)
    return whole.str.split("\0")[0]


@kernel
def _spell(
    cells: np.ndarray, begins: np.ndarray, text: np.ndarray, raw: np.ndarray, out: np.ndarray
) -> int:
    """Write each value as UTF-8 with a NUL after it. Returns the size of them all."""
    size = written = 0
    for number in range(len(cells)):
        cell = cells[number]
        if cell.joins & 0xFF and not begins[number]:
            raw[size] = cell.joins & 0xFF
            size += 1
        size += copy(raw[size:], text[cell.value : cell.value + cell.size])
        if number + 1 == len(cells) or begins[number + 1]:
            written += _escape(raw[:size], out[written:])
            out[written] = size = 0
            written += 1
    return written


@kernel
def _escape(data: np.ndarray, out: np.ndarray) -> int:
    at = start = written = 0
    while at < len(data):
        byte = u8(data, at)
        size = 1 if 0 < byte < 0x80 else _character_size(data, at)
        at += size
        if not size:
            written += copy(out[written:], data[start:at])
            out[written], out[written + 1] = _BACKSLASH, _X
            out[written + 2], out[written + 3] = _HEX[byte >> 4], _HEX[byte & 15]
            written += _ESCAPE_BYTES
            start = at = at + 1
    return written + copy(out[written:], data[start:])


@kernel(inline=True)
def _character_size(data: np.ndarray, at: int) -> int:
    """Of a well-formed sequence of two or more bytes (RFC 3629, section 4), or else 0."""
    lead = u8(data, at)
    size = 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
    if not 0xC2 <= lead <= 0xF4 or at + size > len(data):
        return 0
    low = 0xA0 if lead == 0xE0 else 0x90 if lead == 0xF0 else 0x80
    high = 0x9F if lead == 0xED else 0x8F if lead == 0xF4 else 0xBF
    for place in range(1, size):
        if not low <= u8(data, at + place) <= high:
            return 0
        low, high = 0x80, 0xBF
    return size
