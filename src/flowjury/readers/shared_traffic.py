"""Finds the flows and events in logs that a capture of the same run holds too."""

import zlib

import numpy as np
import polars as pl

from flowjury.flows.batch import CONN, Flows
from flowjury.flows.features.decaying_counters import combine
from flowjury.packets.layout import TCP
from flowjury.protocols.registry import PROTOCOLS

SKEW_SECONDS = 2.0  # between two sensors' times for one packet
# A capture has told of a flow or an event by so long after it began, and so has a log.
LAG_SECONDS = max(protocol.wait for protocol in PROTOCOLS.values()) + 10
MOST_SPANS = 1 << 21

_HEAD_SECONDS = 60  # a capture that begins this soon after a logged flow does holds that flow


class CapturedSpans:
    """When each connection had a flow, or events of each table, in the captures.

    An event is not held just because its flow is: a capture of headers has flows and no events.
    """

    def __init__(self) -> None:
        self._spans = pl.DataFrame(schema={"key": int, "from": float, "to": float})

    def add(self, batch: Flows, times: np.ndarray) -> None:
        """times: the seconds since 1970 at which the records were complete."""
        # Programs differ on when a flow ends and an event is logged, and TCP seldom reuses ports.
        lasts = (batch["protocol"] == TCP) | (batch.event == CONN)
        until = np.where(lasts, batch["end"] / 1e9 + LAG_SECONDS, times + SKEW_SECONDS)
        more = pl.DataFrame({"key": _keys(batch), "from": batch["start"] / 1e9, "to": until})
        self._spans = pl.concat([self._spans, more]).tail(MOST_SPANS)

    def forget_before(self, time: float) -> None:
        self._spans = self._spans.filter(pl.col("to") >= time).rechunk()

    def hold(self, logged: Flows) -> np.ndarray:
        """For each of a log's records, whether a span covers it."""
        start, end = logged["start"] / 1e9, logged["end"] / 1e9
        by = np.minimum(end, start + _HEAD_SECONDS) + SKEW_SECONDS
        rows = pl.DataFrame({"key": _keys(logged), "from": by}).with_row_index().sort("from")
        spans = self._spans.join(rows, "key", "semi").sort("from")
        spans = spans.with_columns(pl.col("to").cum_max().over("key"))
        found = rows.join_asof(spans, on="from", by="key", check_sortedness=False).sort("index")
        return np.asarray(found["to"].to_numpy() >= start)


def _keys(batch: Flows) -> np.ndarray:
    """The same in both directions. Few logs of events say what the transport is."""
    src, dst = (batch.key((end, f"{end}_port")) for end in ("src", "dst"))
    table = np.full(len(batch), zlib.crc32(batch.event.encode()))
    return combine(src + dst, batch["protocol"] if batch.event == CONN else table)
