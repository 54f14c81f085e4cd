"""When each row of a table began."""

import numpy as np
import polars as pl

from flowjury.errors import InputError
from flowjury.readers.datasets.table import Table
from flowjury.readers.text.times import from_dates

_NAMES = ("start", "stime", "timestamp", "flow_start_milliseconds", "time", "ts")
_DAY_FIRST = "%d/%m/%Y %I:%M:%S %p"  # CICFlowMeter's; without AM or PM its hours are ambiguous


def time_column(table: Table, named: str | None, source: str) -> str:
    if named is not None:
        if named not in table.frame:
            raise InputError(source, f"has no column named {named}")
        return named
    columns = {column.lower(): column for column in table.frame.columns}
    if found := [columns[name] for name in _NAMES if name in columns]:
        return found[0]
    raise InputError(source, "has no times to order its rows by: give --time-column")


def row_times(column: pl.Series, source: str) -> np.ndarray:
    """Numbers that rise with time.

    >>> row_times(pl.Series(["2024-03-02 10:00", "2024-03-01 23:00"]), "a table").argsort().tolist()
    [1, 0]
    """
    if column.dtype.is_numeric() or column.dtype.is_temporal():
        times = column.to_physical()
    else:
        text = column.cast(pl.String)
        day_first = text.str.to_datetime(_DAY_FIRST, time_unit="ns", strict=False).dt.epoch("ns")
        times = from_dates(text).fill_null(day_first).fill_null(from_dates(text + " 00:00"))
    if lacking := (~times.is_finite().fill_null(False)).sum():
        needs = f"a number or a date, year first, in {column.name}"
        raise InputError(source, f"time order needs {needs}, and {lacking:,} rows lack one")
    return times.to_numpy()
