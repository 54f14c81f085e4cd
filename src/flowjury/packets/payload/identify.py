"""What the start of a TCP payload says on any port: its protocol, and how a login ended."""

import numpy as np

from flowjury.kernel import kernel
from flowjury.packets import layout
from flowjury.packets.byteorder import be16, be32, u8, word
from flowjury.packets.layout import DENIAL, GRANT, PASSWORD, UNKNOWN
from flowjury.packets.payload.name_table import lower

_POST, _RESPONSE = word(b"POST"), word(b"HTTP")
_OPENERS = {
    **dict.fromkeys([b"GET ", b"POST", b"HEAD", b"PUT ", b"HTTP"], (layout.HTTP, 0)),
    **dict.fromkeys([b"EHLO", b"HELO", b"+OK ", b"* OK"], (layout.MAIL, 0)),
    b"SSH-": (layout.SSH, 0),
    b"RFB ": (layout.VNC, 0),
    b"USER": (layout.FTP, 0),
    b"230 ": (UNKNOWN, GRANT),  # FTP
    b"230-": (UNKNOWN, GRANT),
    b"235 ": (UNKNOWN, GRANT),  # SMTP
    b"530 ": (UNKNOWN, DENIAL),
    b"535 ": (UNKNOWN, DENIAL),
    b"-WRO": (UNKNOWN, DENIAL),  # Redis
}
_WORDS = np.array([word(opener) for opener in _OPENERS])
_MEANINGS = np.array(list(_OPENERS.values()))

_SMB1, _SMB2, _LOGON_FAILURE = 0xFF534D42, 0xFE534D42, 0x6D0000C0
_MAX_MESSAGE = 200
_AUTHENTICATION, _LOGIN, _WORD = word(b"tication"), word(b"login"), word(b"password")
_FAILED, _INCORRECT = word(b"fail"), word(b"inco")
_DENIED, _INVALID = word(b"s denied"), word(b"lid pass")
_PASS, _PWD = word(b"pass"), word(b"pwd=")


@kernel(inline=True)
def recognise(data: np.ndarray, at: int, end: int) -> tuple[int, int]:
    """One of `layout.APPS`, and hints, for a payload of at least four captured bytes."""
    start = be32(data, at)
    if 0x14 <= start >> 24 <= 0x17 and start >> 16 & 0xFF == 3:
        return layout.TLS, 0
    if start >> 24 == 0 and at + 16 <= end and be32(data, at + 4) in (_SMB1, _SMB2):
        status = be32(data, at + (9 if be32(data, at + 4) == _SMB1 else 12))
        return layout.SMB, DENIAL if status == _LOGON_FAILURE else 0
    if start >> 16 == 0x0300 and at + 19 <= end and u8(data, at + 5) == 0xE0:
        negotiates = u8(data, end - 8) == 1 and be16(data, end - 6) == 0x0800
        return layout.RDP if negotiates or u8(data, at + 11) == 0x43 else UNKNOWN, 0
    if 0xFFFB <= start >> 16 <= 0xFFFE and start & 0xFF == 0xFF:
        return layout.TELNET, 0
    if start == _RESPONSE:
        status = be32(data, at + 8) if at + 12 <= end else 0
        granted = status >> 16 in (0x2032, 0x2033)
        return layout.HTTP, DENIAL if status == 0x20343031 else GRANT if granted else 0
    if start == _POST:
        return layout.HTTP, PASSWORD if _posts_password(data, at, end) else 0
    if start & 0x80808080 == 0:
        for number in range(len(_WORDS)):
            if start == _WORDS[number]:
                return _MEANINGS[number, 0], _MEANINGS[number, 1]
    worded = 12 <= end - at <= _MAX_MESSAGE and be32(data, (at + end) // 2) & 0x80808080 == 0
    return UNKNOWN, DENIAL if worded and _refuses_login(data, at, end) else 0


@kernel
def _refuses_login(data: np.ndarray, at: int, end: int) -> bool:
    """Look for "login incorrect", "authentication failed", "access denied" and their like."""
    recent, subject = 0, -10
    for position in range(at, end):
        recent = recent << 8 | lower(u8(data, position))
        if recent in (_AUTHENTICATION, _WORD) or recent & 0xFFFFFFFFFF == _LOGIN:
            subject = position
        elif recent in (_DENIED, _INVALID) or (
            position - subject <= 5 and recent & 0xFFFFFFFF in (_FAILED, _INCORRECT)
        ):
            return True
    return False


@kernel
def _posts_password(data: np.ndarray, at: int, end: int) -> bool:
    """Look for a password field in the last line, which is the body of a small form."""
    for position in range(end - 4, max(at, end - _MAX_MESSAGE), -1):
        if u8(data, position) == 0x0A:
            break
        if be32(data, position) | 0x20202020 in (_PASS, _PWD):
            return True
    return False
