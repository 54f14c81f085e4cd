"""NTLM's messages (MS-NLMP, section 2.2). Challenges, responses and keys are never read."""

import numpy as np

from flowjury.kernel import Record, kernel
from flowjury.protocols.ntlm import NTLM
from flowjury.protocols.output import begin, join, put_digits, put_number, put_text, put_utf16
from flowjury.protocols.padded import le8, le16, le32
from flowjury.protocols.parsing import constant

F = NTLM.ids()
ANSWER, CHALLENGE, RESULT = 1, 2, 4
SIGNATURE = constant(b"NTLMSSP\0")
CHALLENGE_MESSAGE, AUTHENTICATE_MESSAGE = 2, 3

_TYPE, _TARGET_INFO = 8, 40
_LM_RESPONSE, _NT_RESPONSE, _DOMAIN, _USER, _WORKSTATION, _KEY, _FLAGS = range(12, 68, 8)
_VERSION, _VERSION_END = 64, 72
_UNICODE, _HAS_VERSION = 0x1, 0x2000000
_V1_RESPONSE_BYTES, _MAX_NAME = 24, 1024
_DOT = ord(".")
_SERVER_NAMES = np.array(  # by AvId, from 1
    [
        F.server_nb_computer_name,
        F.server_nb_domain_name,
        F.server_dns_computer_name,
        F.server_dns_domain_name,
        F.server_tree_name,
    ]
)
_CLIENT_NAMES = np.array([(_DOMAIN, F.domainname), (_USER, F.username), (_WORKSTATION, F.hostname)])


@kernel
def read_message(p: Record, data: np.ndarray, key: int) -> int:
    """Returns the message's type."""
    kind = le32(data, _TYPE)
    if kind == CHALLENGE_MESSAGE:
        row = begin(p, F.TABLE, CHALLENGE, key)
        pairs = data[le32(data, _TARGET_INFO + 4) :][: le16(data, _TARGET_INFO)]
        while le16(pairs, 0):
            name, end = le16(pairs, 0), 4 + le16(pairs, 2)
            if name <= len(_SERVER_NAMES) and end <= min(len(pairs), _MAX_NAME):
                put_utf16(p, row, _SERVER_NAMES[name - 1], pairs[4:end])
            pairs = pairs[end:]
    elif kind == AUTHENTICATE_MESSAGE:
        _answer(p, begin(p, F.TABLE, ANSWER, key), data)
    return kind


@kernel
def _answer(p: Record, row: int, data: np.ndarray) -> None:
    # Old clients end the header before its flags or version. Where the payload begins shows that,
    # and keeps a response from being read as either.
    payload = len(data)
    for at in range(_LM_RESPONSE, _KEY, 8):
        if le16(data, at):
            payload = min(payload, le32(data, at + 4))
    flags = le32(data, _FLAGS) if payload >= _VERSION else 0
    for number in range(len(_CLIENT_NAMES)):
        at, field = _CLIENT_NAMES[number, 0], _CLIENT_NAMES[number, 1]
        size = min(le16(data, at), _MAX_NAME)
        name = data[le32(data, at + 4) :][:size]
        if len(name) < size:
            continue
        if flags & _UNICODE or (not flags and size > 1 and not le8(name, 1)):
            put_utf16(p, row, field, name)
        else:
            put_text(p, row, field, name)
    if le16(data, _NT_RESPONSE):
        put_number(p, row, F.version, 2 if le16(data, _NT_RESPONSE) > _V1_RESPONSE_BYTES else 1)
    if flags & _HAS_VERSION and payload >= _VERSION_END:
        for part in (le8(data, _VERSION), le8(data, _VERSION + 1), le16(data, _VERSION + 2)):
            join(p, _DOT)
            put_digits(p, row, F.os_version, part, 10, 1)
