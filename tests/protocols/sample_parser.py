"""A made-up protocol that uses the helpers: after "~", a letter, a length and a value."""

import numpy as np

from flowjury.kernel import kernel
from flowjury.packets.byteorder import u8
from flowjury.protocols import output
from flowjury.protocols.declaration import (
    CLIENT,
    OVER_ARP,
    OVER_UDP,
    SERVER,
    Parser,
    Pattern,
    Protocol,
)
from flowjury.protocols.fields import Text, Texts
from flowjury.protocols.memo import digest, recall, remember
from flowjury.protocols.parsing import ask_python, lacks, reject

SAMPLE = Protocol(
    "sample", "", fields=(Texts("said", ""), Text("kind", "", names={ord("u"): "utf16"}))
)
PARSER = Parser(
    __name__,
    patterns=(
        Pattern(b"~[a-z]", CLIENT),
        Pattern(b"~[a-z]", CLIENT, over=OVER_UDP),
        Pattern(b"~G", SERVER, weak=True),
        Pattern(b".", over=OVER_ARP),
    ),
)
F = SAMPLE.ids()
TILDE, UTF16, ADDRESS, HEX, NUMBERS, KEEP, RECALL, PYTHON, RAISE, DASH = b"~uahnkrpx-"


def python_step(data):
    return data[::-1]


@kernel
def parse(p, state, data: np.ndarray) -> int:
    if p.datagram and u8(data, 0) != TILDE:
        output.put_mac(p, output.begin(p, F.TABLE, output.WHOLE, 0), F.said, p.sender_mac)
        return len(data)
    if u8(data, 0) != TILDE:
        return reject(p)
    if lacks(p, data, 3) or len(data) < 3 or lacks(p, data, 3 + u8(data, 2)):
        return 0
    kind, value = u8(data, 1), data[3 : 3 + u8(data, 2)]
    row = output.begin(p, F.TABLE, output.WHOLE, 0)
    output.put_number(p, row, F.kind, kind)
    if kind == UTF16:
        output.put_utf16(p, row, F.said, value)
    elif kind == ADDRESS:
        output.put_address(p, row, F.said, value)
    elif kind == HEX:
        output.put_hex(p, row, F.said, value)
    elif kind == NUMBERS:
        for at in range(len(value)):
            output.join(p, DASH)
            output.put_digits(p, row, F.said, u8(value, at), 10, 2)
    elif kind == KEEP:
        remember(p, p.flow_id, digest(p, 0, value[:1]), 7, value[1:])
    elif kind == RECALL:
        size = recall(p, p.flow_id, digest(p, 0, value), p.scratch[:])[1]
        if size >= 0:
            output.put_text(p, row, F.said, p.scratch[:size])
    elif kind == PYTHON:
        output.put_text(p, row, F.said, p.scratch[: ask_python(p, value)])
    elif kind == RAISE:
        return u8(data, 1000)
    return 3 + u8(data, 2)
