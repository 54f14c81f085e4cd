"""What it takes to declare a feature."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

Formula = Callable[[Any], np.ndarray]
WHOLE_UNITS = frozenset({"packets", "bytes", "count", "port"})


@dataclass(frozen=True)
class Feature:
    """One column of a flow table.

    set: the sources that can supply it. Any flow log has `basic`, `context` needs addresses and
        times, and `packet` needs a capture.
    unit: those in WHOLE_UNITS are integers, `flag` is true or false, and `name` is a code into
        `categories`.
    metered: computes it from the meter's records.
    derived: computes it from a batch's other columns, for any source.
    """

    name: str
    set: Literal["basic", "context", "packet"]
    unit: str
    meaning: str
    metered: Formula | None = None
    derived: Formula | None = None
    categories: tuple[str, ...] = ()


def ratio(top: np.ndarray, bottom: np.ndarray, otherwise: float = np.nan) -> np.ndarray:
    """`top / bottom`, and `otherwise` where the bottom is 0."""
    with np.errstate(divide="ignore", invalid="ignore"):
        quotient = top / bottom
    np.copyto(quotient, otherwise, where=bottom == 0)
    return quotient
