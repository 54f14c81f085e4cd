"""When each row of a table began, by the column that its schema names."""

import numpy as np
import polars as pl

from flowjury.errors import InputError
from flowjury.readers.datasets.reader import FAMILIES
from flowjury.readers.datasets.table import Dataset
from flowjury.readers.text.times import SECOND, from_dates

_NAMES = (*(family.start.lower() for family in FAMILIES), "time", "ts")
_DAY_FIRST = "%d/%m/%Y %I:%M:%S %p"  # CICFlowMeter's; without AM or PM its hours are ambiguous


def time_column(table: Dataset, named: str | None, source: str) -> str:
    if named is not None:
        if named not in table.frame:
            raise InputError(source, f"has no column named {named}")
        return named
    columns = {column.lower(): column for column in table.frame.columns}
    if found := [columns[name] for name in _NAMES if name in columns]:
        return found[0]
    raise InputError(source, "has no times to order its rows by: give --time-column")


def dates(column: pl.Series) -> pl.Series:
    """Dates as nanoseconds since 1970, and null where one has no time of day or is ambiguous."""
    if column.dtype == pl.Datetime:
        return column.dt.epoch("ns")
    text = column.cast(pl.String)
    day_first = text.str.to_datetime(_DAY_FIRST, time_unit="ns", strict=False)
    return from_dates(text).fill_null(day_first.dt.epoch("ns"))


def sources_and_seconds(frame: pl.DataFrame) -> tuple[pl.Series, pl.Series] | None:
    """Who began each row and when, if the frame has both columns of some schema."""
    for family in FAMILIES:
        if family.source in frame and family.start in frame:
            start = frame[family.start]
            if start.dtype.is_numeric():
                return frame[family.source], start.cast(pl.Float64) * (family.tick / SECOND)
            return frame[family.source], (dates(start) / SECOND).alias(start.name)
    return None


def row_times(column: pl.Series, source: str) -> np.ndarray:
    """Numbers that rise with time.

    >>> row_times(pl.Series(["2024-03-02 10:00", "2024-03-01 23:00"]), "a table").argsort().tolist()
    [1, 0]
    """
    if column.dtype.is_numeric() or column.dtype.is_temporal():
        times = column.to_physical()
    else:
        times = dates(column).fill_null(from_dates(column.cast(pl.String) + " 00:00"))
    if lacking := (~times.is_finite().fill_null(False)).sum():
        needs = f"a number or a date, year first, in {column.name}"
        raise InputError(source, f"time order needs {needs}, and {lacking:,} rows lack one")
    return times.to_numpy()
