"""NetFlow records each direction apart. This joins a reply to its request."""

from collections.abc import Iterable, Iterator

import numpy as np

from flowjury.flows.features.decaying_counters import combine
from flowjury.kernel import Record, kernel
from flowjury.packets.layout import (
    ECHO_REPLY,
    ECHO_REPLY6,
    FIRST_UNPRIVILEGED_PORT,
    ICMP,
    ICMP6,
    SYN,
)
from flowjury.readers.logs.schema import FLOW, ONE_WAY, REPLY
from flowjury.readers.text.times import SECOND

REACH_ROWS = 1 << 15  # a reply is found if it is at most this many rows after its request
REACH_SECONDS = 30  # and starts this soon after the request's end


def paired(batches: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """The same rows, with each request in the earlier place and holding its reply's figures."""
    waiting = None
    for rows in batches:
        if waiting is not None:
            rows, waiting = np.concatenate([waiting, rows]), None
        one_way = np.flatnonzero(rows["kind"] == ONE_WAY)
        if len(one_way):
            order = one_way[np.argsort(_either_way(rows[one_way]), kind="stable")]
            _pair(rows, order, np.empty(1, rows.dtype))
            rows, waiting = rows[:-REACH_ROWS], rows[-REACH_ROWS:]
        yield rows
    if waiting is not None:
        yield waiting


def _either_way(rows: np.ndarray) -> np.ndarray:
    src, dst = (
        combine(combine(combine(rows["protocol"].astype(np.int64), high), low), port)
        for high, low, port in (
            (rows["src_hi"], rows["src_lo"], rows["src_port"]),
            (rows["dst_hi"], rows["dst_lo"], rows["dst_port"]),
        )
    )
    return src + dst


@kernel
def _pair(rows: np.ndarray, order: np.ndarray, spare: np.ndarray) -> None:
    for number in range(1, len(order)):
        first, second = rows[order[number - 1]], rows[order[number]]
        soon = first.start <= second.start <= first.end + REACH_SECONDS * SECOND
        if first.kind == ONE_WAY and soon and _opposite(first, second):
            if _is_server(first, second):
                spare[0] = first
                rows[order[number - 1]] = second
                rows[order[number]] = spare[0]
                first.start, first.time = second.start, second.time
            _join(first, second)


@kernel
def _opposite(one: Record, other: Record) -> bool:
    source = (one.src_hi, one.src_lo, one.src_port) == (other.dst_hi, other.dst_lo, other.dst_port)
    target = (one.dst_hi, one.dst_lo, one.dst_port) == (other.src_hi, other.src_lo, other.src_port)
    return source and target and one.protocol == other.protocol


@kernel
def _is_server(first: Record, second: Record) -> bool:
    """Exporters keep whole seconds, or milliseconds at best, so the reply may come first."""
    if first.protocol in (ICMP, ICMP6):
        return first.src_port in (ECHO_REPLY, ECHO_REPLY6)
    if first.fwd_flags == SYN or second.fwd_flags == SYN:
        return first.fwd_flags != SYN
    return first.src_port < second.src_port and (
        first.start == second.start or first.src_port < FIRST_UNPRIVILEGED_PORT <= second.src_port
    )


@kernel
def _join(request: Record, reply: Record) -> None:
    request.bwd_packets, request.bwd_bytes = reply.fwd_packets, reply.fwd_bytes
    request.bwd_flags, request.end = reply.fwd_flags, max(request.end, reply.end)
    request.kind, reply.kind = FLOW, REPLY
