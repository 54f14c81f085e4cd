"""A flow's state, who its client is, and when it ends."""

from flowjury.flows.meter import records
from flowjury.flows.meter.records import SENT_ACK, SENT_SYN, TOOK_PART
from flowjury.kernel import Record, kernel
from flowjury.packets import layout
from flowjury.packets.layout import ACK, FIN, RST, SYN, TCP

# Seconds of silence after which a flow closes.
FINISHED_TIMEOUT = 5
ATTEMPT_TIMEOUT = 40  # Linux waits up to 32 s between SYNs
DATAGRAM_TIMEOUT = 60
SESSION_TIMEOUT = 300

_FIRST_EPHEMERAL = 32768


@kernel
def state_of(flow: Record) -> int:
    client, server = flow.fwd.seen, flow.bwd.seen
    if flow.protocol != TCP:
        if server:
            return records.ESTABLISHED
        return records.REFUSED if flow.unreachable else records.UNANSWERED
    if client & SENT_SYN:
        # The client's ACK completes a handshake. If that was missed, the server's data shows it.
        if not (client & SENT_ACK or (server & TOOK_PART and flow.bwd.data_packets)):
            if server & SYN:
                return records.HALF_OPEN
            return records.REFUSED if server & RST or flow.unreachable else records.UNANSWERED
    elif not server & TOOK_PART:
        return records.BACKSCATTER if flow.reply_first else records.STRAY
    if client & FIN and (server & FIN or not server):
        return records.CLOSED
    return records.RESET if (client | server) & RST else records.ESTABLISHED


@kernel
def timeout_of(flow: Record) -> int:
    if flow.protocol != TCP:
        return DATAGRAM_TIMEOUT
    if flow.finished:
        return FINISHED_TIMEOUT
    return SESSION_TIMEOUT if state_of(flow) >= records.ESTABLISHED else ATTEMPT_TIMEOUT


@kernel(inline=True)
def has_ended(flow: Record, packet: Record) -> bool:
    """After a reset or a FIN each way. Where only one direction is seen, its FIN is enough."""
    one_way = not flow.bwd.seen and flow.fwd.seen & SENT_SYN != 0
    return packet.flags & RST != 0 or one_way or flow.fwd.seen & flow.bwd.seen & FIN != 0


@kernel
def starts_anew(flow: Record, packet: Record, forward: bool) -> bool:
    """Whether a SYN begins another connection on the same ports."""
    if forward and flow.fwd.seen & SENT_SYN and packet.sequence == flow.fwd.first_sequence:
        return False
    return flow.finished or state_of(flow) >= records.ESTABLISHED


@kernel(inline=True)
def is_reply(packet: Record) -> bool:
    return packet.hints & layout.REPLY != 0 or (
        packet.flags & RST != 0 or packet.flags & (SYN | ACK) == SYN | ACK
    )


@kernel
def began_at_server(flow: Record) -> bool:
    """Whether the first packet came from the server, as when a capture starts mid-session.

    A flow with one direction keeps its sender as the source.
    """
    if flow.fwd.seen & SENT_SYN or not flow.bwd.seen & TOOK_PART:
        return False
    if flow.bwd.seen & SENT_SYN or (flow.reply_first and not flow.fwd.seen & RST):
        return True
    if flow.protocol != TCP and (flow.protocol != layout.UDP or flow.dns_queries):
        return False
    return flow.src_port < layout.FIRST_UNPRIVILEGED_PORT <= flow.dst_port or (
        flow.protocol == TCP and flow.src_port < _FIRST_EPHEMERAL <= flow.dst_port
    )


@kernel
def turn_around(flow: Record, spare: Record) -> None:
    flow.src_hi, flow.dst_hi = flow.dst_hi, flow.src_hi
    flow.src_lo, flow.dst_lo = flow.dst_lo, flow.src_lo
    flow.src_port, flow.dst_port = flow.dst_port, flow.src_port
    spare.fwd = flow.fwd
    flow.fwd = flow.bwd
    flow.bwd = spare.fwd
    flow.forward_turn = not flow.forward_turn
    flow.server_first = flow.turns > 0 and not flow.server_first
    flow.reply_first = False
    flow.name = flow.name if flow.own_name else 0
