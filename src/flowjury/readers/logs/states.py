"""A flow's state from the flags that each side sent, by the flow meter's rules."""

import numpy as np

from flowjury.flows.meter import records
from flowjury.kernel import Record, kernel
from flowjury.packets.layout import ACK, FIN, PSH, RST, SYN, TCP
from flowjury.readers.logs.schema import NO_FLAGS

_BARE_PACKET = 46  # IPv4 and TCP headers, padded to Ethernet's least payload


def state_columns(rows: np.ndarray) -> dict[str, np.ndarray]:
    """The features `state` and `began`. Flags that are not known count as a SYN."""
    states = np.empty(len(rows), np.int32)
    _states(rows, states)
    with_syn = (rows["fwd_flags"] & SYN > 0) & (states != records.BACKSCATTER)
    return {"state": states, "began": (rows["protocol"] == TCP) & with_syn}


@kernel
def _states(rows: np.ndarray, found: np.ndarray) -> None:
    for number in range(len(rows)):
        row = rows[number]
        if row.protocol == TCP and row.fwd_flags != NO_FLAGS and row.bwd_flags != NO_FLAGS:
            found[number] = _by_flags(row.fwd_flags, row.bwd_flags)
        else:
            found[number] = _by_counts(row)


@kernel
def _by_flags(client: int, server: int) -> int:
    took_part = server & (SYN | FIN | PSH) != 0 or server & (ACK | RST) == ACK
    # A log merges a side's flags, so SYN and ACK with nothing from the other side are a SYN-ACK.
    replying = client & ~RST == SYN | ACK or client & ~ACK == RST
    if replying and not took_part:
        return records.BACKSCATTER
    if client & SYN:
        if not (client & ACK or server & PSH):
            if server & SYN:
                return records.HALF_OPEN
            return records.REFUSED if server & RST else records.UNANSWERED
    elif not took_part:
        return records.STRAY
    if client & FIN and (server & FIN or not server):
        return records.CLOSED
    return records.RESET if (client | server) & RST else records.ESTABLISHED


@kernel
def _by_counts(row: Record) -> int:
    if not (row.bwd_packets > 0 or row.bwd_payload > 0 or row.bwd_flags > 0):
        return records.UNANSWERED
    bare_replies = row.bwd_bytes <= _BARE_PACKET * row.bwd_packets
    if row.protocol == TCP and row.fwd_packets == row.bwd_packets == 1 and bare_replies:
        return records.REFUSED
    return records.ESTABLISHED
