"""The parts of Kerberos that other protocols carry too (RFC 4120, section 5).

Each function takes the bounds of a sequence's contents. Of what is encrypted, only the cipher's
number is read.
"""

import numpy as np

from flowjury.kernel import Record, kernel
from flowjury.protocols.ber import NO_INTEGER, element, integer, member
from flowjury.protocols.kerberos import KERBEROS
from flowjury.protocols.output import begin, extend, join, put_number, put_text

F = KERBEROS.ids()
REQUEST, REPLY = 1, 2
AS_REQ, AS_REP, TGS_REQ, TGS_REP, AP_REQ, AP_REP, KRB_ERROR = 10, 11, 12, 13, 14, 15, 30
AP_TICKET, ETYPE = 3, 0

_NAME_STRING = 1
_TICKET_REALM, _TICKET_SNAME, _TICKET_ENC_PART = 1, 2, 3
_ERROR_CODE, _ERROR_CREALM, _ERROR_CNAME, _ERROR_REALM, _ERROR_SNAME = range(6, 11)
_MAX_TEXT, _MAX_NAME_PARTS = 1024, 16
_SLASH = ord("/")


@kernel
def put_string(p: Record, row: int, field: int, data: np.ndarray, bounds: tuple[int, int]) -> None:
    start, end = bounds
    if start < end <= len(data):
        put_text(p, row, field, data[start:end][:_MAX_TEXT])


@kernel
def put_code(p: Record, row: int, field: int, data: np.ndarray, bounds: tuple[int, int]) -> None:
    code = integer(data, bounds[0], bounds[1])
    if code != NO_INTEGER:
        put_number(p, row, field, code)


@kernel
def put_name(p: Record, row: int, field: int, data: np.ndarray, bounds: tuple[int, int]) -> None:
    """A principal's name, with slashes between its parts."""
    at, end = member(data, bounds[0], bounds[1], _NAME_STRING)
    for count in range(_MAX_NAME_PARTS):
        if at == end or end > len(data):
            return
        _, start, at = element(data, at, end)
        if count:
            join(p, _SLASH)
        put_text(p, row, field, data[start:at][:_MAX_TEXT])


@kernel
def put_ticket(
    p: Record, row: int, data: np.ndarray, bounds: tuple[int, int], for_kdc: bool
) -> None:
    """for_kdc: it is shown in a request for another ticket."""
    _, start, end = element(data, bounds[0], bounds[1])
    service = F.shown_services if for_kdc else F.service
    put_name(p, row, service, data, member(data, start, end, _TICKET_SNAME))
    if not for_kdc:
        put_string(p, row, F.realm, data, member(data, start, end, _TICKET_REALM))
    start, end = member(data, start, end, _TICKET_ENC_PART)
    cipher = F.shown_ciphers if for_kdc else F.cipher
    put_code(p, row, cipher, data, member(data, start, end, ETYPE))


@kernel
def read_application(
    p: Record, data: np.ndarray, kind: int, start: int, end: int, key: int
) -> None:
    """A ticket that is shown to a service, the service's consent, or anyone's error."""
    if kind == AP_REQ:
        row = begin(p, F.TABLE, REQUEST, key)
        put_number(p, row, F.request_type, AP_REQ)
        put_ticket(p, row, data, member(data, start, end, AP_TICKET), False)
    elif kind == AP_REP and not p.from_client:
        put_number(p, extend(p, F.TABLE, REPLY, key), F.success, True)
    elif kind == KRB_ERROR:
        row = begin(p, F.TABLE, REPLY, key)
        put_number(p, row, F.success, False)
        put_code(p, row, F.error_msg, data, member(data, start, end, _ERROR_CODE))
        put_string(p, row, F.client_realm, data, member(data, start, end, _ERROR_CREALM))
        put_name(p, row, F.client, data, member(data, start, end, _ERROR_CNAME))
        put_string(p, row, F.realm, data, member(data, start, end, _ERROR_REALM))
        put_name(p, row, F.requested_service, data, member(data, start, end, _ERROR_SNAME))
