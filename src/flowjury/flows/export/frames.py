"""Batches of flows as Polars frames, typed by the feature declarations."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from flowjury.flows.addresses import address_of, is_version4
from flowjury.flows.batch import Flows
from flowjury.flows.community_id import community_digests
from flowjury.flows.features.catalog import FEATURES
from flowjury.flows.features.declaration import WHOLE_UNITS, Feature
from flowjury.packets.layout import ARP

# The columns of `identity_frame`. None of them is ever a feature.
IDENTITY = (
    "flow_id",
    "record",
    "start",
    "end",
    "src",
    "src_port",
    "dst",
    "dst_port",
    "protocol",
    "community_id",
    "name",
)
RECORD_KINDS = pl.Enum(["update", "open", "close"])

TIME = pl.Datetime("ns", "UTC")


def dtype_of(feature: Feature) -> pl.DataType:
    if feature.categories:
        return pl.Enum(feature.categories)
    if feature.unit == "flag":
        return pl.Boolean()
    if feature.unit in WHOLE_UNITS:
        return pl.Int64()
    # Seven digits do for a mean or a rate. A time that was measured keeps its microseconds.
    measured = feature.unit == "s" and feature.name.endswith(("duration", "_total", "_min", "_max"))
    return pl.Float64() if measured else pl.Float32()


def feature_frame(flows: Flows, names: Iterable[str]) -> pl.DataFrame:
    """The named features, with null where the source has no value."""
    columns, rows = dict.fromkeys(names), len(flows)
    # Polars takes longer to set up a column than to fill it, so those of a kind are made as one.
    kinds = defaultdict(list)
    for name in columns:
        kinds[_dtype(name), flows[name].dtype].append(name)
    for (dtype, _), alike in kinds.items():
        joined = _joined([flows[name] for name in alike], dtype)
        for place, name in enumerate(alike):
            columns[name] = joined.slice(place * rows, rows).alias(name)
    return pl.DataFrame(list(columns.values()))


def _joined(columns: Sequence[np.ndarray], dtype: pl.DataType) -> pl.Series:
    whole = dtype == pl.Int64 and columns[0].dtype.kind == "i"
    as_type = np.int64 if whole else np.float32 if dtype == pl.Float32 else None
    series = pl.Series(np.concatenate(columns, dtype=as_type), nan_to_null=True)
    if isinstance(dtype, pl.Enum):
        return dtype.categories.cast(dtype).gather(series.cast(pl.UInt32))
    return series.cast(dtype)


@functools.cache
def _dtype(name: str) -> pl.DataType:
    return dtype_of(FEATURES[name])


def identity_frame(flows: Flows) -> pl.DataFrame:
    """Which flow each record is about. ARP has no protocol number, ports or Community ID."""
    arp = flows["protocol"] == ARP
    digests = pl.Series(community_digests(flows)).cast(pl.List(pl.UInt8)).cast(pl.Binary)
    names, codes = np.unique(flows["name"], return_inverse=True)
    spelled = pl.Series([flows.spell(name) or None for name in names.tolist()], dtype=pl.String)
    kinds = np.where(flows["closes"], 2, flows["opens"]).astype(np.uint32)
    frame = pl.DataFrame(
        {
            "flow_id": flows["flow_id"].astype(np.int64),
            "record": RECORD_KINDS.categories.cast(RECORD_KINDS).gather(kinds),
            "start": pl.Series(flows["start"]).cast(TIME),
            "end": pl.Series(flows["end"]).cast(TIME),
            "src": address_series(flows["src_hi"], flows["src_lo"]),
            "src_port": flows["src_port"].astype(np.int32),
            "dst": address_series(flows["dst_hi"], flows["dst_lo"]),
            "dst_port": flows["dst_port"].astype(np.int32),
            "protocol": flows["protocol"].astype(np.int32),
            "community_id": "1:" + digests.bin.encode("base64"),
            "name": spelled.gather(codes),
        }
    )
    if not arp.any():
        return frame
    absent = pl.col("src_port", "dst_port", "protocol", "community_id")
    return frame.with_columns(pl.when(pl.Series(~arp)).then(absent).name.keep())


def address_series(high: np.ndarray, low: np.ndarray) -> pl.Series:
    """Addresses as text."""
    texts = _half_quads().gather(low >> 16 & 0xFFFF) + "." + _half_quads().gather(low & 0xFFFF)
    rows = np.flatnonzero(~is_version4(high, low))
    if len(rows):
        pairs = np.stack([high[rows], low[rows]], axis=1)
        distinct, codes = np.unique(pairs, axis=0, return_inverse=True)
        spelled = pl.Series([str(address_of(*pair)) for pair in distinct.tolist()])
        texts = texts.scatter(rows, spelled.gather(codes.ravel()))
    return texts


@functools.cache
def _half_quads() -> pl.Series:
    number = pl.int_range(1 << 16)
    return pl.select(pl.format("{}.{}", number // 256, number % 256)).to_series()
