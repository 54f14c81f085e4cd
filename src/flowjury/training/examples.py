"""The rows and columns of a table that a learner may learn from."""

import logging
from collections.abc import Iterable

import polars as pl
import polars.selectors as cs

from flowjury.errors import InputError
from flowjury.readers.datasets.table import Table

MAX_CLASSES = 250

log = logging.getLogger("flowjury")


def labelled_rows(table: Table, target: str, source: str) -> pl.DataFrame:
    """The rows that have a label at this level. A note counts the others."""
    rows = table.frame.drop_nulls(target) if target in table.frame else table.frame.clear()
    if rows.is_empty():
        advice = "give --labels SCHEDULE.csv" if table.family == "flows" else "give --label-column"
        raise InputError(source, f"no row has a label: {advice}")
    if unlabelled := table.frame.height - rows.height:
        log.info(f"Left out {unlabelled:,} of {table.frame.height:,} rows, which have no label.")
    return rows


def examples(
    table: Table, target: str = "binary", source: str = "the table"
) -> tuple[pl.DataFrame, pl.Series]:
    """The features and labels of the labelled rows, with infinities made missing.

    A feature that no row has is left out, so that a model does not demand it.
    """
    rows = labelled_rows(table, target, source)
    labels = rows[target].cast(pl.String)
    if labels.n_unique() < 2:
        raise InputError(source, f"every labelled row is {labels[0]}: learning needs two classes")
    if labels.n_unique() > MAX_CLASSES:
        cause = f"the labels take {labels.n_unique():,} values, and the limit is {MAX_CLASSES}"
        raise InputError(source, f"{cause}: check --label-column, or use --target binary")
    return usable_features(rows, table.features, source), labels


def usable_features(rows: pl.DataFrame, names: Iterable[str], source: str) -> pl.DataFrame:
    """The named columns that some row has a value in, with infinities made missing."""
    features = rows.select(cs.by_name(list(names)))
    features = features.with_columns(pl.when(cs.float().is_finite()).then(cs.float()).name.keep())
    present = [column for column in features if column.null_count() < len(column)]
    if not present:
        raise InputError(source, "no column can serve as a feature")
    return pl.DataFrame(present)
