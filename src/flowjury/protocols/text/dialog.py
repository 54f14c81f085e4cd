"""Commands that are answered in order, as in FTP, SMTP and POP3. The nth has the key n."""

import numpy as np

from flowjury.kernel import Record, kernel
from flowjury.packets.byteorder import u8
from flowjury.protocols.output import WHOLE, begin, put_number
from flowjury.protocols.parsing import SPACE, number, which
from flowjury.protocols.text import COMMAND, USER
from flowjury.protocols.text.lines import put_noted, word
from flowjury.protocols.text.sasl import SASL, respond

REQUEST, REPLY = 1, 2
OTHER, FOREIGN, UNASKED = -1, -2, -3  # in place of a command's number

_PIPELINE = 128
DIALOG = np.dtype(
    [
        ("sent", "i8"),
        ("answered", "i8"),
        ("sasl", SASL),
        ("verbs", "i1", (_PIPELINE,)),  # of the latest commands
        ("code", "i2"),  # of the latest reply, for a parser that needs it
        ("known", "?"),  # a line has shown the protocol
        ("greeted", "?"),
    ],
    align=True,
)


@kernel
def read_command(p: Record, dialog: Record, line: np.ndarray, verbs: np.ndarray) -> tuple[int, int]:
    """Count a client's line. Returns its number in `verbs`, and where its arguments start.

    A `FOREIGN` line is to be rejected.
    """
    start, end = word(line, 0)
    verb = which(line[start:end], verbs)
    if verb < 0 and (p.resumed or not dialog.known):
        return FOREIGN, end
    if verb < 0 and dialog.sasl.active:
        respond(p, dialog.sasl, line[start:end])
    elif start < end:
        if p.resumed:
            dialog.answered = dialog.sent
        count_command(dialog, verb)
    return verb, end


@kernel(inline=True)
def count_command(dialog: Record, verb: int) -> None:
    dialog.sent += 1
    dialog.verbs[dialog.sent % _PIPELINE] = verb
    dialog.known, dialog.sasl.active = True, False


@kernel
def begin_command(p: Record, table: int, part: int, key: int, verb: int) -> int:
    row = begin(p, table, part, key)
    put_number(p, row, COMMAND, verb)
    return row


@kernel
def begin_answered(p: Record, table: int, verb: int) -> int:
    """A whole row for a command that only its reply shows, or shows to matter."""
    row = begin_command(p, table, WHOLE, 0, verb)
    put_noted(p, row, USER)
    return row


@kernel
def read_code(p: Record, dialog: Record, line: np.ndarray) -> int:
    """The code in a reply's last line, 0 for its other lines, or `FOREIGN`."""
    code = number(line[:4], 10)
    if not 100 <= code <= 699:
        return 0 if dialog.known and not p.resumed else FOREIGN
    dialog.known = True
    return code if len(line) == 3 or u8(line, 3) <= SPACE else 0


@kernel
def answer(p: Record, dialog: Record, may_greet: bool) -> int:
    """Count a final reply. Returns the number of its command, whose key is `dialog.answered`."""
    greets = may_greet and not dialog.greeted and not p.resumed
    dialog.greeted = True
    if p.resumed:  # replies may be missing, and few clients pipeline
        dialog.answered = max(dialog.answered, dialog.sent - 1)
    if greets or dialog.answered == dialog.sent:
        return UNASKED
    dialog.answered += 1
    if dialog.answered == dialog.sasl.key:
        dialog.sasl.active = False
    is_kept = dialog.sent - dialog.answered < _PIPELINE
    return dialog.verbs[dialog.answered % _PIPELINE] if is_kept else OTHER
