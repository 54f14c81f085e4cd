"""What the start of a TCP payload says on any port: its protocol, and how a login ended."""

import numpy as np

from flowjury.kernel import kernel
from flowjury.packets import layout
from flowjury.packets.byteorder import be16, be32, u8, word
from flowjury.packets.layout import DENIAL, GRANT, PASSWORD, UNKNOWN
from flowjury.packets.payload.name_table import lower

NOT_ASCII = 0x80808080  # the high bit of each of four bytes
HTTP_RESPONSE = word(b"HTTP")

# Text protocols, and their verdicts on a login, by their first four bytes.
_OPENERS = {
    **dict.fromkeys([b"GET ", b"HEAD", b"PUT "], (layout.HTTP, 0)),
    **dict.fromkeys([b"EHLO", b"HELO", b"+OK ", b"* OK"], (layout.MAIL, 0)),
    b"SSH-": (layout.SSH, 0),
    b"RFB ": (layout.VNC, 0),
    b"USER": (layout.FTP, 0),
    **dict.fromkeys([b"230 ", b"230-", b"235 "], (UNKNOWN, GRANT)),  # FTP twice, SMTP
    **dict.fromkeys([b"530 ", b"535 ", b"-WRO"], (UNKNOWN, DENIAL)),  # FTP, SMTP, Redis
}
_WORDS = np.array([word(opener) for opener in _OPENERS])
_MEANINGS = np.array(list(_OPENERS.values()))

_TLS_CHANGE_CIPHER, _TLS_APPLICATION_DATA, _TLS_MAJOR_VERSION = 20, 23, 3
_NETBIOS_MESSAGE, _SMB1, _SMB2 = 0, word(b"\xffSMB"), word(b"\xfeSMB")
_SMB1_STATUS_AT, _SMB2_STATUS_AT = 9, 12  # from the NetBIOS header on
_LOGON_FAILURE = word((0xC000006D).to_bytes(4, "little"))
_TPKT, _X224_CONNECTION_REQUEST = 0x0300, 0xE0
_RDP_NEGOTIATION, _RDP_NEGOTIATION_LENGTH, _RDP_COOKIE = 1, word(b"\x08\0"), ord("C")
_TELNET_IAC, _TELNET_WILL, _TELNET_DONT = 0xFF, 0xFFFB, 0xFFFE
_POST, _UNAUTHORISED, _SUCCESS, _REDIRECT = map(word, (b"POST", b" 401", b" 2", b" 3"))

_MIN_MESSAGE, _MAX_MESSAGE = 12, 200
_LF, _LOWER_CASE, _LAST_4, _LAST_5 = ord("\n"), 0x20202020, (1 << 32) - 1, (1 << 40) - 1
_AUTHENTICATION, _LOGIN, _WORD = word(b"tication"), word(b"login"), word(b"password")
_FAILED, _INCORRECT = word(b"fail"), word(b"inco")
_DENIED, _INVALID = word(b"s denied"), word(b"lid pass")
_PASS, _PWD = word(b"pass"), word(b"pwd=")


@kernel(inline=True)
def recognise(data: np.ndarray, at: int, end: int) -> tuple[int, int]:
    """One of `layout.APPS`, and hints, for a payload of at least four captured bytes."""
    start = be32(data, at)
    if _is_tls(start):
        return layout.TLS, 0
    if _is_smb(data, at, end, start):
        return layout.SMB, _smb_verdict(data, at)
    if _is_x224_request(data, at, end, start):
        return layout.RDP if _is_rdp(data, at, end) else UNKNOWN, 0
    if _is_telnet(start):
        return layout.TELNET, 0
    if start == HTTP_RESPONSE:
        return layout.HTTP, _http_verdict(data, at, end)
    if start == _POST:
        return layout.HTTP, PASSWORD if _posts_password(data, at, end) else 0
    if start & NOT_ASCII == 0:
        for number in range(len(_WORDS)):
            if start == _WORDS[number]:
                return _MEANINGS[number, 0], _MEANINGS[number, 1]
    # A binary protocol may word its refusal too, so the test for text is in the middle.
    worded = (
        _MIN_MESSAGE <= end - at <= _MAX_MESSAGE and be32(data, (at + end) // 2) & NOT_ASCII == 0
    )
    return UNKNOWN, DENIAL if worded and _refuses_login(data, at, end) else 0


@kernel(inline=True)
def _is_tls(start: int) -> bool:
    kind, major = start >> 24, start >> 16 & 0xFF
    return _TLS_CHANGE_CIPHER <= kind <= _TLS_APPLICATION_DATA and major == _TLS_MAJOR_VERSION


@kernel(inline=True)
def _is_smb(data: np.ndarray, at: int, end: int, start: int) -> bool:
    framed = start >> 24 == _NETBIOS_MESSAGE and at + _SMB2_STATUS_AT + 4 <= end
    return framed and be32(data, at + 4) in (_SMB1, _SMB2)


@kernel(inline=True)
def _smb_verdict(data: np.ndarray, at: int) -> int:
    status_at = _SMB1_STATUS_AT if be32(data, at + 4) == _SMB1 else _SMB2_STATUS_AT
    return DENIAL if be32(data, at + status_at) == _LOGON_FAILURE else 0


@kernel(inline=True)
def _is_x224_request(data: np.ndarray, at: int, end: int, start: int) -> bool:
    """With its 11 bytes of headers and at least 8 more. RDP and other protocols open with one."""
    return start >> 16 == _TPKT and at + 19 <= end and u8(data, at + 5) == _X224_CONNECTION_REQUEST


@kernel(inline=True)
def _is_rdp(data: np.ndarray, at: int, end: int) -> bool:
    """RDP's request ends in a negotiation of 8 bytes, or has "Cookie:" after the headers."""
    if u8(data, end - 8) == _RDP_NEGOTIATION and be16(data, end - 6) == _RDP_NEGOTIATION_LENGTH:
        return True
    return u8(data, at + 11) == _RDP_COOKIE


@kernel(inline=True)
def _is_telnet(start: int) -> bool:
    """An option is negotiated (WILL, WONT, DO or DONT), and another command follows."""
    return _TELNET_WILL <= start >> 16 <= _TELNET_DONT and start & 0xFF == _TELNET_IAC


@kernel(inline=True)
def _http_verdict(data: np.ndarray, at: int, end: int) -> int:
    status = be32(data, at + 8) if at + 12 <= end else 0  # what follows "HTTP/1.1"
    if status == _UNAUTHORISED:
        return DENIAL
    return GRANT if status >> 16 in (_SUCCESS, _REDIRECT) else 0


@kernel
def _refuses_login(data: np.ndarray, at: int, end: int) -> bool:
    """Look for "login incorrect", "authentication failed", "access denied" and their like."""
    recent, subject = 0, -10
    for position in range(at, end):
        recent = recent << 8 | lower(u8(data, position))
        if recent in (_AUTHENTICATION, _WORD) or recent & _LAST_5 == _LOGIN:
            subject = position
        elif recent in (_DENIED, _INVALID) or (
            position - subject <= 5 and recent & _LAST_4 in (_FAILED, _INCORRECT)
        ):
            return True
    return False


@kernel
def _posts_password(data: np.ndarray, at: int, end: int) -> bool:
    """Look for a password field in the last line, which is the body of a small form."""
    for position in range(end - 4, max(at, end - _MAX_MESSAGE), -1):
        if u8(data, position) == _LF:
            break
        if be32(data, position) | _LOWER_CASE in (_PASS, _PWD):
            return True
    return False
