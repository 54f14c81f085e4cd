"""Numbers that stand for texts in groups and counts."""

import numpy as np
import polars as pl

from flowjury.kernel import kernel
from flowjury.packets.payload.name_ids import name_id


def text_ids(column: pl.Series) -> np.ndarray:
    """The same on every run, and for a host name the same as in flows. Null and "" give 0."""
    if column.dtype == pl.List:
        column = column.list.join("\n")
    column, ids = column.cast(pl.String).fill_null(""), np.zeros(len(column), np.int64)
    text = np.frombuffer(bytearray(column.str.join("").item(), "utf-8"), np.uint8)
    _hash_each(text, column.str.len_bytes().cast(pl.Int64).to_numpy(writable=True), ids)
    return ids


@kernel
def _hash_each(text: np.ndarray, lengths: np.ndarray, ids: np.ndarray) -> None:
    start = 0
    for row in range(len(lengths)):
        if lengths[row]:
            ids[row] = name_id(text, start, start + lengths[row])
        start += lengths[row]
