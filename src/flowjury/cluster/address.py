"""Which schedulers may be contacted. Dask runs whatever it is sent, in both directions."""

import ipaddress
from urllib.parse import urlsplit

from flowjury.errors import InputError

DEFAULT_PORT = 8786


def checked(address: str) -> str:
    """The address in full, if it is on loopback or uses TLS. No name is looked up.

    >>> checked("localhost"), checked("[::1]:9000"), checked("tls://dask.example")
    ('tcp://localhost:8786', 'tcp://[::1]:9000', 'tls://dask.example:8786')
    """
    wrong = InputError(f"--cluster {address}", "give `local`, tcp://HOST:PORT or tls://HOST:PORT")
    try:
        parts = urlsplit(address if "://" in address else f"tcp://{address}")
        scheme, host, port = parts.scheme, parts.hostname, parts.port or DEFAULT_PORT
    except ValueError as error:
        raise wrong from error
    if scheme not in ("tcp", "tls") or not host or "@" in parts.netloc or parts.path.strip("/"):
        raise wrong
    if scheme != "tls" and not _is_loopback(host):
        cause = "Dask runs whatever it is sent, so any host but loopback needs a tls:// address"
        raise InputError(f"--cluster {address}", cause)
    return f"{scheme}://{f'[{host}]' if ':' in host else host}:{port}"


def is_safe(address: str) -> bool:
    """Whether a full address, such as a worker's, is on loopback or uses TLS."""
    parts = urlsplit(address)
    return parts.scheme == "tls" or _is_loopback(parts.hostname or "")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
