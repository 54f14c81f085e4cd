"""Security tokens as SMB, RPC, LDAP and HTTP carry them: NTLM or Kerberos, bare or in SPNEGO.

The carrier gives each log-on of a flow a key, and tells how the log-on ended.
"""

import numpy as np

from flowjury.kernel import Record, kernel
from flowjury.protocols import ber
from flowjury.protocols.kerberos import tickets
from flowjury.protocols.ntlm import messages as ntlm
from flowjury.protocols.output import extend, put_number
from flowjury.protocols.parsing import starts

OTHER, CHALLENGE, CREDENTIALS = range(3)

_INITIAL_TOKEN, _NEG_TOKEN_INIT, _NEG_TOKEN_RESP = 0x60, 0xA0, 0xA1  # RFC 2743, RFC 4178
_MECHANISM_TOKEN, _TOKEN_ID_BYTES, _MAX_WRAPPINGS = 2, 2, 4


@kernel
def read_token(p: Record, data: np.ndarray, key: int) -> int:
    """Write what a token says. Returns which step of a log-on it is."""
    at = 0
    for _ in range(_MAX_WRAPPINGS):
        if starts(data[at:], ntlm.SIGNATURE):
            kind = ntlm.read_message(p, data[at:], key)
            if kind == ntlm.CHALLENGE_MESSAGE:
                return CHALLENGE
            return CREDENTIALS if kind == ntlm.AUTHENTICATE_MESSAGE else OTHER
        tag, start, end = ber.outermost(data, at)
        if tag == _INITIAL_TOKEN:
            at = ber.element(data, start, end)[2]
            if ber.element(data, at, end)[0] != _NEG_TOKEN_INIT:
                at += _TOKEN_ID_BYTES
            continue
        _, start, end = ber.element(data, start, end)
        if tag not in (_NEG_TOKEN_INIT, _NEG_TOKEN_RESP):
            kind = tag ^ (ber.APPLICATION | ber.CONSTRUCTED)
            tickets.read_application(p, data, kind, start, end, key)
            return CREDENTIALS if kind == tickets.AP_REQ else OTHER
        at, end = ber.member(data, start, end, _MECHANISM_TOKEN)
        data = data[:end]
    return OTHER


@kernel
def end_logon(p: Record, key: int, success: bool) -> None:
    row = extend(p, ntlm.F.TABLE, ntlm.CHALLENGE | ntlm.RESULT, key)
    put_number(p, row, ntlm.F.success, success)
    put_number(p, extend(p, tickets.F.TABLE, tickets.REPLY, key), tickets.F.success, success)
