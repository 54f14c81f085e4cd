"""NTLM and Kerberos in HTTP's headers (RFC 4559). Other schemes' credentials are not decoded."""

import string

import numpy as np

from flowjury.kernel import Record, kernel
from flowjury.packets.byteorder import u8
from flowjury.protocols import gss
from flowjury.protocols.parsing import SPACE, find, trim, which, words

_SCHEMES = words(b"NTLM", b"Negotiate", b"Kerberos")
_ALPHABET = (string.ascii_uppercase + string.ascii_lowercase + string.digits + "+/").encode()
_BASE64 = np.array([_ALPHABET.find(byte) for byte in range(256)])


@kernel
def read_logon(p: Record, value: np.ndarray, request: int) -> bool:
    """Whether a header's value holds credentials. request: the number of the one that has them."""
    space = find(value, SPACE, 0)
    if which(value[:space], _SCHEMES) < 0:
        return False
    bits = count = size = 0
    for at in range(trim(value, space, len(value))[0], len(value)):
        digit = _BASE64[u8(value, at)]
        if digit < 0:
            break
        bits, count = (bits << 6 | digit) & 0xFFFF, count + 6
        if count >= 8:
            count -= 8
            p.scratch[size] = bits >> count & 0xFF
            size += 1
    return gss.read_token(p, p.scratch[:size], request) == gss.CREDENTIALS
