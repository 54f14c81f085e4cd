"""Parquet files, whose columns already have types."""

import polars as pl
import polars.selectors as cs

from flowjury.errors import InputError
from flowjury.readers.source import Source

MAGIC = b"PAR1"


def read_parquet(source: Source) -> pl.DataFrame:
    with source.open() as stream:
        content = stream.readall()
    try:
        frame = pl.read_parquet(content)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(source.name, f"a damaged Parquet file: {cause}") from error
    return frame.with_columns(
        cs.float().fill_nan(None), cs.categorical().cast(pl.String), cs.decimal().cast(pl.Float64)
    )
