"""FTP's commands and replies (RFC 959)."""

import numpy as np

from flowjury.kernel import Record, kernel
from flowjury.protocols.ftp import COMMANDS, FTP, WITH_ARG
from flowjury.protocols.output import extend, put_text
from flowjury.protocols.parsing import reject, trim, words
from flowjury.protocols.text.dialog import (
    DIALOG,
    FOREIGN,
    REPLY,
    REQUEST,
    UNASKED,
    answer,
    begin_answered,
    begin_command,
    read_code,
    read_command,
)
from flowjury.protocols.text.lines import (
    holds,
    next_line,
    note,
    put_noted,
    vocabulary,
    word,
    word_count,
)
from flowjury.protocols.text.sasl import put_mechanism

F = FTP.ids()
STATE = DIALOG

_UNLOGGED = "OPTS FEAT SYST TYPE PWD SIZE MDTM REST NOOP QUIT CDUP ABOR PBSZ PROT"
_VERBS, V = vocabulary(*COMMANDS, *_UNLOGGED.split())
_WITH_ARG = len(WITH_ARG)
_GREETINGS, _TRANSFERS = (220, 421), (125, 150, 227, 229)
_SETTLED, _NEEDS_PASSWORD = (230, 530), 331
_FTP, _SMTP = words(b"ftp"), words(b"smtp")
_IRC_WORDS = 5  # in its USER command


@kernel
def parse(p: Record, state: Record, data: np.ndarray) -> int:
    line = data[: next_line(p, data)]
    if not len(line):
        return 0
    return _command(p, state, line) if p.from_client else _reply(p, state, line)


@kernel
def _command(p: Record, state: Record, line: np.ndarray) -> int:
    is_first = not state.known
    verb, rest = read_command(p, state, line, _VERBS)
    if verb == FOREIGN or (is_first and verb == V.USER and word_count(line) >= _IRC_WORDS):
        return reject(p)
    start, end = word(line, rest)
    if verb == V.USER:
        note(p, F.user, line[start:end])
    elif 0 <= verb < V.USER:
        row = begin_command(p, F.TABLE, REQUEST, state.sent, verb)
        put_noted(p, row, F.user)
        if verb == V.AUTH:
            put_mechanism(p, row, line[start:end])
        elif verb < _WITH_ARG and start < end:
            put_text(p, row, F.arg, line[start : trim(line, start, len(line))[1]])
    return len(line)


@kernel
def _reply(p: Record, state: Record, line: np.ndarray) -> int:
    if not state.known and holds(line, _SMTP) and not holds(line, _FTP):
        return reject(p)
    code = read_code(p, state, line)
    if code <= 0:
        return reject(p) if code else len(line)
    # The text of other replies may repeat what the client typed.
    said = line if code in _TRANSFERS else line[:3]
    if code < 200:
        put_text(p, extend(p, F.TABLE, 0, state.answered + 1), F.replies, said)
        return len(line)
    verb = answer(p, state, code in _GREETINGS)
    if verb == V.USER and code // 100 != 3:
        put_text(p, begin_answered(p, F.TABLE, V.USER), F.replies, said)
    elif 0 <= verb < V.USER:
        put_text(p, extend(p, F.TABLE, REPLY, state.answered), F.replies, said)
    elif verb == UNASKED and state.code == _NEEDS_PASSWORD and code in _SETTLED:
        put_text(p, begin_answered(p, F.TABLE, V.PASS), F.replies, said)
    state.code = code
    return len(line)
