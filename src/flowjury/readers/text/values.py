"""Cells of text to numbers. A cell that cannot be read is reported with its line."""

import re
from collections.abc import Iterable, Sequence

import polars as pl

from flowjury.readers.text.bad_lines import LINE, BadLines

NOT_UTF8 = "\ufffd"  # what such bytes are read as
MISSING = ("", "-", "?", "na", "n/a", "#n/a", "null", "none", "nan", "(empty)")

_OTHER_MARK = {".": ",", ",": "."}


def _grouped(mark: str) -> str:
    return rf"[-+]?[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+"


def decimal_mark(cells: Sequence[str], separator: str) -> str | None:
    """The decimal mark that these cells use, or None if a comma in a number could mean either.

    >>> decimal_mark(["1,234", "0,5"], ";"), decimal_mark(["1,234"], ";")
    (',', None)
    """
    votes = {}
    for mark, other in _OTHER_MARK.items():
        decimal = re.compile(rf"(?:[-+]?\d+|{_grouped(other)})[{mark}]\d+(?:[eE][-+]?\d+)?")
        grouped = re.compile(_grouped(mark))
        votes[mark] = sum(bool(decimal.fullmatch(c)) and not grouped.fullmatch(c) for c in cells)
    if any(votes.values()):
        return max(votes, key=votes.__getitem__)
    return "." if separator == "," and not any("," in cell for cell in cells) else None


def numbers(
    cells: pl.DataFrame, columns: Iterable[str], mark: str | None, bad: BadLines
) -> pl.DataFrame:
    """`cells` with these columns as floats. Missing values and NaN become null."""
    columns = list(columns)
    plain = cells.select(pl.col(columns).cast(pl.Float64, strict=False))
    read = []
    for column in plain:
        text = cells[column.name]
        if mark != "." or column.null_count() > text.null_count():
            column, unread = to_numbers(text, mark)
            refuse(cells, unread, column.name, bad, _why_not(text.filter(unread), mark))
        read.append(column)
    return cells.with_columns(read).with_columns(pl.col(columns).fill_nan(None))


def to_numbers(text: pl.Series, mark: str | None) -> tuple[pl.Series, pl.Series]:
    """The numbers in a column, and which cells hold something else."""
    values = text.cast(pl.Float64, strict=False)
    doubtful = values.is_null() & text.is_not_null() & text.ne_missing("-")
    if mark != ".":
        doubtful |= text.str.contains(_grouped(".") + "$").fill_null(False)
    places = doubtful.arg_true()
    rest = text.gather(places).str.strip_chars().str.to_lowercase()
    respelled = _respell(rest, mark)
    unread = respelled.is_null() & ~rest.is_in(MISSING)
    return values.scatter(places, respelled), doubtful.scatter(places, unread)


def _respell(text: pl.Series, mark: str | None) -> pl.Series:
    cell = pl.first().str.replace("\u2212", "-").str.replace("\u221e", "inf")
    cell = cell.str.replace_all(r"[ '\u00a0\u202f\u2019](\d{3})\b", "${1}")
    if mark is None:
        cell = pl.when(~cell.str.contains(f"^{_grouped('.')}$")).then(cell)
    else:
        other = _OTHER_MARK[mark]
        grouped = cell.str.contains(rf"^{_grouped(other)}([{mark}]\d*)?$")
        cell = pl.when(grouped).then(cell.str.replace_all(other, "", literal=True)).otherwise(cell)
        cell = cell.str.replace(",", ".", literal=True) if mark == "," else cell
    hexadecimal = cell.str.extract("^0x([0-9a-f]+)$").str.to_integer(base=16, strict=False)
    number = pl.coalesce(cell.cast(pl.Float64, strict=False), hexadecimal.cast(pl.Float64))
    return text.to_frame().select(number).to_series()


def _why_not(unread: pl.Series, mark: str | None) -> str:
    if len(unread) and re.fullmatch(r"[-+]?\d[\d.,]+", unread[0].strip()):
        if mark is None:
            return "could hold a decimal mark or a thousands mark: save it without thousands marks"
        return f"is not a number with the decimal mark '{mark}' that the first rows use"
    return "is not a number"


def refuse(cells: pl.DataFrame, wrong: pl.Series, column: str, bad: BadLines, why: str) -> None:
    """Report the wrong rows, if there are any, and name the first one's value."""
    if wrong.any():
        row = wrong.arg_true()[0]
        value = cells[column][row]
        shown = "an empty cell" if value is None else repr(str(value)[:60])
        bad.add(cells[LINE].filter(wrong), f": {shown} in {column} {why}")


def refuse_garbled(cells: pl.DataFrame, bad: BadLines) -> None:
    """For a log. Bytes that are not UTF-8 do no harm in a label, or in a field that is not read."""
    read = pl.struct(pl.exclude("^(?i).*(label|detail).*$")).struct.json_encode()
    lines = cells.filter(read.str.contains(NOT_UTF8, literal=True))[LINE]
    if len(lines):
        bad.add(lines, " has bytes that are not UTF-8")


def words(column: str) -> pl.Expr:
    """A text column without the spaces round its values. An empty cell is null."""
    text = pl.col(column).str.strip_chars()
    return pl.when(text != "").then(text).alias(column)
