"""Whether a TCP client proved its address, by echoing a number that only it was sent.

Numbers alone prove nothing, since a forger can send all three packets of a handshake. So the
server's packets must also cross the sensor's interface the opposite way to the client's. The first
packet that breaks a rule leaves the flow unproven for good: a forger gets one guess.
"""

from flowjury.kernel import Record, kernel
from flowjury.packets.layout import ACK, FIN, RST, SYN, TCP

UNPROVEN, ASKED, ANSWERED, VERIFIED = range(4)

_CONTROL = SYN | ACK | RST | FIN
_MAX_HOLE = 1 << 23  # bytes that the client may have sent and the sensor not seen


@kernel(inline=True)
def first_step(packet: Record) -> int:
    asks = packet.direction and packet.protocol == TCP and packet.flags & _CONTROL == SYN
    return ASKED if asks else UNPROVEN


@kernel
def next_step(flow: Record, packet: Record, forward: bool) -> int:
    """For a flow that is not unproven, and that has counted the packet."""
    if packet.direction != (flow.fwd.direction if forward else -flow.fwd.direction):
        return UNPROVEN
    return _after_client(flow, packet) if forward else _after_server(flow, packet)


@kernel(inline=True)
def _after_client(flow: Record, packet: Record) -> int:
    sent = _distance(flow.fwd.first_sequence, packet.sequence)
    if packet.flags & _CONTROL == SYN:
        return UNPROVEN if sent else flow.handshake
    in_stream = sent <= flow.fwd.payload.total + _MAX_HOLE
    if flow.handshake == VERIFIED:
        return VERIFIED if in_stream or packet.flags & RST else UNPROVEN
    acknowledges = flow.handshake == ANSWERED and packet.flags & (SYN | ACK | RST) == ACK
    echoes = _acknowledges(packet, flow.bwd)
    return VERIFIED if acknowledges and echoes and in_stream else UNPROVEN


@kernel(inline=True)
def _after_server(flow: Record, packet: Record) -> int:
    if packet.flags & _CONTROL != SYN | ACK:
        return VERIFIED if flow.handshake == VERIFIED else UNPROVEN
    if packet.sequence != flow.bwd.first_sequence or not _acknowledges(packet, flow.fwd):
        return UNPROVEN
    return max(flow.handshake, ANSWERED)


@kernel(inline=True)
def _acknowledges(packet: Record, other: Record) -> bool:
    """Whether it acknowledges the other side's SYN, and at most the data that came with it."""
    return 1 <= _distance(other.first_sequence, packet.acknowledged) <= 1 + other.payload.total


@kernel(inline=True)
def _distance(first: int, later: int) -> int:
    return (later - first) & 0xFFFFFFFF
