"""How fast a profile follows its network. It loads no library, as `--help` shows the defaults."""

from dataclasses import dataclass

FORGET_DAYS, ADOPT_HOURS = 7, 24


@dataclass(frozen=True)
class Forgetting:
    """half_life: seconds in which an unused prototype's weight halves.
    probation: seconds that a new cluster must last, across many hosts, to be adopted.
    """

    half_life: float = FORGET_DAYS * 86400.0
    probation: float = ADOPT_HOURS * 3600.0
