"""As few of a piece's times as will take a clock where all of them would."""

from typing import NamedTuple

import numpy as np

from flowjury.flows.clock import EPOCH_GAP, MAX_DISORDER, Clock
from flowjury.packets.layout import NO_TIME

_STAMP = np.dtype([("time", "i8"), ("clock", "f8")])


class Times(NamedTuple):
    times: np.ndarray
    asked: np.ndarray  # where among them the packets are whose clock is wanted

    def run(self, clock: Clock) -> np.ndarray:
        """Take the clock through the piece, and return its reading at each time."""
        stamps = np.empty(len(self.times), _STAMP)
        stamps["time"] = self.times
        clock.stamp(stamps)
        return stamps["clock"]


def times_of(times: np.ndarray, asked: np.ndarray) -> Times:
    """If only the first packet can make a clock jump, the clock just follows the latest time.

    >>> times_of(np.array([5, 8, 6, 7, 9]), np.array([2]))
    Times(times=array([5, 8, 9]), asked=array([1]))
    """
    latest = np.maximum.accumulate(times)
    calm = (
        len(times)
        and NO_TIME < times[0] == times.min()
        and (latest - times).max() * 1e-9 < MAX_DISORDER
        and (latest[-1] - times[0]) * 1e-9 < EPOCH_GAP
    )
    if not calm:
        return Times(times, asked)
    return Times(latest[np.r_[0, asked, -1]], np.arange(len(asked)) + 1)
