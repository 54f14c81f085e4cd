"""Adds to each packet the hints that its payload gives."""

import numpy as np

from flowjury.core.lru_table import find, first_slot, mix
from flowjury.kernel import Record, kernel, prefetch
from flowjury.packets import layout
from flowjury.packets.byteorder import be16, be32, u8
from flowjury.packets.layout import LOOKUP, TCP, UDP
from flowjury.packets.payload import dns
from flowjury.packets.payload.identify import HTTP_RESPONSE, recognise
from flowjury.packets.payload.logins import follow_login, may_be_login
from flowjury.packets.payload.name_table import NameTable, address_key, remember
from flowjury.packets.payload.offers import Offers
from flowjury.packets.payload.server_names import http_host, server_name

_PING_STAMP = 16  # ping keeps a time in up to this many bytes, then filler
_ECHO_BYTES = 256  # of an echo's payload are read
_LOOKAHEAD = 24
_TLS_HANDSHAKE, _DNS_RESPONSE_BIT = 22, 0x80


def read_payloads(
    chunk: np.ndarray, packets: np.ndarray, names: NameTable, offers: Offers
) -> np.ndarray:
    """Set each packet's `app`, `name` and payload hints, and return the DNS lookups among them."""
    lookups = np.empty(len(packets), LOOKUP)
    return lookups[: _read(chunk, packets, names, offers, lookups=lookups)]


@kernel
def _read(
    chunk: np.ndarray, packets: np.ndarray, names: NameTable, offers: Offers, lookups: np.ndarray
) -> int:
    count = 0
    for number in range(len(packets)):
        _warm(names, packets[min(number + _LOOKAHEAD, len(packets) - 1)])
        packet = packets[number]
        at, end, now = packet.payload_start, packet.payload_end, packet.time * 1e-9
        packet.app = packet.name = 0
        if packet.hints & layout.LATER_FRAGMENT:
            continue
        if _may_start_flow(packet):
            row = find(names.address_slots, address_key(packet.dst_hi, packet.dst_lo))
            packet.name = names.address_names[row] if row >= 0 else 0
        if packet.hints & layout.ECHO:
            _read_echo(chunk, packet)
        if at + 4 > end:
            if at < end and packet.protocol == TCP:  # Telnet sends a key at a time
                follow_login(chunk, packet, offers)
            continue
        framed = packet.protocol == TCP and be16(chunk, at) == packet.payload - 2  # as DNS is
        message = at + 2 if framed else at
        if (framed or packet.protocol == UDP) and dns.has_one_question(chunk, message, end):
            if _read_dns(chunk, message, packet, names, lookups[count]):
                packet.lookup, lookups[count].packet = count, number
                count += 1
        elif packet.protocol == UDP and be32(chunk, at) == HTTP_RESPONSE:  # an answer in SSDP
            packet.hints |= layout.REPLY
        elif packet.protocol == TCP:
            packet.app, hints = recognise(chunk, at, end)
            packet.hints |= hints
            if may_be_login(chunk, packet):
                follow_login(chunk, packet, offers)
            length = 0
            if packet.app == layout.TLS and u8(chunk, at) == _TLS_HANDSHAKE:
                length = server_name(chunk, at, end, names.spelling)
            elif packet.app == layout.HTTP and be32(chunk, at) != HTTP_RESPONSE:
                length = http_host(chunk, at, end, names.spelling)
            if length:
                packet.name = remember(names, 0, length, now)
                packet.hints |= layout.OWN_NAME
    return count


@kernel(inline=True)
def _may_start_flow(packet: Record) -> bool:
    return (packet.protocol != TCP) | (packet.flags & layout.SYN != 0)


@kernel(inline=True)
def _warm(names: NameTable, packet: Record) -> None:
    """Start fetching the name of a coming packet's target, without a branch."""
    key = address_key(packet.dst_hi, packet.dst_lo) * _may_start_flow(packet)
    prefetch(names.address_slots, first_slot(names.address_slots, key), 0)
    prefetch(names.address_names, first_slot(names.address_slots, key), 0)


@kernel
def _read_dns(chunk: np.ndarray, at: int, packet: Record, names: NameTable, lookup: Record) -> bool:
    """Returns whether the packet is a query, and so filled the lookup."""
    end, now = packet.payload_end, packet.time * 1e-9
    length, after = dns.read_question(chunk, at, end, names.spelling)
    if not after:
        return False
    packet.app = layout.DNS
    if u8(chunk, at + 2) & _DNS_RESPONSE_BIT:
        packet.hints |= layout.REPLY
        dns.learn_answers(chunk, after + 4, end, be16(chunk, at + 6), names, length, now)
        return False
    packet.hints |= layout.DNS_QUERY
    dns.describe_query(names, length, be16(chunk, after), lookup, now)
    return True


@kernel
def _read_echo(chunk: np.ndarray, packet: Record) -> None:
    """Hash the payload, and tell data from filler, whose bytes repeat or count up."""
    at = packet.payload_start + _PING_STAMP
    end = min(packet.payload_end, at + _ECHO_BYTES)
    packet.digest = mix(1, packet.payload)
    uneven = 0
    for position in range(at + 8, end):
        packet.digest = mix(packet.digest, u8(chunk, position))
        uneven += (u8(chunk, position) - u8(chunk, position - 1)) & 0xFF > 1
    if end - at >= 16 and uneven * 5 > end - at:
        packet.hints |= layout.ECHO_DATA
