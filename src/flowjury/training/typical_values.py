"""What each feature usually is in normal rows."""

import polars as pl

from flowjury.scoring.reasons import Value


def usual_values(normal: pl.DataFrame) -> dict[str, Value]:
    """The commonest category or flag, the median number, or None where most rows have no value.

    >>> usual_values(pl.DataFrame({"app": ["dns", "tls", "tls"], "bytes": [90, 70, 5000]}))
    {'app': 'tls', 'bytes': 90.0}
    """
    return {column.name: _usual(column) for column in normal}


def _usual(column: pl.Series) -> Value:
    values = column.drop_nulls()
    if not len(values) or 2 * len(values) < len(column):
        return None
    if values.dtype.is_numeric():
        return values.quantile(0.5, "lower")
    return values.mode().sort()[0]
