"""DNS questions and answers, recognised by their shape on any port."""

from typing import NamedTuple

import numpy as np

from flowjury.kernel import Record, kernel
from flowjury.packets.byteorder import be16, be32, be64, u8, word
from flowjury.packets.layout import IPV4_PREFIX
from flowjury.packets.payload.name_ids import name_id
from flowjury.packets.payload.name_memory import Generations, remember
from flowjury.packets.payload.name_table import MAX_NAME, add_name, address_key, lower
from flowjury.packets.payload.public_suffix import DOT, domain_start, has_listed_top_level

_A, _PTR, _AAAA, _SRV, _DS, _SVCB, _HTTPS = 1, 12, 28, 33, 43, 64, 65
# Few real domains are longer. Under a real top-level domain a crawler meets enough of those few.
_LONGEST_DOMAIN, _LONGEST_LISTED_DOMAIN = 32, 48
_HEADER_BYTES, _OPCODE_BITS, _MAX_LABEL, _POINTER = 12, 0x78, 63, 0xC0
SHORTEST_MESSAGE = _HEADER_BYTES + 5  # with the root's name, a type and a class
_RESPONSE_BIT = 0x80
_CLASS_BITS, _CLASS_IN, _CLASS_ANY = 0x7FFF, 1, 255  # mDNS has another use for the top bit
_ZERO, _NINE, _LETTER_A, _LETTER_F, _UNDERSCORE = b"09af_"
_NIBBLES, _LONGEST_ZONE = 64, 48  # characters of an IPv6 address, and of a block list's name
_ARPA = word(b"arpa")
_X_LOG_X = np.arange(MAX_NAME + 1) * np.log2(np.maximum(np.arange(MAX_NAME + 1), 1))


class Names(NamedTuple):
    """What the kernels that read names work with."""

    spelling: np.ndarray  # the name being read, in lower case
    counts: np.ndarray  # of each byte value in it
    rules: np.ndarray  # of the Public Suffix List
    texts: np.ndarray  # a table of the names that this chunk's packets and lookups refer to
    answers: Generations


@kernel(inline=True)
def is_response(data: np.ndarray, at: int) -> bool:
    return u8(data, at + 2) & _RESPONSE_BIT != 0


@kernel(inline=True)
def has_one_question(data: np.ndarray, at: int, end: int) -> bool:
    whole = at + SHORTEST_MESSAGE <= end
    return whole and be16(data, at + 4) == 1 and u8(data, at + 2) & _OPCODE_BITS == 0


@kernel
def read_question(data: np.ndarray, at: int, end: int, spelling: np.ndarray) -> tuple[int, int]:
    """Spell the question's name. Returns its length, and the offset of its type or 0."""
    at, length = at + _HEADER_BYTES, 0
    while at < end and u8(data, at):
        label = u8(data, at)
        if label > _MAX_LABEL or at + label >= end or length + label >= MAX_NAME:
            return 0, 0
        for position in range(label):
            spelling[length + position] = lower(u8(data, at + 1 + position))
        spelling[length + label] = DOT
        at, length = at + label + 1, length + label + 1
    if at + 5 > end or be16(data, at + 3) & _CLASS_BITS not in (_CLASS_IN, _CLASS_ANY):
        return 0, 0
    return max(length - 1, 0), at + 1


@kernel
def describe_query(names: Names, length: int, kind: int, lookup: Record) -> None:
    spelling = names.spelling
    reverse = kind == _PTR and length > 4 and be32(spelling, length - 4) == _ARPA
    reverse = reverse or _starts_with_address(spelling, length)
    reverse = reverse or _starts_with_nibbles(spelling, length)
    start = domain_start(spelling, length, names.rules)
    if length - start >= _LONGEST_DOMAIN and _has_dot(spelling, length):
        listed = has_listed_top_level(spelling, length, names.rules)
        if not listed or length - start >= _LONGEST_LISTED_DOMAIN:
            start = length + 1  # a tunnel straight to its server needs no domain; data fills it
    lookup.name = name_id(spelling, 0, length)
    lookup.length, lookup.prefix_length = length, 0 if reverse else max(start - 1, 0)
    lookup.domain = 0
    if lookup.prefix_length:
        lookup.domain = add_name(names.texts, spelling, min(start, length), length)
    lookup.unusual_type = kind not in (_A, _AAAA, _PTR, _DS, _SVCB, _HTTPS) and not (
        kind == _SRV and spelling[0] == _UNDERSCORE
    )
    lookup.entropy = _entropy(spelling, length, names.counts)


@kernel(inline=True)
def _starts_with_address(spelling: np.ndarray, length: int) -> bool:
    """As a mail server's questions to a block list do."""
    dots = 0
    for at in range(min(length, 16)):
        dots += spelling[at] == DOT
        if dots == 4 or (spelling[at] != DOT and not _ZERO <= spelling[at] <= _NINE):
            break
    return dots == 4 and length < 64


@kernel
def _starts_with_nibbles(spelling: np.ndarray, length: int) -> bool:
    """The same for an IPv6 address (RFC 5782)."""
    if not _NIBBLES < length <= _NIBBLES + _LONGEST_ZONE:
        return False
    for at in range(0, _NIBBLES, 2):
        is_hex = _ZERO <= spelling[at] <= _NINE or _LETTER_A <= spelling[at] <= _LETTER_F
        if not is_hex or spelling[at + 1] != DOT:
            return False
    return True


@kernel(inline=True)
def _has_dot(spelling: np.ndarray, length: int) -> bool:
    dots = 0
    for at in range(length):
        dots += spelling[at] == DOT
    return dots > 0


@kernel
def _entropy(spelling: np.ndarray, length: int, counts: np.ndarray) -> float:
    for at in range(length):
        counts[spelling[at]] += 1
    bits = _X_LOG_X[length]
    for at in range(length):
        bits -= _X_LOG_X[counts[spelling[at]]]
        counts[spelling[at]] = 0
    return bits / max(length, 1)


@kernel
def learn_answers(data: np.ndarray, at: int, end: int, names: Names) -> None:
    """If the message is a response, file each address in its answers under the question's name."""
    if not (has_one_question(data, at, end) and is_response(data, at)):
        return
    length, after = read_question(data, at, end, names.spelling)
    if not length:
        return
    answers, at, name, newer = be16(data, at + 6), after + 4, 0, names.answers.newer
    for _ in range(answers):
        while at < end and 0 < u8(data, at) < _POINTER:
            at += u8(data, at) + 1
        if at >= end:
            return
        at += 12 if u8(data, at) else 11  # a pointer or the root, then type, class, TTL and size
        if at > end:
            return
        kind, size = be16(data, at - 10), be16(data, at - 2)
        if at + size <= end and ((kind == _A and size == 4) or (kind == _AAAA and size == 16)):
            high = be64(data, at) if size == 16 else 0
            low = be64(data, at + 8) if size == 16 else IPV4_PREFIX | be32(data, at)
            name = name or add_name(newer, names.spelling, 0, length)
            remember(names.answers, address_key(newer, high, low), name)
        at += size
