"""LDAP's messages (RFC 4511, section 4). No password and no value of an attribute is read."""

import numpy as np

from flowjury.kernel import Record, kernel
from flowjury.protocols import ber, gss
from flowjury.protocols.ber import element, integer
from flowjury.protocols.ldap import LDAP
from flowjury.protocols.ldap.filters import spell_filter
from flowjury.protocols.memo import recall, remember
from flowjury.protocols.output import begin, put_number, put_text
from flowjury.protocols.parsing import constant, starts

F = LDAP.ids()
_BIND, _BIND_RESPONSE, _UNBIND, _SEARCH, SEARCH_ENTRY, _SEARCH_DONE = range(6)
_MODIFY, _ADD, _DELETE, _MODIFY_DN, _COMPARE, _ABANDON = range(6, 18, 2)
_REFERENCE, _EXTENDED, _EXTENDED_RESPONSE, _INTERMEDIATE = 19, 23, 24, 25
_REQUESTS = (_BIND, _SEARCH, _MODIFY, _ADD, _DELETE, _MODIFY_DN, _COMPARE, _EXTENDED)
_ASKED, _ANSWERED = 1, 2

_SIMPLE, _SASL, _SERVER_CREDENTIALS = 0x80, 0xA3, 0x87
_SUCCESS, _IN_PROGRESS = 0, 14
_MAX_TEXT, _MAX_ATTRIBUTES, _SEARCH_LIMITS = 1024, 256, 4
_START_TLS = constant(b"1.3.6.1.4.1.1466.20037")
_SIMPLE_NAME, _NTLM_NAME = constant(b"simple"), constant(b"NTLM")
_SICILY = (0x89, 0x8A, 0x8B)  # NTLM without SASL (MS-ADTS, section 5.1.1.1.3)


@kernel
def envelope(data: np.ndarray) -> tuple[int, int, int, int]:
    """A message's operation or -1, its id, and the bounds of the operation's contents."""
    outer, start, end = ber.outermost(data, 0)
    first, start, at = element(data, start, end)
    number = integer(data, start, at)
    tag, start, end = element(data, at, end)
    operation = tag & ~ber.CONSTRUCTED ^ ber.APPLICATION
    is_known = 0 <= operation <= _ABANDON or operation == _REFERENCE
    is_known |= _EXTENDED <= operation <= _INTERMEDIATE
    if outer != ber.SEQUENCE or first != ber.INTEGER or number < 0 or not is_known:
        operation = -1
    return operation, number, start, end


@kernel
def _put_next(p: Record, row: int, field: int, data: np.ndarray, at: int, end: int) -> int:
    """Write the text that is at `at`, if it is whole. Returns where it ends."""
    tag, start, at = element(data, at, end)
    if tag != ber.NO_TAG and not tag & ber.CONSTRUCTED and at <= len(data):
        put_text(p, row, field, data[start:at][:_MAX_TEXT])
    return at


@kernel
def read_message(p: Record, state: Record, data: np.ndarray) -> bool:
    """Returns whether TLS follows it."""
    operation, number, at, end = envelope(data)
    p.from_client = operation in _REQUESTS
    if operation == SEARCH_ENTRY:
        remember(p, p.flow_id, number, recall(p, p.flow_id, number, data[:0])[0] + 1, data[:0])
    if operation in (_UNBIND, SEARCH_ENTRY, _ABANDON, _REFERENCE, _INTERMEDIATE):
        return False
    row = begin(p, F.TABLE, _ASKED if p.from_client else _ANSWERED, number)
    asked = operation if p.from_client else _SEARCH if operation == _SEARCH_DONE else operation - 1
    put_number(p, row, F.opcode, asked)
    put_number(p, row, F.message_id, number)
    if not p.from_client:
        if operation == _SEARCH_DONE:
            put_number(p, row, F.result_count, recall(p, p.flow_id, number, data[:0])[0])
            remember(p, p.flow_id, number, 0, data[:0])
        is_success = _result(p, row, data, at, end, operation == _BIND_RESPONSE)
        return is_success and operation == _EXTENDED_RESPONSE and number == state.start_tls > 0
    if operation == _BIND:
        _bind(p, row, data, at, end)
    elif operation == _DELETE:
        if end <= len(data):
            put_text(p, row, F.object, data[at:end][:_MAX_TEXT])
    else:
        if operation == _EXTENDED and starts(data[element(data, at, end)[1] :], _START_TLS):
            state.start_tls = number
        at = _put_next(p, row, F.base_object if operation == _SEARCH else F.object, data, at, end)
        if operation == _SEARCH:
            at = _search(p, state, row, data, at, end)
        if operation in (_SEARCH, _MODIFY, _ADD):
            _attributes(p, row, data, at, end, operation)
    return False


@kernel
def _bind(p: Record, row: int, data: np.ndarray, at: int, end: int) -> None:
    at = _put_next(p, row, F.object, data, element(data, at, end)[2], end)
    choice, at, end = element(data, at, end)
    if choice == _SIMPLE:
        put_text(p, row, F.mechanism, _SIMPLE_NAME)
        return
    if choice == _SASL:
        _, at, end = element(data, _put_next(p, row, F.mechanism, data, at, end), end)
    elif choice in _SICILY:
        put_text(p, row, F.mechanism, _NTLM_NAME)
    gss.read_token(p, data[at:end], 0)


@kernel
def _search(p: Record, state: Record, row: int, data: np.ndarray, at: int, end: int) -> int:
    """The scope and the filter. Returns where they end."""
    _, start, at = element(data, at, end)
    if integer(data, start, at) >= 0:
        put_number(p, row, F.scope, integer(data, start, at))
    for _ in range(_SEARCH_LIMITS):
        at = element(data, at, end)[2]
    last = element(data, at, end)[2]
    if at < last:
        size = spell_filter(p, state.filter_ends[:], data, at, last)
        put_text(p, row, F.filter, p.scratch[:size])
    return last


@kernel
def _attributes(p: Record, row: int, data: np.ndarray, at: int, end: int, operation: int) -> None:
    _, at, end = element(data, at, end)
    for _ in range(_MAX_ATTRIBUTES):
        if at == end:
            return
        name = at
        _, start, at = element(data, at, end)
        if operation == _ADD:
            name = start
        elif operation == _MODIFY:
            name = element(data, element(data, start, at)[2], at)[1]
        _put_next(p, row, F.attributes, data, name, at)


@kernel
def _result(p: Record, row: int, data: np.ndarray, at: int, end: int, is_bind: bool) -> bool:
    _, start, at = element(data, at, end)
    code = integer(data, start, at)
    if code < 0:
        return False
    put_number(p, row, F.result, code)
    _, start, at = element(data, at, end)
    token = data[start:at]  # the matched name, where NTLM without SASL has its challenge
    at = _put_next(p, row, F.diagnostic_message, data, at, end)
    while at < end:
        tag, start, at = element(data, at, end)
        if tag == _SERVER_CREDENTIALS:
            token = data[start:at]
    if is_bind:
        if gss.read_token(p, token, 0) == gss.CHALLENGE or code == _IN_PROGRESS:
            return False
        gss.end_logon(p, 0, code == _SUCCESS)
    put_number(p, row, F.success, code == _SUCCESS)
    return code == _SUCCESS
