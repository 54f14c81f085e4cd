"""SSH's identification strings (RFC 4253, section 4.2), which other lines may come before."""

import numpy as np

from flowjury.kernel import Record, kernel
from flowjury.protocols.output import begin, put_text
from flowjury.protocols.parsing import FOREVER, constant, done, reject, starts, trim
from flowjury.protocols.ssh import SSH
from flowjury.protocols.text.lines import MAX_NAME, line_size

F = SSH.ids()
STATE = np.dtype([("parts", "i8")])

_CLIENT, _SERVER = 1, 2
_PREFIX = constant(b"SSH-")
_MAX_PREAMBLE = 8192


@kernel
def parse(p: Record, state: Record, data: np.ndarray) -> int:
    if p.resumed and not starts(_PREFIX, data[: len(_PREFIX)]):
        return reject(p)
    line = data[: line_size(p, data)]
    if not starts(line, _PREFIX):
        return FOREVER if len(line) and p.offset > _MAX_PREAMBLE else len(line)
    part = _CLIENT if p.from_client else _SERVER
    banner = line[: trim(line, 0, min(len(line), MAX_NAME))[1]]
    put_text(p, begin(p, F.TABLE, part, 0), F.client if p.from_client else F.server, banner)
    state.parts |= part
    return done(p) if state.parts == _CLIENT | _SERVER else FOREVER
