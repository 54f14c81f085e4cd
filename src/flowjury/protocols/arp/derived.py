"""The fields of ARP events that are worked out from others."""

import polars as pl

from flowjury.packets.layout import ARP
from flowjury.protocols.lan.logs import with_endpoints

_SENDER, _TARGET = pl.col("sender_addr"), pl.col("target_addr")


def finish(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(gratuitous=(_SENDER == _TARGET) & (_SENDER != "0.0.0.0"))


def adapt(frame: pl.DataFrame) -> pl.DataFrame:
    return with_endpoints(finish(frame), src=_SENDER, dst=_TARGET).with_columns(
        pl.col("src_port", "dst_port").fill_null(0), protocol=pl.lit(ARP, pl.Int32)
    )
