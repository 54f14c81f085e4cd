"""One JSON object a line."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from flowjury.errors import InputError
from flowjury.readers.text import Block, check_filled, note_unfinished
from flowjury.readers.values import LINE

_FIELDS = 32  # about as many as a log's reader asks for


def first_objects(lines: Sequence[str], most: int = 200) -> list[dict[str, Any]]:
    """The objects among a file's first lines, if at least half of the lines are objects."""
    filled = [line for line in lines if line.strip()][:most]
    objects = [found for found in map(_object, filled) if found is not None]
    return objects if 2 * len(objects) >= len(filled) else []


def _object(line: str) -> dict[str, Any] | None:
    try:
        found = json.loads(line, parse_constant=int)  # NaN is not JSON, and `int` refuses it
    except (ValueError, RecursionError):
        return None
    return found if isinstance(found, dict) else None


def read_objects(block: Block, schema: Mapping[str, Any], name: str) -> pl.DataFrame:
    """The named fields of each line that is not blank, with the line's number."""
    if block.unfinished and block.text.strip() and _object(block.text) is None:
        note_unfinished(block, name)
        block = Block("\n", block.line)
    text = block.text.replace("\n\ufeff", "\n").encode()
    lines = pl.read_lines(text).to_series()
    check_filled(block, len(lines), _FIELDS, name)
    filled = lines.str.strip_chars() != ""
    numbers = (filled.arg_true() + block.line).alias(LINE)
    if numbers.is_empty():
        return pl.DataFrame(schema={**schema, LINE: numbers.dtype})
    try:
        frame = pl.read_ndjson(text, schema=dict(schema))
    except pl.exceptions.PolarsError as error:
        raise _fault(block, str(error).splitlines()[0], name) from error
    if len(frame) != len(numbers) or not lines.filter(filled).str.contains(r"^\s*\{").all():
        raise _fault(block, "expected one object a line", name)
    return frame.with_columns(numbers)


def _fault(block: Block, cause: str, name: str) -> InputError:
    for number, line in enumerate(block.text.split("\n"), block.line):
        if line.strip() and _object(line.lstrip("\ufeff")) is None:
            return InputError(name, f"line {number:,} is not a whole JSON object")
    return InputError(name, f"a field after line {block.line:,} has the wrong type: {cause[:120]}")
