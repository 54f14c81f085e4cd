"""Rows that a learner cannot tell apart, or that describe the same flow."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from flowjury.readers.datasets.table import Dataset


def duplicate_groups(table: Dataset) -> np.ndarray:
    """A number for each row, shared by rows with the same features and by a flow's records.

    >>> duplicate_groups(Dataset(pl.DataFrame({"bytes": [7, 9, 7]}), ("bytes",), "table")).tolist()
    [0, 1, 0]
    """
    duplicates = _first_with_same(fingerprints(table.frame, table.features))
    if not table.partial_records:
        return duplicates
    rows = np.arange(len(duplicates))
    flows = _first_with_same(table.frame.select("flow_id", "start").hash_rows().to_numpy())
    ends = np.r_[rows, rows], np.r_[duplicates, flows]
    links = coo_array((np.ones(2 * len(rows), bool), ends), shape=(len(rows), len(rows)))
    return connected_components(links, directed=False)[1]


def fingerprints(frame: pl.DataFrame, features: Sequence[str]) -> np.ndarray:
    """A hash of each row as a learner sees it, whichever types its file gave the columns."""
    return pl.DataFrame([_as_seen(frame[name]) for name in features]).hash_rows().to_numpy()


def _as_seen(column: pl.Series) -> pl.Series:
    text = None if column.dtype.is_numeric() or column.dtype == pl.Boolean else column.cast(str)
    numbers = (column if text is None else text).cast(pl.Float64, strict=False)
    seen = pl.select(pl.when(numbers.is_finite()).then(numbers)).to_series().hash()
    if text is not None:  # an ARFF file declares a flag as the categories "0" and "1"
        seen = text.hash().zip_with(text.is_not_null() & numbers.is_null(), seen)
    return seen.alias(column.name)


def _first_with_same(values: np.ndarray) -> np.ndarray:
    _, first, inverse = np.unique(values, return_index=True, return_inverse=True)
    return first[inverse]
