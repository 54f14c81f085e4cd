"""Finds the credentials in what a client sends in clear text, and folds them into a hash.

Only what names the user and proves it is hashed. Tags, nonces, cookies and the other fields of a
form change from try to try, and would make one stale password look like many.
"""

import numpy as np

from flowjury.core.lru_table import mix
from flowjury.kernel import kernel
from flowjury.packets.byteorder import be32, u8, word
from flowjury.packets.payload.name_table import lower

(
    NOTHING,
    SECRET,  # a user and a password
    DIALOGUE,  # the same, and the lines that follow are part of it
    TOKEN,
    PROOF,  # the answer to a challenge: the hash has at most the user, never the password
    UNFINISHED,  # a request whose headers were not seen to their end
) = range(6)

BLANK_LINE = word(b"\r\n\r\n")

_LF, _CR, _SPACE, _DASH, _COMMA, _ZERO, _NINE = b"\n\r -,09"
_NAME_ENDS, _BEFORE_VALUE, _VALUE_ENDS = tuple(b'=:"%]'), tuple(b'=:" \r\n'), tuple(b'&"\r\n')
_MAX_BODY, _MAX_TAG = 2048, 32
_LAST_3, _LAST_4, _LAST_6 = (1 << 24) - 1, (1 << 32) - 1, (1 << 48) - 1

_PASSWORD, _PASS, _PASSWD, _PWD = map(word, (b"password", b"pass", b"sswd", b"pwd"))
_USERNAME, _BYPASS = word(b"username"), word(b"bypass")
_USER_FIELDS = word(b"user"), word(b"mail"), word(b"ogin")

_AUTHORIZATION, _API_KEY = word(b"ization:"), word(b"api-key:")
_BASIC, _BEARER, _TOKEN, _DIGEST = map(word, (b"basi", b"bear", b"toke", b"dige"))
_JWT = word(b"eyJ")  # '{"' in Base64

_USER, _AUTH, _APOP, _LOGIN = map(word, (b"user", b"auth", b"apop", b"logi"))
_REDIS_VERB = word(b"$4\r\n")
_NO_LOGIN = tuple(map(word, (b"tls\r", b"tls-", b"ssl\r", b"gssa", b"kerb")))
_CHALLENGES = tuple(map(word, (b"cram", b"dige", b"scra", b"ntlm")))


@kernel
def fold(data: np.ndarray, at: int, end: int, digest: int) -> int:
    """Byte by byte, so that a line gives the same hash however it is cut into packets."""
    for position in range(at, end):
        digest = mix(digest, u8(data, position))
    return digest


@kernel
def _find(data: np.ndarray, at: int, end: int, byte: int) -> int:
    while at < end and u8(data, at) != byte:
        at += 1
    return at


@kernel
def _keyword(data: np.ndarray, at: int, end: int) -> int:
    """The next four bytes in lower case, or 0."""
    keyword = 0
    if at + 4 <= end:
        for position in range(at, at + 4):
            keyword = keyword << 8 | lower(u8(data, position))
    return keyword


@kernel
def read_command(data: np.ndarray, at: int, end: int, key: int) -> tuple[int, int]:
    """The kind and hash of a command that begins a login in FTP, POP3, SMTP, IMAP or Redis."""
    if _keyword(data, at + 4, end) == _REDIS_VERB and _keyword(data, at + 8, end) == _AUTH:
        return SECRET, fold(data, at, end, key)
    space = _find(data, at, min(at + _MAX_TAG, end), _SPACE)
    verb = _keyword(data, at, end)
    if space != at + 4 or verb not in (_USER, _AUTH, _APOP):  # IMAP has a tag first
        at = space + 1
        space, verb = _find(data, at, end, _SPACE), _keyword(data, at, end)
        named = len("login") if verb == _LOGIN else len("authenticate") if verb == _AUTH else -1
        if space >= end or space - at != named:
            return NOTHING, 0
    mechanism = _keyword(data, space + 1, end) if verb == _AUTH else 0
    if mechanism in _NO_LOGIN:
        return NOTHING, 0
    if verb == _APOP or mechanism in _CHALLENGES:
        return PROOF, key
    return DIALOGUE, fold(data, space, end, key)


@kernel(inline=True)
def is_password_command(data: np.ndarray, at: int, end: int) -> bool:
    return _keyword(data, at, end) == _PASS and at + 4 < end and u8(data, at + 4) == _SPACE


@kernel
def read_request(data: np.ndarray, at: int, end: int, key: int, begins: bool) -> tuple[int, int]:
    """The kind and hash of the credentials in an HTTP request, or in a later part of one."""
    kind, digest, recent, body = NOTHING, 0, 0, -1
    for position in range(at, end):
        recent = recent << 8 | lower(u8(data, position))
        if recent & _LAST_4 == BLANK_LINE:
            body = position + 1
            break
        if recent == _AUTHORIZATION:
            before = position - len("authorization:")
            if before < at or u8(data, before) != _DASH:  # not a proxy's
                kind, digest = _read_authorization(data, position + 1, end, key)
        elif recent == _API_KEY and kind == NOTHING:
            kind, digest = _read_token(data, position + 1, end, key)
    first = body if body >= 0 else end if begins else at
    fields = _read_fields(data, first, min(end, first + _MAX_BODY), key)
    if begins and not fields:
        fields = _read_fields(data, at, _find(data, at, end, _LF), key)
    if fields:
        return SECRET, mix(fields, digest) if kind == SECRET else fields
    return UNFINISHED if kind == NOTHING and body < 0 else kind, digest


@kernel
def _read_authorization(data: np.ndarray, at: int, end: int, key: int) -> tuple[int, int]:
    while at < end and u8(data, at) == _SPACE:
        at += 1
    scheme, stop = _keyword(data, at, end), _find(data, at, end, _CR)
    value = _find(data, at, stop, _SPACE) + 1
    if scheme in (_BEARER, _TOKEN) or (value > stop and stop < end):
        return _read_token(data, at if value > stop else value, end, key)
    if scheme == _BASIC and stop < end:
        return SECRET, fold(data, value, stop, key)
    if scheme == _DIGEST and stop < end and _keyword(data, value, stop) == _USER:
        return PROOF, fold(data, value, _find(data, value, stop, _COMMA), key)
    return PROOF, key


@kernel
def _read_token(data: np.ndarray, at: int, end: int, key: int) -> tuple[int, int]:
    """A signed token is issued and never guessed, so all of them are one. So are cut ones."""
    stop = _find(data, at, end, _CR)
    if stop == end or (at + 4 <= stop and be32(data, at) >> 8 == _JWT):
        return TOKEN, key
    return TOKEN, fold(data, at, stop, key)


@kernel
def _read_fields(data: np.ndarray, at: int, end: int, key: int) -> int:
    """The hash of the user and password in a query, a form or JSON, or 0 without a password."""
    digest, name, found = key, 0, False
    while at < end:
        byte, at = u8(data, at), at + 1
        if byte in _NAME_ENDS and (
            _names_password(name) or name == _USERNAME or name & _LAST_4 in _USER_FIELDS
        ):
            while at < end and u8(data, at) in _BEFORE_VALUE:
                at += 1
            start = at
            while at < end and u8(data, at) not in _VALUE_ENDS:
                at += 1
            found |= at > start and _names_password(name)
            digest, name = fold(data, start, at, mix(digest, name)), 0
        elif not _ZERO <= byte <= _NINE:
            name = name << 8 | lower(byte)
    return digest if found else 0


@kernel(inline=True)
def _names_password(name: int) -> bool:
    """`name` is the last eight letters of a field's name."""
    if name & _LAST_4 == _PASS:
        return name & _LAST_6 != _BYPASS
    return name == _PASSWORD or name & _LAST_4 == _PASSWD or name & _LAST_3 == _PWD
