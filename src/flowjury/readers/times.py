"""Cells of text to nanoseconds since 1970."""

import polars as pl

from flowjury.readers.values import LINE, refuse, to_numbers

SECOND = 1_000_000_000

_LAST_SECOND = 9e9  # in 2255, near the end of 64-bit nanoseconds
_YEAR_FIRST = r"^(\d{4})[-/.](\d\d?)[-/.](\d\d?)[T ]\s*(\d\d?:\d\d)(:\d\d(?:[.,]\d+)?)?\s*(.*)$"
_SPREADSHEET_DAYS = (32_874, 73_051)  # 1990 to 2100
_FIRST_LINES = 200
_UTC = r"(?i)^(Z|UTC|GMT)$"


def instants(cells: pl.DataFrame, column: str, mark: str | None, name: str) -> pl.Series:
    """Times given as seconds since 1970 or as dates with the year first. No zone means UTC."""
    text = cells[column]
    seconds = text.cast(pl.Float64, strict=False)
    times = from_seconds(seconds)
    if times.null_count():
        times = times.fill_null(from_dates(text))
    if times.null_count():
        times = times.fill_null(from_seconds(to_numbers(text, mark)[0]))
    why = "is not a time: give seconds since 1970, or a date with the year first (2024-12-31 23:59)"
    refuse(cells, times.is_null(), column, name, why)
    return times


def refuse_day_numbers(cells: pl.DataFrame, column: str, mark: str | None, name: str) -> None:
    """For logs that print dates, which a spreadsheet may have saved as days since 1900."""
    first = cells.filter(pl.col(LINE) <= _FIRST_LINES).head(1)
    days = to_numbers(first[column], mark)[0].is_between(*_SPREADSHEET_DAYS)
    refuse(first, days, column, name, "looks like a spreadsheet's day number: save it as a date")


def from_seconds(seconds: pl.Series) -> pl.Series:
    """To the nearest microsecond, which is all that a float holds of a present-day time."""
    micros = (pl.first() * 1e6).round().cast(pl.Int64, strict=False)
    plausible = pl.first().is_between(0, _LAST_SECOND)
    return seconds.to_frame().select(pl.when(plausible).then(micros * 1000)).to_series()


def from_dates(text: pl.Series) -> pl.Series:
    """Dates with the year first and perhaps an offset from UTC. Anything else is null."""
    usual = ("%Y/%m/%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%d %H:%M:%S%.f")
    for pattern in usual:
        if _parsed(text.head(1), pattern).count() == 1:
            times = _parsed(text, pattern)
            if times.null_count() == text.null_count():
                return times
    date, zone = date_and_zone(text)
    return _parsed(date + zone.replace("", "Z"), "%Y-%m-%d %H:%M:%S%.f%#z")


def date_and_zone(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each date spelled as `2024-12-31 23:59:00`, and whatever followed it."""
    parts = text.str.strip_chars().str.extract_groups(_YEAR_FIRST).struct.unnest()
    seconds = pl.col("5").fill_null(":00").str.replace(",", ".", literal=True)
    date = pl.format("{}-{}-{} {}{}", "1", "2", "3", "4", seconds)
    return parts.select(date).to_series(), parts["6"].str.replace(_UTC, "Z")


def _parsed(text: pl.Series, pattern: str) -> pl.Series:
    micros = text.str.to_datetime(pattern, time_unit="us", strict=False).dt.epoch("us")
    plausible = pl.first().is_between(-86_400e6, _LAST_SECOND * 1e6)
    return micros.to_frame().select(pl.when(plausible).then(pl.first() * 1000)).to_series()
