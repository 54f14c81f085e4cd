"""Reads the options that pick incidents out of a store."""

import datetime
import ipaddress
import re

from flowjury.errors import InputError

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


def read_time(text: str | None, option: str, now: float) -> float | None:
    """Seconds since 1970. A time with no zone is UTC, as all that flowjury prints.

    >>> read_time("2h", "--since", 10_000), read_time("1970-01-02", "--since", 0)
    (2800.0, 86400.0)
    """
    if text is None:
        return None
    if age := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw])(?: ago)?", text.strip()):
        return now - float(age[1]) * _UNITS[age[2]]
    try:
        time = datetime.datetime.fromisoformat(text.strip())
    except ValueError as error:
        cause = "is neither a time such as 2026-03-01T14:00 nor an age such as 6h or 2d"
        raise InputError(option, f"{text!r} {cause}") from error
    return (time if time.tzinfo else time.replace(tzinfo=datetime.UTC)).timestamp()


def read_host(text: str | None) -> str | None:
    """The address as the store spells it."""
    try:
        return None if text is None else str(ipaddress.ip_address(text.strip()))
    except ValueError as error:
        raise InputError("--host", f"{text!r} is not an IP address") from error
