"""How many false alarms the user will put up with."""

import math
from dataclasses import dataclass

from flowjury.errors import InputError

_OPTION = "--false-alarms"
_DAYS = {"hour": 1 / 24, "day": 1.0, "week": 7.0}


@dataclass(frozen=True)
class Budget:
    """A share of the normal rows and, for traffic with times, perhaps a number of alarms a day."""

    share: float = 0.01
    per_day: float | None = None

    def __str__(self) -> str:
        return f"{self.share * 100:g}%" if self.per_day is None else f"{self.per_day:.3g}/day"


def read_budget(text: str) -> Budget:
    """What `--false-alarms` was given.

    >>> read_budget("0.1%"), read_budget("14/week")
    (Budget(share=0.001, per_day=None), Budget(share=0.01, per_day=2.0))
    """
    count, slash, period = text.lower().partition("/")
    if not slash:
        return Budget(read_share(text, _OPTION))
    per_day = _number(count) / _DAYS.get(period.strip(), math.nan)
    if not 0 < per_day < math.inf:
        raise InputError(_OPTION, f"{text!r} is not a number an hour, day or week, such as 1/day")
    return Budget(per_day=per_day)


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
