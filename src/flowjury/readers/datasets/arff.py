"""Weka's ARFF. A nominal attribute becomes an Enum with its values in declared order."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain

import polars as pl

from flowjury.errors import InputError
from flowjury.readers.datasets.memory_guard import gathered
from flowjury.readers.source import Source
from flowjury.readers.text.bad_lines import BadLines
from flowjury.readers.text.blocks import TextBlock, blocks, check_columns
from flowjury.readers.text.delimited import Layout, split
from flowjury.readers.text.values import LINE, numbers, refuse

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"\s*@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", re.IGNORECASE)
_DATA = re.compile(r"^[ \t]*@data\b.*\n", re.IGNORECASE | re.MULTILINE)
_ESCAPES = {r"\\": "\\", r"\'": "'", r"\"": '"', r"\%": "%", r"\n": "\n", r"\r": "\r", r"\t": "\t"}
_UNIT = "\x1f"


def is_arff(lines: Sequence[str]) -> bool:
    spoken = (line.strip().lower() for line in lines)
    return next((s for s in spoken if s and s[0] != "%"), "").startswith("@relation")


def read_arff(source: Source) -> pl.DataFrame:
    rest = blocks(source)
    first = next(rest, TextBlock("", 1))
    data = _DATA.search(first.text)
    if not data:
        raise InputError(source.name, "the ARFF header has no @data line")
    header = first.text[: data.end()]
    schema = _schema(header, source.name)
    rows = chain([TextBlock(first.text[data.end() :], header.count("\n") + 1)], rest)
    frames = gathered((_rows(block, schema, source.name) for block in rows if block.text), source)
    return pl.concat(frames) if frames else pl.DataFrame(schema=schema)


def _schema(header: str, name: str) -> dict[str, pl.DataType]:
    schema: dict[str, pl.DataType] = {}
    attributes = list(filter(None, map(_ATTRIBUTE.match, header.split("\n"))))
    check_columns(len(attributes), name)
    for found in attributes:
        column, kind = _unquote(pl.Series([found[1]]))[0], found[2]
        if column in schema:
            raise InputError(name, f"the attribute {column} is declared twice")
        if kind.startswith("{"):
            schema[column] = pl.Enum(
                _unquote(pl.Series(_declared(kind), dtype=pl.String)).unique(maintain_order=True)
            )
        elif re.match("numeric|real|integer", kind, re.IGNORECASE):
            schema[column] = pl.Float64()
        elif re.match("string|date", kind, re.IGNORECASE):
            schema[column] = pl.String()
        else:
            raise InputError(name, f"the attribute {column} has the unsupported type {kind[:30]}")
    if not schema:
        raise InputError(name, "the ARFF header declares no attribute")
    return schema


def _declared(kind: str) -> Iterator[str]:
    for found in re.finditer(rf"{_QUOTED}|[^,\s{{}}][^,{{}}]*", kind[: kind.rfind("}")]):
        yield found[0].strip()


def _unquote(text: pl.Series) -> pl.Series:
    bare = text.str.replace(r"""^'(.*)'$|^"(.*)"$""", "${1}${2}")
    return bare.str.replace_many(_ESCAPES)


def _rows(block: TextBlock, schema: dict[str, pl.DataType], name: str) -> pl.DataFrame:
    lines = pl.read_lines(block.text.encode()).to_series().str.replace(r"^\s*%.*", "")
    sparse = lines.str.contains(r"^\s*\{").arg_true()
    if len(sparse):
        cause = "sparse ARFF is not read: convert it with Weka's SparseToNonSparse filter"
        raise InputError(name, f"line {block.line + sparse[0]:,}: {cause}")
    if "'" in block.text or '"' in block.text:
        lines = (lines + ",").str.replace_all(rf"(\s*(?:{_QUOTED})\s*|[^,]*),", f"${{1}}{_UNIT}")
        lines = lines.str.strip_suffix(_UNIT)
    else:
        lines = lines.str.replace_all(",", _UNIT, literal=True)
    bad = BadLines(name)
    layout = Layout(_UNIT, ("0",) * len(schema), quote=None)
    positions = {column: position for position, column in enumerate(schema)}
    cells = split(block._replace(text=lines.str.join("\n").item() + "\n"), layout, positions, bad)
    cells = numbers(cells, [c for c, kind in schema.items() if kind == pl.Float64], ".", bad)
    for column, kind in schema.items():
        if kind != pl.Float64:
            text = _unquote(cells[column].str.strip_chars().replace("?", None))
            values = text.cast(kind, strict=False)
            refuse(cells, values.is_null() & text.is_not_null(), column, bad, "is not declared")
            cells = cells.with_columns(values)
    return cells.drop(LINE)
