"""An IRC client's commands (RFC 2812). Keys, passwords and texts all follow the first parameter."""

import numpy as np

from flowjury.kernel import Record, kernel
from flowjury.packets.byteorder import u8
from flowjury.protocols.irc import COMMANDS, IRC
from flowjury.protocols.output import WHOLE, begin, put_number, put_text
from flowjury.protocols.parsing import FOREVER, find, hand_back, reject, which
from flowjury.protocols.text.lines import (
    MAX_NAME,
    next_line,
    note,
    put_noted,
    vocabulary,
    word,
    word_count,
)

F = IRC.ids()
STATE = np.dtype([("known", "?")])

_VERBS, V = vocabulary(*COMMANDS, "PASS", "CAP", "PING", "PONG", "ERROR")
_COLON, _AT, _COMMA = b":@,"
_MAX_CHANNELS = 32


@kernel
def parse(p: Record, state: Record, data: np.ndarray) -> int:
    if state.known and not p.from_client:
        return FOREVER
    line = data[: next_line(p, data)]
    if not len(line):
        return 0
    start, end = word(line, 0)
    while start < end and u8(line, start) in (_COLON, _AT):  # tags, and the sender
        start, end = word(line, end)
    verb, count = which(line[start:end], _VERBS), word_count(line[end:])
    if not p.from_client:
        state.known = verb == V.NOTICE
        return len(line) if verb >= 0 or u8(line, 0) == _COLON else reject(p)
    if not state.known and not _is_telling(verb, count):
        # FTP and POP3 have PASS too, so the stream is given up if what follows it is not IRC.
        return len(line) if verb == V.PASS else reject(p) if p.resumed else hand_back(p, 0)
    if verb < 0 and p.resumed:
        return reject(p)
    state.known = True
    if 0 <= verb <= V.QUIT:
        start, end = word(line, end)
        is_text = start < end and u8(line, start) == _COLON
        if verb >= V.OPER or (verb >= V.TOPIC and (is_text or count < 2)):
            end = start
        _put(p, verb, line[start + 1 if is_text else start : end])
    return len(line)


@kernel(inline=True)
def _is_telling(verb: int, parameters: int) -> bool:
    if verb == V.USER:
        return parameters >= 4
    if verb == V.NICK:
        return 1 <= parameters <= 2
    return verb >= 0 and verb != V.PASS


@kernel
def _put(p: Record, verb: int, value: np.ndarray) -> None:
    """An event for each channel or nickname in a list."""
    if verb in (V.NICK, V.USER):
        note(p, F.nick if verb == V.NICK else F.user, value)
    start = 0
    for _ in range(_MAX_CHANNELS):
        end = find(value, _COMMA, start) if verb >= V.JOIN else len(value)
        row = begin(p, F.TABLE, WHOLE, 0)
        put_number(p, row, F.command, verb)
        if start < end:
            put_text(p, row, F.value, value[start:end][:MAX_NAME])
        put_noted(p, row, F.nick)
        put_noted(p, row, F.user)
        start = end + 1
        if start >= len(value):
            return
