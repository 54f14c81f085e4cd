"""One JSON object a line."""

import itertools
import json
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from flowjury.errors import InputError
from flowjury.readers.text.bad_lines import BadLines
from flowjury.readers.text.blocks import TextBlock, check_filled, note_unfinished
from flowjury.readers.text.values import LINE, NOT_UTF8, refuse_garbled

_FIELDS = 32  # about as many as a log's reader asks for
_OPENS = r"^[ \t]*\{"
_GARBLED_NAME = rf'{NOT_UTF8}[^"]*"\s*:'
# Polars' two JSON parsers differ: its reader takes half a surrogate pair, and no huge integer.
_SURROGATE, _HUGE_INTEGER = r"\\u[dD][89a-fA-F]", r"[:,\[]\s*(-\d{19}|\d{20})\d*\s*[,\]}]"


def first_objects(lines: Sequence[str], most: int = 200) -> list[dict[str, Any]]:
    """The first objects among a file's first lines, unless those are one JSON array."""
    if lines and lines[0].strip() == "[":
        return []
    objects = (_object(line) for line in lines if line.lstrip().startswith("{"))
    return list(itertools.islice((found for found in objects if found is not None), most))


def _object(line: str) -> dict[str, Any] | None:
    try:
        found = json.loads(line, parse_constant=int)  # NaN is not JSON, and `int` refuses it
    except (ValueError, RecursionError):
        return None
    return found if isinstance(found, dict) else None


def read_objects(block: TextBlock, schema: Mapping[str, Any], bad: BadLines) -> pl.DataFrame:
    """The named fields of each line that is an object, with the line's number.

    A field that should hold an object or a list, and does not, is taken as missing.
    """
    text = _encoded(block)
    lines = _numbered(text, block.line)
    check_filled(block, len(lines), _FIELDS, bad.name)
    lines = lines.filter(pl.col("text").str.contains(r"\S"))
    bad.lines += len(lines)
    frame = None
    if lines["text"].str.contains(_OPENS).all():
        frame = parsed(text, lines, schema)
    if frame is None:
        whole = _whole_objects(block, lines, bad)
        frame = parsed(whole["text"].str.join("\n").item().encode(), whole, schema)
    if frame is None:
        raise InputError(bad.name, f"the JSON after line {block.line:,} cannot be read")
    if NOT_UTF8 in block.text:
        refuse_garbled(frame, bad)
        garbled = lines["text"].str.contains(_GARBLED_NAME)
        if garbled.any():
            bad.add(lines[LINE].filter(garbled), " has bytes that are not UTF-8")
    return frame


def with_text(objects: pl.DataFrame, block: TextBlock) -> pl.DataFrame:
    """Rows of `read_objects`, each with its line as `text`."""
    lines = _numbered(_encoded(block), block.line)
    return objects.with_columns(lines["text"].gather(objects[LINE] - block.line))


def _encoded(block: TextBlock) -> bytes:
    return block.text.removeprefix("\ufeff").replace("\n\ufeff", "\n").encode()


def _numbered(text: bytes, first: int) -> pl.DataFrame:
    return pl.read_lines(text, name="text").with_row_index(LINE, first)


def parsed(text: bytes, lines: pl.DataFrame, schema: Mapping[str, Any]) -> pl.DataFrame | None:
    """The text of these lines, or None if it is not an object for each."""
    if lines.is_empty():
        return pl.DataFrame(schema={**schema, LINE: lines[LINE].dtype})
    try:
        frame = pl.read_ndjson(text, schema=dict(schema), ignore_errors=True)
    except pl.exceptions.PolarsError:
        return None
    return frame.with_columns(lines[LINE]) if len(frame) == len(lines) else None


def _whole_objects(block: TextBlock, lines: pl.DataFrame, bad: BadLines) -> pl.DataFrame:
    """The lines that are one object each. The others are reported."""
    text = pl.col("text")
    is_json = text.str.replace_all(_SURROGATE, r"\u00").str.json_path_match("$").is_not_null()
    is_whole = text.str.contains(_OPENS) & is_json & ~text.str.contains(_HUGE_INTEGER)
    whole = lines.select(is_whole).to_series()
    if block.unfinished and not whole.all():
        note_unfinished(block, bad)
    elif not whole.all():
        bad.add(lines[LINE].filter(~whole), " is not a whole JSON object")
    return lines.filter(whole)
