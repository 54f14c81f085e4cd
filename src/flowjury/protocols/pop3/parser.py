"""POP3's commands and replies (RFC 1939), with AUTH (RFC 5034)."""

import numpy as np

from flowjury.kernel import Record, kernel
from flowjury.protocols.output import extend, put_number
from flowjury.protocols.parsing import done, reject, which, words
from flowjury.protocols.pop3 import COMMANDS, POP3
from flowjury.protocols.text.dialog import (
    DIALOG,
    FOREIGN,
    REPLY,
    REQUEST,
    answer,
    begin_answered,
    begin_command,
    read_command,
)
from flowjury.protocols.text.lines import next_line, note, put_noted, vocabulary, word, word_count
from flowjury.protocols.text.sasl import authenticate

F = POP3.ids()
STATE = DIALOG

_VERBS, V = vocabulary(*COMMANDS, "CAPA", "QUIT")
_STATUSES, _OK = words(b"+OK", b"-ERR"), 0


@kernel
def parse(p: Record, state: Record, data: np.ndarray) -> int:
    line = data[: next_line(p, data)]
    if not len(line):
        return 0
    return _command(p, state, line) if p.from_client else _reply(p, state, line)


@kernel
def _command(p: Record, state: Record, line: np.ndarray) -> int:
    verb, rest = read_command(p, state, line, _VERBS)
    if verb == FOREIGN:
        return reject(p)
    start, end = word(line, rest)
    if verb == V.USER or (verb == V.APOP and word_count(line) > 2):
        note(p, F.user, line[start:end])
    if verb in (V.STLS, V.PASS, V.APOP):
        put_noted(p, begin_command(p, F.TABLE, REQUEST, state.sent, verb), F.user)
    elif verb == V.AUTH and start < end:  # alone, it asks for the list of mechanisms
        row = begin_command(p, F.TABLE, REQUEST, state.sent, verb)
        authenticate(p, state.sasl, row, F.TABLE, state.sent, line[rest:])
    return len(line)


@kernel
def _reply(p: Record, state: Record, line: np.ndarray) -> int:
    status = which(line[: word(line, 0)[1]], _STATUSES)
    if status < 0:
        return len(line) if state.known and not p.resumed else reject(p)
    state.known = True
    verb = answer(p, state, True)
    if verb == V.USER and status != _OK:
        put_number(p, begin_answered(p, F.TABLE, verb), F.auth_success, False)
    elif verb == V.STLS:
        extend(p, F.TABLE, REPLY, state.answered)
    elif verb in (V.PASS, V.APOP) or (verb == V.AUTH and state.sasl.key == state.answered):
        put_number(p, extend(p, F.TABLE, REPLY, state.answered), F.auth_success, status == _OK)
        if status == _OK:
            return done(p)
    return len(line)
