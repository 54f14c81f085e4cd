"""One JSON object a line."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from flowjury.errors import InputError
from flowjury.readers.text import Block
from flowjury.readers.values import LINE


def first_objects(lines: Sequence[str], most: int = 200) -> list[dict[str, Any]]:
    """The objects that a file starts with, if it starts with one."""
    filled = [line for line in lines if line.strip()][:most]
    if not filled or not filled[0].lstrip().startswith("{"):
        return []
    return [found for found in map(_object, filled) if found is not None]


def _object(line: str) -> dict[str, Any] | None:
    try:
        found = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return found if isinstance(found, dict) else None


def read_objects(block: Block, schema: Mapping[str, Any], name: str) -> pl.DataFrame:
    """The named fields of each line that is not blank, with the line's number."""
    text = block.text.replace("\n\ufeff", "\n").encode()
    lines = pl.read_lines(text).to_series()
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
