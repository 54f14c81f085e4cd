"""Domain names in DHCP's options, which are never compressed."""

import numpy as np

from flowjury.kernel import Record, kernel
from flowjury.packets.byteorder import u8
from flowjury.protocols.output import join, put_text

_DOT = ord(".")


@kernel
def put_labels(p: Record, row: int, field: int, data: np.ndarray) -> None:
    at = 0
    while at < len(data) and 0 < u8(data, at) < len(data) - at:
        if at:
            join(p, _DOT)
        put_text(p, row, field, data[at + 1 : at + 1 + u8(data, at)])
        at += 1 + u8(data, at)
