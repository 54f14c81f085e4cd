"""TCP, UDP and ICMP headers, and the key under which the meter finds a packet's flow."""

import numpy as np

from flowjury.core.lru_table import mix
from flowjury.kernel import Record, kernel
from flowjury.packets import layout
from flowjury.packets.byteorder import be16, be32, u8
from flowjury.packets.layout import ICMP, ICMP6, METERED, SCTP, TCP, UDP

_TCP_BYTES, _SCTP_BYTES, _UDP_BYTES, _TCP_FLAGS_AT = 20, 12, 8, 13  # ICMP's header is as UDP's


def _counterparts(*pairs: tuple[int, int]) -> list[int]:
    both_ways = dict(pairs) | {reply: request for request, reply in pairs}
    return [both_ways.get(kind, -1) for kind in range(256)]


# For ICMP, then ICMPv6: each type's request or reply as Community ID pairs them, or -1.
COUNTERPARTS = np.array(
    [
        _counterparts((8, 0), (13, 14), (15, 16), (10, 9), (17, 18)),
        _counterparts((128, 129), (130, 131), (133, 134), (135, 136), (139, 140), (144, 145)),
    ]
)


@kernel(inline=True)
def is_one_way(protocol: int, src_port: int) -> bool:
    """Whether this is an ICMP message that has no reply."""
    if protocol != ICMP and protocol != ICMP6:
        return False
    return COUNTERPARTS[0 if protocol == ICMP else 1, src_port & 0xFF] < 0


@kernel(inline=True)
def flow_key(packet: Record, seed: int) -> int:
    source = mix(mix(seed, packet.src_hi ^ packet.src_port), packet.src_lo)
    target = mix(mix(seed, packet.dst_hi ^ packet.dst_port), packet.dst_lo)
    if not is_one_way(packet.protocol, packet.src_port):
        source, target = min(source, target), max(source, target)
    return mix(mix(source, packet.protocol), target)


@kernel(inline=True)
def read_transport(data: np.ndarray, packet: Record, offset: int) -> int:
    """Read the header at the start of the payload, and move the payload past it.

    `offset` is a later fragment's place in its datagram. A TCP header may be split over fragments.
    """
    at, protocol = packet.payload_start, packet.protocol
    captured = packet.payload_end - at
    packet.src_port = packet.dst_port = packet.flags = packet.sequence = packet.window = 0
    header = 0
    split = offset or (packet.hints & layout.FRAGMENT and packet.payload < _TCP_BYTES)
    if protocol == TCP and split:
        header = min(max(_TCP_BYTES - offset, 0), packet.payload)
        if offset == 0 and captured >= 4:
            packet.src_port, packet.dst_port = be16(data, at), be16(data, at + 2)
        if offset <= _TCP_FLAGS_AT < offset + captured:
            packet.flags = u8(data, at + _TCP_FLAGS_AT - offset)
    elif offset == 0 and protocol in (TCP, UDP, SCTP, ICMP, ICMP6):
        header = _TCP_BYTES if protocol == TCP else _SCTP_BYTES if protocol == SCTP else _UDP_BYTES
        if packet.payload < header:
            return layout.BAD_TRANSPORT
        if captured < (16 if protocol == TCP else 8):  # as far as is read below
            return layout.CUT_SHORT
        packet.src_port, packet.dst_port = be16(data, at), be16(data, at + 2)
        packet.sequence = be32(data, at + 4)
        if protocol == TCP:
            header = (u8(data, at + 12) >> 4) * 4
            if not _TCP_BYTES <= header <= packet.payload:
                return layout.BAD_TRANSPORT
            packet.flags, packet.window = u8(data, at + _TCP_FLAGS_AT), be16(data, at + 14)
            packet.acknowledged = be32(data, at + 8)
        elif protocol in (ICMP, ICMP6):
            _icmp(packet, u8(data, at), u8(data, at + 1))
    packet.header = header
    packet.payload -= header
    packet.payload_start = at + header
    return METERED


@kernel
def _icmp(packet: Record, kind: int, code: int) -> None:
    version4 = packet.protocol == ICMP
    counterpart = COUNTERPARTS[0 if version4 else 1, kind]
    packet.src_port, packet.dst_port = kind, code if counterpart < 0 else counterpart
    request = layout.ECHO_REQUEST if version4 else layout.ECHO_REQUEST6
    reply = layout.ECHO_REPLY if version4 else layout.ECHO_REPLY6
    if kind in (request, reply):
        packet.hints |= layout.ECHO | (layout.REPLY if kind == reply else 0)
    elif kind in layout.ICMP_ERRORS if version4 else 1 <= kind <= layout.LAST_ICMP6_ERROR:
        packet.hints |= layout.ICMP_ERROR


@kernel
def read_quoted_ports(data: np.ndarray, quoted: Record) -> None:
    """Set the ports of the packet inside an ICMP error, of which only eight bytes are promised."""
    at = quoted.payload_start
    quoted.src_port = quoted.dst_port = 0
    if at + 4 > quoted.payload_end:
        return
    if quoted.protocol in (ICMP, ICMP6):
        _icmp(quoted, u8(data, at), u8(data, at + 1))
    elif quoted.protocol in (TCP, UDP, SCTP):
        quoted.src_port, quoted.dst_port = be16(data, at), be16(data, at + 2)
