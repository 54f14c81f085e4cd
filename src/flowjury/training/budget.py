"""How many false alarms the user will put up with."""

import math

from flowjury.errors import InputError


def read_share(text: str, source: str, most: float = 0.5) -> float:
    """A share of rows, written as a percentage or a fraction.

    >>> read_share("0.5%", "--false-alarms"), read_share("0.02", "--false-alarms")
    (0.005, 0.02)
    """
    share = _number(text.strip().removesuffix("%")) / (100 if "%" in text else 1)
    if not 0 <= share <= most:
        raise InputError(source, f"{text!r} is not a share from 0% to {most:.0%}, such as 1%")
    return share


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
