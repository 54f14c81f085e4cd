"""SMTP's commands and replies (RFC 5321), with AUTH (RFC 4954) and BDAT (RFC 3030)."""

import numpy as np

from flowjury.kernel import Record, kernel
from flowjury.packets.byteorder import u8
from flowjury.protocols.output import WHOLE, begin, extend, join, put_number, put_text
from flowjury.protocols.parsing import (
    LF,
    SPACE,
    TAB,
    find,
    lacks,
    number,
    reject,
    trim,
    which,
    words,
)
from flowjury.protocols.smtp import COMMANDS, SMTP
from flowjury.protocols.text.dialog import (
    DIALOG,
    FOREIGN,
    REPLY,
    REQUEST,
    UNASKED,
    answer,
    begin_answered,
    begin_command,
    count_command,
    read_code,
    read_command,
)
from flowjury.protocols.text.lines import (
    holds,
    line_size,
    next_line,
    note,
    put_noted,
    vocabulary,
    word,
)
from flowjury.protocols.text.sasl import authenticate

F = SMTP.ids()
STATE = np.dtype(
    [
        ("dialog", DIALOG),
        *((name, "i8") for name in ("message", "previous")),  # the keys of the last two messages
        *((name, "i8") for name in ("start", "chunk_end", "size")),
        ("last_chunk", "i8"),  # the key of the latest command that ends a message
        ("header", "i1"),  # the one that a folded line would continue
        *((name, "?") for name in ("is_open", "in_data", "in_body", "has_gap")),
    ],
    align=True,
)

_UNLOGGED = "RCPT DATA BDAT EHLO HELO LHLO RSET QUIT NOOP"
_VERBS, V = vocabulary(*COMMANDS, *_UNLOGGED.split())
_GREETINGS, _SETTLED, _CHALLENGE, _GO_AHEAD = (220, 421, 550, 554), (235, 535), 334, 354

_HEADERS = words(b"subject", b"user-agent", b"x-mailer", b"content-type", b"content-disposition")
_SUBJECT, _USER_AGENT, _MAILER, _TYPE, _DISPOSITION = range(5)
_NO_HEADER, _LONGEST_HEADER, _MAX_LINE = -1, 20, 1000
_ATTACHED, _LAST = words(b"attachment", b"name=", b"name*"), words(b"last")
_UNKNOWN = -1
_COLON, _DOT = b":."


@kernel
def parse(p: Record, state: Record, data: np.ndarray) -> int:
    if p.from_client and state.in_data:
        return _data(p, state, data)
    if p.from_client and p.offset < state.chunk_end:
        return _chunk(p, state, data)
    line = data[: next_line(p, data)]
    if not len(line):
        return 0
    return _command(p, state, line) if p.from_client else _reply(p, state, line)


@kernel
def _begin(p: Record, key: int, verb: int) -> int:
    row = begin_command(p, F.TABLE, REQUEST, key, verb)
    put_noted(p, row, F.helo)
    if verb != V.AUTH:
        put_noted(p, row, F.user)
    return row


@kernel
def _begin_message(p: Record, state: Record) -> None:
    _begin(p, state.dialog.sent, V.MAIL)
    state.previous, state.message, state.size = state.message, state.dialog.sent, 0
    state.is_open, state.in_body, state.has_gap, state.header = True, False, False, _NO_HEADER


@kernel
def _command(p: Record, state: Record, line: np.ndarray) -> int:
    dialog = state.dialog
    verb, rest = read_command(p, dialog, line, _VERBS)
    if verb == FOREIGN:
        return reject(p)
    start, end = word(line, rest)
    if verb == V.MAIL or (verb in (V.RCPT, V.DATA, V.BDAT) and not state.is_open):
        _begin_message(p, state)
    if verb in (V.MAIL, V.RCPT):
        start, end = trim(line, find(line, _COLON, rest) + 1, len(line))
        if start < end:
            field = F.mailfrom if verb == V.MAIL else F.rcptto
            put_text(p, extend(p, F.TABLE, 0, state.message), field, line[start:end])
    elif verb == V.DATA:
        state.in_data, state.start = True, p.offset + len(line)
    elif verb == V.BDAT:
        size = max(number(line[start:end], 10), 0)
        state.chunk_end, state.size = p.offset + len(line) + size, state.size + size
        if holds(line[end:], _LAST):
            state.last_chunk = dialog.sent
            if not size:
                _end_message(p, state)
    elif verb in (V.EHLO, V.HELO, V.LHLO):
        note(p, F.helo, line[start:end])
    elif verb == V.RSET:
        state.is_open = False
    elif verb == V.AUTH:
        row = _begin(p, dialog.sent, verb)
        authenticate(p, dialog.sasl, row, F.TABLE, dialog.sent, line[rest:])
    elif verb in (V.STARTTLS, V.VRFY, V.EXPN):
        _begin(p, dialog.sent, verb)
    return len(line)


@kernel
def _reply(p: Record, state: Record, line: np.ndarray) -> int:
    dialog = state.dialog
    code, is_first = read_code(p, dialog, line), not dialog.greeted
    if code == _GO_AHEAD and dialog.answered == dialog.sent:
        # DATA was not seen, and the message's lines must not be read as commands.
        count_command(dialog, V.DATA)
        if not state.is_open:
            _begin_message(p, state)
        state.in_data, state.start = True, _UNKNOWN
    if code <= 0 or code in (_CHALLENGE, _GO_AHEAD):
        return reject(p) if code < 0 else len(line)
    verb = answer(p, dialog, code in _GREETINGS)
    key, part, said = dialog.answered, REPLY, line[: trim(line, 0, len(line))[1]]
    if verb == UNASKED:
        if is_first and code >= 400 and not p.resumed:
            put_text(p, begin(p, F.TABLE, WHOLE, 0), F.replies, said)
        elif code in _SETTLED:
            put_text(p, begin_answered(p, F.TABLE, V.AUTH), F.replies, line[:3])
        return len(line)
    if verb in (V.MAIL, V.RCPT, V.DATA, V.BDAT, V.RSET, V.QUIT):
        if verb == V.DATA and key == dialog.sent and state.in_data:
            state.in_data = state.is_open = False  # it was refused, or its end was missed
        if verb in (V.MAIL, V.RCPT) or (verb == V.BDAT and key != state.last_chunk):
            part = 0
        key = state.message if key >= state.message else state.previous
        if key > dialog.answered:
            return len(line)
    row = extend(p, F.TABLE, part, key)
    if verb not in (V.RSET, V.QUIT):
        put_text(p, row, F.replies, line[:3] if verb == V.AUTH else said)
    return len(line)


@kernel
def _data(p: Record, state: Record, data: np.ndarray) -> int:
    line = data[: line_size(p, data)]
    if not len(line):
        return 0
    if u8(line, 0) == _DOT and trim(line, 0, len(line))[1] == 1 and 1 < len(line) <= 3:
        state.size = _UNKNOWN if state.start == _UNKNOWN else p.offset - state.start
        state.in_data = False
        state.has_gap |= p.resumed
        _end_message(p, state)
    else:
        _content(p, state, line)
    return len(line)


@kernel
def _chunk(p: Record, state: Record, data: np.ndarray) -> int:
    left = state.chunk_end - p.offset
    most = min(left, _MAX_LINE)
    line = data[: min(find(data[:most], LF, 0) + 1, most)]
    if u8(line, len(line) - 1) != LF and lacks(p, data, most):
        return 0
    _content(p, state, line)
    if len(line) == left and state.last_chunk == state.dialog.sent:
        _end_message(p, state)
    return len(line)


@kernel
def _end_message(p: Record, state: Record) -> None:
    row, state.is_open = extend(p, F.TABLE, 0, state.message), False
    if state.size != _UNKNOWN:
        put_number(p, row, F.size, state.size)
    if not state.has_gap:
        put_number(p, row, F.has_attachment, False)  # unless one was found, which comes first


@kernel
def _content(p: Record, state: Record, line: np.ndarray) -> None:
    """A line of a message. After a gap, none is taken for one of the message's own headers."""
    start, end = trim(line, 0, len(line))
    state.has_gap |= p.resumed
    is_folded = u8(line, 0) in (SPACE, TAB) and start < end and not p.resumed
    if not is_folded:
        colon = find(line[:_LONGEST_HEADER] if state.in_body else line, _COLON, 0)
        state.in_body |= p.resumed or colon == len(line)
        state.header = which(line[:colon], _HEADERS)
        start, end = trim(line, colon + 1, end)
    if state.header >= _TYPE:
        if holds(line[start:end], _ATTACHED):
            put_number(p, extend(p, F.TABLE, 0, state.message), F.has_attachment, True)
    elif state.header != _NO_HEADER and not state.in_body and start < end:
        row = extend(p, F.TABLE, 0, state.message)
        if is_folded:
            join(p, SPACE)
        put_text(p, row, F.subject if state.header == _SUBJECT else F.user_agent, line[start:end])
