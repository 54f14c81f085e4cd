"""Lines and words."""

import types
from typing import Any

import numpy as np

from flowjury.kernel import Record, kernel
from flowjury.packets.byteorder import u8
from flowjury.protocols.cursor import LINE
from flowjury.protocols.memo import recall, remember
from flowjury.protocols.output import put_text
from flowjury.protocols.parsing import (
    LF,
    SPACE,
    constant,
    find,
    hand_back,
    lacks,
    starts,
    wait,
    which,
    words,
)

MAX_NAME = 255
_TLS_HANDSHAKE = constant(b"\x16\x03")


def vocabulary(*names: str) -> tuple[np.ndarray, Any]:
    """A table for `which`, and each word's number as a constant for kernels."""
    numbers = types.ModuleType("vocabulary")
    vars(numbers).update({name: number for number, name in enumerate(names)})
    return words(*(name.encode() for name in names)), numbers


@kernel
def line_size(p: Record, data: np.ndarray) -> int:
    """The bytes of the first line with its end, or 0 for the parser to return."""
    end = find(data, LF, 0)
    return min(end + 1, len(data)) if end < len(data) or p.cut else wait(p, LINE)


@kernel
def next_line(p: Record, data: np.ndarray) -> int:
    """As `line_size`, but a stream that has turned to TLS is handed back.

    That is told by the handshake and not by the reply to STARTTLS, so one direction is enough.
    """
    if starts(_TLS_HANDSHAKE, data[:2]) and not p.resumed:
        return 0 if lacks(p, data, 2) else hand_back(p, 0)
    return line_size(p, data)


@kernel
def word(data: np.ndarray, start: int) -> tuple[int, int]:
    """The bounds of the next word, which are equal if there is none."""
    while start < len(data) and u8(data, start) <= SPACE:
        start += 1
    end = start
    while end < len(data) and u8(data, end) > SPACE:
        end += 1
    return start, end


@kernel
def word_count(data: np.ndarray) -> int:
    count, (start, end) = 0, word(data, 0)
    while start < end:
        count, (start, end) = count + 1, word(data, end)
    return count


@kernel
def holds(data: np.ndarray, table: np.ndarray) -> bool:
    """Whether any of a table's words is in `data`, in any case."""
    for number in range(len(table)):
        for at in range(len(data)):
            if which(data[at : at + table[number, 0]], table) >= 0:
                return True
    return False


@kernel
def note(p: Record, field: int, name: np.ndarray) -> None:
    """Keep a field's value for the connection's later events."""
    remember(p, p.flow_id, field, 0, name[:MAX_NAME])


@kernel
def put_noted(p: Record, row: int, field: int) -> None:
    size = recall(p, p.flow_id, field, p.scratch[:])[1]
    if size > 0:
        put_text(p, row, field, p.scratch[:size])
