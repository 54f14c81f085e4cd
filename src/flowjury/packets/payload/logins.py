"""Matches each refusal in clear text with the credentials that it refuses."""

import numpy as np

from flowjury.core.lru_table import mix
from flowjury.kernel import Record, kernel
from flowjury.packets import layout
from flowjury.packets.byteorder import be32, u8, word
from flowjury.packets.layout import DENIAL, GRANT, GUESS, HTTP, OPAQUE
from flowjury.packets.payload import credentials
from flowjury.packets.payload.credentials import DIALOGUE, NOTHING, PROOF, SECRET, TOKEN, UNFINISHED
from flowjury.packets.payload.identify import HTTP_RESPONSE, NOT_ASCII
from flowjury.packets.payload.name_table import lower
from flowjury.packets.payload.offers import Offers, note_try, put, row_of

FEW_TOKENS = 8  # so many different tokens may all have expired

_MAX_TEXT = 512
_TAB, _SPACE, _TELNET_COMMAND = b"\t \xff"
_NOT_LOGGED_IN = word(b"530 ")
_ASKS_USER, _ASKS_PASSWORD = (word(b"ogin:"), word(b"name:")), word(b"word:")
_SHELL_PROMPTS = tuple(b"$#>%")


@kernel(inline=True)
def may_be_login(data: np.ndarray, packet: Record) -> bool:
    """Whether a recognised payload is HTTP, a verdict, short text, or the end of some headers."""
    if packet.app in (HTTP, layout.TELNET) or packet.hints & (DENIAL | GRANT):
        return True
    start, end = be32(data, packet.payload_start), packet.payload_end
    if start & NOT_ASCII or start >> 24 < _TAB or packet.app == layout.TLS:
        return False
    return end - packet.payload_start <= _MAX_TEXT or be32(data, end - 4) == credentials.BLANK_LINE


@kernel
def follow_login(data: np.ndarray, packet: Record, offers: Offers) -> None:
    """Add the hints GUESS, OPAQUE and SHELL. A packet's own words say which side sent it."""
    at = packet.payload_start
    answers = packet.hints & (DENIAL | GRANT) or (
        packet.app == HTTP and be32(data, at) == HTTP_RESPONSE
    )
    if answers:
        _settle(data, packet, offers)
    prompts = packet.app != HTTP and _follow_prompt(data, packet, offers)
    if not answers and not prompts and u8(data, at) != _TELNET_COMMAND:
        _follow_client(data, packet, offers)


@kernel
def _settle(data: np.ndarray, packet: Record, offers: Offers) -> None:
    refused, row = packet.hints & DENIAL != 0, row_of(offers, packet, False)
    if row < 0:
        # HTTP and FTP refuse those who offered nothing. Other protocols' logins are not read.
        if refused and packet.app != HTTP and be32(data, packet.payload_start) != _NOT_LOGGED_IN:
            packet.hints |= OPAQUE
        return
    offer = offers.waiting[row]
    if refused and offer.kind != NOTHING:
        shown = offer.kind != UNFINISHED and offer.digest != offers.key
        tries = note_try(offers, packet, False, offer.digest) if shown else 0
        if tries > (FEW_TOKENS if offer.kind == TOKEN else 0):
            packet.hints |= GUESS
        elif offer.kind in (PROOF, UNFINISHED):
            packet.hints |= OPAQUE
    if packet.hints & (DENIAL | GRANT):
        offer.kind = NOTHING


@kernel
def _follow_prompt(data: np.ndarray, packet: Record, offers: Offers) -> bool:
    """Returns whether the packet ends in a terminal's prompt for a user, password or command."""
    at, end, tail = packet.payload_start, packet.payload_end, 0
    if u8(data, end - 1) == _SPACE:
        end -= 1
    for position in range(max(at, end - len("word:")), end):
        tail = tail << 8 | lower(u8(data, position))
    if tail in _ASKS_USER:
        put(offers, packet, False, DIALOGUE, offers.key)
        return True
    if tail != _ASKS_PASSWORD and (tail <= 0xFF or tail & 0xFF not in _SHELL_PROMPTS):
        return False
    row = row_of(offers, packet, False)
    begun = row >= 0 and offers.waiting[row].kind == DIALOGUE
    if tail == _ASKS_PASSWORD:
        if not begun:
            put(offers, packet, False, DIALOGUE, offers.key)
        return True
    if begun and offers.waiting[row].digest != offers.key:
        packet.hints |= layout.SHELL
        offers.waiting[row].kind = NOTHING
    return begun


@kernel
def _follow_client(data: np.ndarray, packet: Record, offers: Offers) -> None:
    at, end, key = packet.payload_start, packet.payload_end, offers.key
    begins, row = packet.app == HTTP, row_of(offers, packet, True)
    before = offers.waiting[row].kind if row >= 0 else NOTHING
    kind, digest = (NOTHING, 0) if begins else credentials.read_command(data, at, end, key)
    if kind == NOTHING and not begins:
        if before == DIALOGUE:
            offer, part = offers.waiting[row], credentials.fold(data, at, end, key)
            if offer.last_part != mix(part, packet.sequence):  # not a retransmission
                offer.last_part = mix(part, packet.sequence)
                offer.digest = credentials.fold(data, at, end, offer.digest)
            return
        if credentials.is_password_command(data, at, end):
            kind, digest = SECRET, credentials.fold(data, at, end, key)
    if kind == NOTHING:
        kind, digest = credentials.read_request(data, at, end, key, begins)
        # Other text may end the headers of a request. It takes back no credentials.
        if not begins and (kind == UNFINISHED or (kind == NOTHING and before != UNFINISHED)):
            return
    if kind != NOTHING or row >= 0:
        put(offers, packet, True, kind, digest)
    # A form is often refused with a 200, so it counts as it is posted, apart from any refusal.
    posted = packet.hints & layout.PASSWORD and kind == SECRET
    if posted and note_try(offers, packet, True, ~digest):
        packet.hints |= GUESS
