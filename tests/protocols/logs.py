"""Rows as a log's reader gives them to a protocol's `adapt`."""

import pkgutil

import polars as pl

from flowjury.packets.layout import IPV4_PREFIX
from flowjury.protocols.events import schema_of

ENDS = {"src_hi": 0, "src_lo": IPV4_PREFIX | 0x0A000001, "src_port": 40000}
ENDS |= {"dst_hi": 0, "dst_lo": IPV4_PREFIX | 0x0A000002, "dst_port": 53}


def adapted(protocol, given):
    schema = schema_of(protocol)
    frame = pkgutil.resolve_name(protocol.adapt)(pl.DataFrame([ENDS | given], schema))
    assert dict(frame.schema) == schema
    return frame.row(0, named=True)
