"""IMAP's commands and their tagged results (RFC 9051). Literals are skipped by their length."""

import numpy as np

from flowjury.kernel import Record, kernel
from flowjury.packets.byteorder import u8
from flowjury.protocols.imap import COMMANDS, IMAP, STATUSES
from flowjury.protocols.memo import digest
from flowjury.protocols.output import extend, put_number, put_text
from flowjury.protocols.parsing import done, lacks, number, reject, trim, which, words
from flowjury.protocols.text.dialog import REPLY, REQUEST, begin_command
from flowjury.protocols.text.lines import MAX_NAME, next_line, note, put_noted, vocabulary, word
from flowjury.protocols.text.sasl import SASL, authenticate, respond

F = IMAP.ids()
STATE = np.dtype(
    [
        ("sasl", SASL),
        *((name, "i8") for name in ("key", "verb")),  # of the latest command
        ("literal", "i8"),  # the size of the one that the client is about to send
        ("is_name", "?"),  # that literal is the user or the mailbox
        *((name, "?") for name in ("client_continues", "server_continues")),  # after a literal
        ("known", "?"),
    ],
    align=True,
)

_UNLOGGED = "COMPRESS CAPABILITY ID NOOP LOGOUT SELECT EXAMINE LIST STATUS FETCH UID IDLE"
_VERBS, V = vocabulary(*COMMANDS, *_UNLOGGED.split())
_STATUSES, S = vocabulary(*STATUSES)
_UNTAGGED = words(b"*", b"+")
_OPEN, _CLOSE, _QUOTE, _BACKSLASH = b'{}"\\'
_LONGEST_LITERAL = len("{4294967295+}")


@kernel
def parse(p: Record, state: Record, data: np.ndarray) -> int:
    if p.from_client and state.literal and not p.resumed:
        size = state.literal
        if state.is_name and size <= MAX_NAME:
            if lacks(p, data, size):
                return 0
            _put_name(p, state, data[:size])
        state.literal = 0
        return size
    line = data[: next_line(p, data)]
    if not len(line):
        return 0
    return _command(p, state, line) if p.from_client else _response(p, state, line)


@kernel
def _literal(line: np.ndarray) -> int:
    """The size of the literal that follows a line, or -1."""
    end = trim(line, 0, len(line))[1]
    if end and u8(line, end - 1) == _CLOSE:
        for at in range(end - 1, max(end - _LONGEST_LITERAL, 0) - 1, -1):
            if u8(line, at) == _OPEN:
                return number(line[at + 1 :], 10)
    return -1


@kernel
def _command(p: Record, state: Record, line: np.ndarray) -> int:
    tag_start, tag_end = word(line, 0)
    start, end = word(line, tag_end)
    verb = which(line[start:end], _VERBS)
    if verb < 0 and (p.resumed or not state.known):
        return reject(p)
    state.known, state.is_name = True, False
    if state.sasl.active and start == end:
        respond(p, state.sasl, line[tag_start:tag_end])
    elif p.resumed or not state.client_continues:
        state.key, state.verb, state.sasl.active = digest(p, 0, line[:tag_end]), verb, False
        if 0 <= verb <= V.STARTTLS:
            row = begin_command(p, F.TABLE, REQUEST, state.key, verb)
            if verb == V.AUTHENTICATE:
                authenticate(p, state.sasl, row, F.TABLE, state.key, line[end:])
            elif verb == V.APPEND:
                put_noted(p, row, F.user)
        if verb in (V.LOGIN, V.APPEND):
            _first_argument(p, state, line[end:])
    size = _literal(line)
    state.literal, state.client_continues = max(size, 0), size >= 0
    if size >= 0 and state.verb == V.APPEND and not state.is_name:
        put_number(p, extend(p, F.TABLE, 0, state.key), F.size, size)
    return len(line)


@kernel
def _first_argument(p: Record, state: Record, rest: np.ndarray) -> None:
    """It is kept only if another follows, since a lone one may hold the password."""
    start, end = word(rest, 0)
    name = rest[start:end]
    if len(name) and u8(name, 0) == _OPEN:
        state.is_name = word(rest, end)[0] == len(rest)
        return
    if len(name) and u8(name, 0) == _QUOTE:
        size, end = 0, start + 1
        while end + 1 < len(rest) and u8(rest, end) != _QUOTE:
            end += 2 if u8(rest, end) == _BACKSLASH else 1
            p.scratch[size] = u8(rest, end - 1)
            size += 1
        name, end = p.scratch[:size], end + 1
    if word(rest, end)[0] < len(rest):
        _put_name(p, state, name)


@kernel
def _put_name(p: Record, state: Record, name: np.ndarray) -> None:
    row = extend(p, F.TABLE, 0, state.key)
    put_text(p, row, F.user if state.verb == V.LOGIN else F.mailbox, name[:MAX_NAME])
    if state.verb == V.LOGIN:
        note(p, F.user, name)


@kernel
def _response(p: Record, state: Record, line: np.ndarray) -> int:
    tag = line[: word(line, 0)[1]]
    start, end = word(line, len(tag))
    status, is_untagged = which(line[start:end], _STATUSES), which(tag, _UNTAGGED) >= 0
    if status < 0 and not is_untagged and (p.resumed or not state.known):
        return reject(p)
    state.known = True
    if is_untagged or status < 0 or (state.server_continues and not p.resumed):
        size = _literal(line)
        state.server_continues = size >= 0
        return len(line) + max(size, 0)
    key, state.server_continues = digest(p, 0, tag), False
    put_number(p, extend(p, F.TABLE, REPLY, key), F.status, status)
    if key == state.key:
        # A client that is refused does not send the literal that it announced.
        state.literal, state.client_continues, state.sasl.active = 0, False, False
        if state.verb == V.COMPRESS and status == S.OK:
            return done(p)
    return len(line)
