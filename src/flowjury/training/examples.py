"""The rows and columns of a table that a learner may learn from."""

import logging
from collections.abc import Iterable

import polars as pl
import polars.selectors as cs

from flowjury.errors import InputError
from flowjury.flows.features.catalog import FEATURES
from flowjury.readers.datasets.table import Dataset

# These keep growing for as long as a sensor has run, so a restart would look like a new network.
_LONG_WINDOWS = ("_10m", "_1h", "_1d", "_jitter")
_HISTORY = "visit"
# Rates of flows that last microseconds swing by orders of magnitude, and so would any distance.
_RATES = ("1/s", "bytes/s")
# Most packet features restate sizes and times, and would outvote the context.
_PACKET = (
    *("fwd_payload_max", "bwd_payload_max", "turns", "fragments", "urg_flags", "fwd_zero_windows"),
    *("fwd_monologue", "denials", "dns_queries", "dns_name_max", "icmp_payload_max"),
    *("echo_variety", "echo_mismatches", "unprovoked_errors"),
)

MAX_CLASSES = 250

log = logging.getLogger("flowjury")


def labelled_rows(table: Dataset, target: str, source: str) -> pl.DataFrame:
    """The rows that have a label at this level. A note counts the others."""
    rows = table.frame.drop_nulls(target) if target in table.frame else table.frame.clear()
    if rows.is_empty():
        advice = "give --labels SCHEDULE.csv" if table.family == "flows" else "give --label-column"
        raise InputError(source, f"no row has a label: {advice}")
    if unlabelled := table.frame.height - rows.height:
        log.info(f"Left out {unlabelled:,} of {table.frame.height:,} rows, which have no label.")
    return rows


def examples(
    table: Dataset, target: str = "binary", source: str = "the table"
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


def steady_features(names: Iterable[str], family: str) -> list[str]:
    """Those of the names that suit a profile. For a public table, that is all of them.

    >>> steady_features(["duration", "source_flows_1m", "source_flows_1h", "visits"], "flows")
    ['duration', 'source_flows_1m']
    """
    return [name for name in names if family != "flows" or name not in FEATURES or _steady(name)]


def _steady(name: str) -> bool:
    if FEATURES[name].set == "packet":
        return name in _PACKET
    drifts = name.endswith(_LONG_WINDOWS) or name.startswith(_HISTORY)
    return not drifts and FEATURES[name].unit not in _RATES
