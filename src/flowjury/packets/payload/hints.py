"""Adds to each packet the hints that its payload gives."""

from typing import TYPE_CHECKING

import numpy as np

from flowjury.core.lru_table import mix
from flowjury.kernel import Record, kernel
from flowjury.packets import layout
from flowjury.packets.byteorder import be16, be32, u8, word
from flowjury.packets.layout import LOOKUP, QUIC_2, QUIC_2_DRAFT, TCP, UDP
from flowjury.packets.payload import dns, name_table
from flowjury.packets.payload.heads import Heads, follow
from flowjury.packets.payload.identify import HTTP_RESPONSE, recognise
from flowjury.packets.payload.logins import follow_login, may_be_login
from flowjury.packets.payload.name_memory import FORGOTTEN, NameMemory, recall
from flowjury.packets.payload.name_table import MAX_NAME, address_key, grown, is_crowded
from flowjury.packets.payload.offers import Offers
from flowjury.packets.payload.public_suffix import suffix_rules

if TYPE_CHECKING:
    from flowjury.packets.payload.quic_names import QuicNames

_PING_STAMP = 16  # ping keeps a time in up to this many bytes, then filler
_ECHO_BYTES = 256  # of an echo's payload are read
_LOOKAHEAD = 24
_QUIC_LONG_HEADER, _QUIC_SHORTEST = 0x80, 32
# The first half of QUIC's versions other than 1: drafts, Meta's, Google's, and the second.
_GOOGLE_QUIC = word(b"Q0")
_QUIC_FAMILIES = (0xFF00, 0xFACE, _GOOGLE_QUIC, word(b"T0"), QUIC_2 >> 16, QUIC_2_DRAFT >> 16)


class Payloads:
    """Reads chunk after chunk, and keeps what must be remembered between them."""

    def __init__(self) -> None:
        self.answers = NameMemory()
        self._heads, self._offers, self._rules = Heads.empty(), Offers.empty(), suffix_rules()
        self._spelling, self._counts = np.zeros(MAX_NAME + 1, np.uint8), np.zeros(256, np.int64)
        self._quic: QuicNames | None = None

    @property
    def losses(self) -> dict[str, int]:
        unread = int(self._heads.counters[0]["evicted"]) + (self._quic.unread if self._quic else 0)
        return {
            FORGOTTEN: self.answers.forgotten,
            "Unfinished requests and hellos that were not read for a name, in a crowd": unread,
        }

    def read(self, chunk: np.ndarray, packets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Set each packet's `app`, `name` and payload hints.

        Returns the DNS lookups among them, and a table of the names that either refer to.
        """
        lookups, texts = np.empty(len(packets), LOOKUP), name_table.new_table()
        is_quic, done, count = np.zeros(len(packets), bool), 0, 0
        while done < len(packets):
            self.answers.make_room()
            texts = grown(texts) if is_crowded(texts) else texts
            names = dns.Names(self._spelling, self._counts, self._rules, texts, self.answers.tables)
            done, count = _read(
                chunk,
                packets,
                names=names,
                heads=self._heads,
                offers=self._offers,
                lookups=lookups,
                is_quic=is_quic,
                first=done,
                count=count,
            )
        for number in np.flatnonzero(is_quic):
            texts = grown(texts) if is_crowded(texts) else texts
            self._name_quic(chunk, packets[number], texts)
        return lookups[:count], texts

    def _name_quic(self, chunk: np.ndarray, packet: np.void, texts: np.ndarray) -> None:
        if not self._quic:
            from flowjury.packets.payload import quic_names  # only QUIC needs cryptography

            self._quic = quic_names.QuicNames()
        if length := self._quic.read(chunk, packet, self._spelling):
            packet["name"] = name_table.add_name(texts, self._spelling, 0, length)
            packet["hints"] |= layout.OWN_NAME


@kernel
def _read(
    chunk: np.ndarray,
    packets: np.ndarray,
    names: dns.Names,
    heads: Heads,
    offers: Offers,
    lookups: np.ndarray,
    is_quic: np.ndarray,
    first: int,
    count: int,
) -> tuple[int, int]:
    """Returns the packet at which a table was crowded, and the count of lookups."""
    answers = names.answers
    for number in range(first, len(packets)):
        if is_crowded(answers.newer) or is_crowded(names.texts):
            return number, count
        _warm(answers.newer, packets[min(number + _LOOKAHEAD, len(packets) - 1)])
        packet = packets[number]
        at, end = packet.payload_start, packet.payload_end
        packet.app = packet.name = 0
        if packet.hints & layout.LATER_FRAGMENT:
            continue
        if _may_start_flow(packet):
            packet.name = recall(answers, address_key(answers.newer, packet.dst_hi, packet.dst_lo))
            if packet.name:
                name_table.copy_name(names.texts, answers.newer, packet.name)
        if packet.protocol == TCP:
            follow(chunk, packet, heads, names)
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
        if packet.protocol == UDP and packet.app != layout.DNS:
            is_quic[number] = _may_be_quic_hello(chunk, at, end)
    return len(packets), count


@kernel(inline=True)
def _may_be_quic_hello(chunk: np.ndarray, at: int, end: int) -> bool:
    if at + _QUIC_SHORTEST > end:
        return False
    if u8(chunk, at) & _QUIC_LONG_HEADER:
        return be32(chunk, at + 1) == 1 or be16(chunk, at + 1) in _QUIC_FAMILIES
    return be16(chunk, at + 9) == _GOOGLE_QUIC


@kernel(inline=True)
def _may_start_flow(packet: Record) -> bool:
    return (packet.protocol != TCP) | (packet.flags & layout.SYN != 0)


@kernel(inline=True)
def _warm(answers: np.ndarray, packet: Record) -> None:
    """Start fetching the name of a coming packet's target, without a branch."""
    key = address_key(answers, packet.dst_hi, packet.dst_lo) * _may_start_flow(packet)
    name_table.warm(answers, key)


@kernel
def _read_dns(chunk: np.ndarray, at: int, packet: Record, names: dns.Names, lookup: Record) -> bool:
    """Returns whether the packet is a query, and so filled the lookup."""
    length, after = dns.read_question(chunk, at, packet.payload_end, names.spelling)
    if not after:
        return False
    packet.app = layout.DNS
    if dns.is_response(chunk, at):
        packet.hints |= layout.REPLY
        dns.learn_answers(chunk, at, packet.payload_end, names)
        return False
    packet.hints |= layout.DNS_QUERY
    dns.describe_query(names, length, be16(chunk, after), lookup)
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
