"""NTLM and Kerberos in HTTP's headers (RFC 4559). Other schemes' credentials are not decoded."""

import numpy as np

from flowjury.kernel import Record, kernel
from flowjury.protocols import gss
from flowjury.protocols.parsing import SPACE, decode_base64, find, trim, which, words

_SCHEMES = words(b"NTLM", b"Negotiate", b"Kerberos")


@kernel
def read_logon(p: Record, value: np.ndarray, request: int) -> bool:
    """Whether a header's value holds credentials. request: the number of the one that has them."""
    space = find(value, SPACE, 0)
    if which(value[:space], _SCHEMES) < 0:
        return False
    size = decode_base64(p, value[trim(value, space, len(value))[0] :])
    return gss.read_token(p, p.scratch[:size], request) == gss.CREDENTIALS
