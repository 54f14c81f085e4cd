"""Results as JSON lines, CSV or Parquet."""

import itertools
import json
import re
from collections.abc import Callable, Iterable
from pathlib import Path

import polars as pl
import polars.selectors as cs

from flowjury.core.writing import FileKind
from flowjury.errors import InputError
from flowjury.flows.export.files import inert, table_starts_with, write_frames

JSON, CSV, PARQUET = ".json", ".csv", ".parquet"
RESULTS = FileKind(
    "the output of `flowjury search`",
    table_starts_with(
        rb'event,time,src,dst,src_port\b|\{"event":"\w+","time":"[^"]*","src":"[^"]*","dst":'
        rb'|field,value,count\n|\{"field":"\w+","value":'
    ),
)

_FORMATS = {JSON: JSON, ".jsonl": JSON, ".ndjson": JSON, CSV: CSV, PARQUET: PARQUET}
_ODD = "[^ -~]"  # all but printable ASCII


def format_of(path: Path, as_json: bool) -> str:
    named = _FORMATS.get(path.suffix.lower(), JSON if as_json else None)
    if named is None:
        raise InputError(path, f"the output's name must end in {', '.join(_FORMATS)}")
    if as_json and named != JSON:
        raise InputError(path, f"--json does not go with a name that ends in {path.suffix}")
    return named


def escaped(lines: pl.Series, escape: Callable[[str], str]) -> pl.DataFrame:
    """One column, in which each line that is not printable ASCII has gone through `escape`."""
    rows = lines.str.contains(_ODD).arg_true()
    if len(rows):
        lines = lines.clone().scatter(rows, pl.Series(list(map(escape, lines[rows]))))
    return lines.to_frame("line")


def json_lines(frame: pl.DataFrame) -> pl.DataFrame:
    """In ASCII, since Polars leaves characters as they are that can drive a terminal."""
    frame = frame.with_columns(cs.datetime().dt.strftime("%Y-%m-%dT%H:%M:%S%.6fZ"))
    lines = frame.select(pl.struct(pl.all()).struct.json_encode()).to_series()
    return escaped(lines, lambda line: re.sub(_ODD, lambda odd: json.dumps(odd[0])[1:-1], line))


def text_of(lines: pl.DataFrame) -> str:
    return lines.select((pl.col("line") + "\n").str.join()).item()


def as_table(frame: pl.DataFrame, columns: pl.Schema, file_format: str) -> pl.DataFrame:
    """With all of `columns`. In CSV, a list is its texts with commas between them."""
    lists = [name for name, dtype in frame.schema.items() if dtype == pl.List]
    joined = [name for name in lists if file_format == CSV or columns[name] != pl.List]
    frame = frame.with_columns(pl.col(name).list.join(",") for name in joined)
    if file_format == CSV:
        frame = frame.with_columns(inert(cs.string()))
        columns = pl.Schema({n: pl.String if d == pl.List else d for n, d in columns.items()})
    return frame.select(
        (pl.col(name) if name in frame else pl.lit(None)).cast(dtype).alias(name)
        for name, dtype in columns.items()
    )


def write(frames: Iterable[pl.DataFrame], columns: pl.Schema, file_format: str, path: Path) -> None:
    """Write what `json_lines` or `as_table` gave."""
    if file_format == JSON:
        with path.open("w", encoding="ascii", newline="") as file:
            file.writelines(map(text_of, frames))
    else:
        empty = as_table(pl.DataFrame(schema=columns), columns, file_format)
        write_frames(itertools.chain([empty], frames), file_format, path)
