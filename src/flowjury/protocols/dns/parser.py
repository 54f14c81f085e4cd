"""DNS messages. Each question is an event, and its reply may come on another flow."""

import numpy as np

from flowjury.core.lru_table import mix
from flowjury.kernel import Record, kernel
from flowjury.packets.byteorder import be16, be32, u8
from flowjury.packets.layout import IPV4_PREFIX
from flowjury.protocols.dns import DNS, NETBIOS, SERVICES
from flowjury.protocols.dns.records import (
    AAAA,
    ANY,
    CNAME,
    HEADER,
    MAX_NAME,
    NETBIOS_LABEL,
    QUESTION_FIELDS,
    RECORD_FIELDS,
    A,
    F,
    put_answer,
    put_netbios_query,
    skip_name,
    spell,
)
from flowjury.protocols.memo import ANY_FLOW, digest, recall, remember
from flowjury.protocols.output import WHOLE, begin, put_address, put_number, put_text
from flowjury.protocols.parsing import constant, lacks, reject, starts

QUESTION, REPLY = 1, 2
UNICAST, NBNS, MDNS, LLMNR = SERVICES
MAX_RECORDS = 256  # questions and answers of one message

STATE = np.dtype(
    [
        ("known", "?"),  # the flow has carried a message
        *((name, "i8") for name in ("last_id", "last_key")),  # of its last question
        *((name, "i8") for name in ("service", "size", "questions", "count")),  # of this message
    ],
    align=True,
)

_LENGTH = 2  # bytes before a message over TCP
_FIRST_QUESTION = HEADER + MAX_NAME + QUESTION_FIELDS
_CLASSES = (1, 3, 255)  # Internet, Chaos, any
_LOCAL = constant(b".local")
_WAIT = int(DNS.wait)
# The index of a message's records lies in `p.scratch`: where each name starts and ends, and its
# digest. Only messages that are about several names need the last.
_INDEX, _COLUMNS = 512, 3
_START, _END, _DIGEST = range(_COLUMNS)
# A question's note, from its low bits: how many replies are owed, whether it was seen to be asked,
# the second of its last message, and a digest of its last reply.
_OWED, _ASKED, _SECOND_SHIFT, _SECONDS, _SAID_SHIFT = 0x7F, 0x80, 8, 1 << 24, 32


@kernel
def parse(p: Record, state: Record, data: np.ndarray) -> int:
    start, size = 0, len(data)
    if not p.datagram:
        if lacks(p, data, _LENGTH) or len(data) < _LENGTH:
            return 0
        start, size = _LENGTH, _LENGTH + be16(data, 0)
    if lacks(p, data, min(size, start + _FIRST_QUESTION)):
        return 0
    message = data[start:size]
    if len(message) < HEADER or not (state.known or _is_dns(p, message[:_FIRST_QUESTION])):
        return reject(p)
    if lacks(p, data, size):
        return 0
    state.size = size - start
    return size if _message(p, state, message) else reject(p)


@kernel
def _is_dns(p: Record, data: np.ndarray) -> bool:
    """Away from the usual ports, a flow must begin with a sound question."""
    usual = (UNICAST, NBNS, MDNS, LLMNR)
    if p.sender.port in usual or p.receiver.port in usual:
        return True
    end = skip_name(data, HEADER)
    if not be16(data, 4) or end + QUESTION_FIELDS > len(data) or spell(p, data, HEADER) < 2:
        return False
    return be16(data, end) > 0 and be16(data, end + 2) in _CLASSES


@kernel(inline=True)
def _is_ipv4(end: Record) -> bool:
    return end.hi == 0 and end.lo >> 32 == IPV4_PREFIX >> 32


@kernel(inline=True)
def _is_multicast(end: Record) -> bool:
    return end.lo >> 28 & 15 == 0xE if _is_ipv4(end) else end.hi >> 56 == -1


@kernel
def _service(p: Record, data: np.ndarray) -> int:
    port = p.receiver.port if p.from_client else p.sender.port
    if port == NBNS and len(data) > HEADER and u8(data, HEADER) == NETBIOS_LABEL:
        return NBNS
    if port == MDNS:  # where many an ordinary DNS server listens, too
        size = spell(p, data, HEADER)
        is_local = size > len(_LOCAL) and starts(p.scratch[size - len(_LOCAL) : size], _LOCAL)
        if is_local or p.sender.port == p.receiver.port or _is_multicast(p.receiver):
            return MDNS
    return LLMNR if port == LLMNR else UNICAST


@kernel
def _index(p: Record, state: Record, data: np.ndarray, index: np.ndarray) -> None:
    """Find the questions, and a reply's answers, as far as they are whole."""
    questions, count, at = be16(data, 4), 0, HEADER
    while count < min(questions + (0 if p.from_client else be16(data, 6)), MAX_RECORDS):
        start, end = at, skip_name(data, at)
        at = end + (QUESTION_FIELDS if count < questions else RECORD_FIELDS)
        if count >= questions and at <= len(data):
            at += be16(data, at - 2)
        if at > len(data):
            break
        size = spell(p, data, start) if questions != 1 else 0
        if size < 0:
            break
        entry = index[_COLUMNS * count :]
        entry[_START], entry[_END], entry[_DIGEST] = start, end, digest(p, 0, p.scratch[:size])
        count += 1
    state.questions, state.count = min(questions, count), count


@kernel
def _message(p: Record, state: Record, data: np.ndarray) -> bool:
    is_reply = u8(data, 2) >> 7 == 1
    p.from_client = not is_reply
    state.service = _service(p, data)
    index = p.scratch[_INDEX:].view(np.int64)
    _index(p, state, data, index)
    if state.questions:
        for number in range(state.questions):
            if not _event(p, state, data, index, number):
                return False
    elif be16(data, 4):
        return False
    elif state.count and state.service in (MDNS, NBNS):  # their replies repeat no question
        for number in range(state.count):
            earlier = 0
            while not _is_about(data, index, earlier, number):
                earlier += 1
            if earlier == number:
                _event(p, state, data, index, number)
    elif is_reply and state.known:
        _event(p, state, data, index, -1)
    return state.known


@kernel
def _is_about(data: np.ndarray, index: np.ndarray, record: int, subject: int) -> bool:
    one, other = index[_COLUMNS * record :], index[_COLUMNS * subject :]
    kind, wanted = be16(data, one[_END]), be16(data, other[_END])
    return one[_DIGEST] == other[_DIGEST] and (kind in (wanted, CNAME) or wanted == ANY)


@kernel
def _key(p: Record, service: int, identifier: int, subject: int) -> int:
    """What a question shares with its reply.

    A question to a group is answered from any address. In multicast DNS the reply goes to the group
    as well, and has no identifier, so only the name and type are left.
    """
    client, server = (p.sender, p.receiver) if p.from_client else (p.receiver, p.sender)
    if service == MDNS:
        return mix(subject, int(_is_ipv4(client)))
    key = mix(mix(subject, p.protocol << 32 | client.port << 16 | identifier), client.hi)
    key = mix(key, client.lo)
    return mix(mix(key, server.hi), server.lo) if service == UNICAST else key


@kernel
def _event(p: Record, state: Record, data: np.ndarray, index: np.ndarray, number: int) -> bool:
    """Write the part that is about a record's name or, with -1, about the flow's last question."""
    service, identifier, is_reply = state.service, be16(data, 0), u8(data, 2) >> 7 == 1
    dialect = NETBIOS if service == NBNS else 0
    p.from_client = not is_reply
    size = kind = 0
    key = state.last_key if state.last_id == identifier else mix(p.flow_id, identifier)
    if number >= 0:
        size = spell(p, data, index[_COLUMNS * number + _START])
        if size < (NETBIOS_LABEL if dialect else 0):
            return False
        kind = be16(data, index[_COLUMNS * number + _END]) + dialect
        key = _key(p, service, identifier, digest(p, dialect or kind, p.scratch[:size]))
    second = int(p.clock) % _SECONDS
    note = recall(p, ANY_FLOW, key, p.scratch[:0])[0]
    if (second - (note >> _SECOND_SHIFT)) % _SECONDS > _WAIT:
        note = 0
    owed, asked, said = note & _OWED, note & _ASKED, note >> _SAID_SHIFT

    # Without a note, a reply may still find its question, if the note has been forgotten.
    is_awaited = owed > 0 or (not note and service != MDNS)
    p.from_client = not is_reply or _is_multicast(p.receiver)
    row = begin(p, F.TABLE, QUESTION if not is_reply else REPLY if is_awaited else WHOLE, key)
    put_number(p, row, F.service, service)
    put_number(p, row, F.trans_id, identifier)
    put_number(p, row, F.opcode_name, dialect + (u8(data, 2) >> 3 & 15))
    put_number(p, row, F.response_len if is_reply else F.request_len, state.size)
    if size:
        put_number(p, row, F.qtype_name, kind)
        if dialect:
            put_netbios_query(p, row)
        elif state.questions or asked:
            put_text(p, row, F.query, p.scratch[:size])
        if not dialect and not state.questions:
            put_text(p, row, F.answer_name, p.scratch[:size])
    if is_reply:
        before, said = said, _reply(p, state, data, index, number, row) >> _SAID_SHIFT | 1
        # A zone comes in many messages, and many hosts share a service's name in multicast DNS.
        is_unique = p.datagram and (service != MDNS or (asked != 0 and kind in (A, AAAA)))
        put_number(p, row, F.conflicting, is_unique and not is_awaited and said != before)
        owed = max(owed - 1, 0)
    else:
        owed, asked = min(owed + 1, _OWED), _ASKED
        state.last_id, state.last_key = identifier, key
    note = said << _SAID_SHIFT | second << _SECOND_SHIFT | asked | owed
    remember(p, ANY_FLOW, key, note, data[:0])
    state.known = True
    return True


@kernel
def _reply(
    p: Record, state: Record, data: np.ndarray, index: np.ndarray, number: int, row: int
) -> int:
    """Returns a digest of the code and the answers, whatever their order and TTL."""
    code = u8(data, 3) & 15
    put_number(p, row, F.rcode_name, code)
    if state.service != UNICAST:
        address = p.scratch[:16]
        for at in range(16):
            address[at] = (p.sender.hi if at < 8 else p.sender.lo) >> 56 - at % 8 * 8 & 0xFF
        put_address(p, row, F.responder, address[12 if _is_ipv4(p.sender) else 0 :])
    said, is_first = mix(p.seed, code), True
    for record in range(state.questions, state.count):
        if number < 0 or state.questions == 1 or _is_about(data, index, record, number):
            end = index[_COLUMNS * record + _END]
            if is_first:
                put_number(p, row, F.ttl, be32(data, end + 4))
            kind = be16(data, end) + (NETBIOS if state.service == NBNS else 0)
            start, is_first = end + RECORD_FIELDS, False
            said += put_answer(p, row, kind, data[: start + be16(data, start - 2)], start)
    return said
