"""The traffic's own clock: seconds that follow the packets' times and never run backwards."""

import numpy as np

from flowjury.kernel import kernel
from flowjury.packets.layout import NO_TIME
from flowjury.packets.strays import MAX_DISORDER, MAX_SILENCE, SECOND

EPOCH_GAP = MAX_SILENCE / SECOND  # what a jump adds to the clock: enough for all timers and windows

_CLOCK = np.dtype(
    [
        ("now", "f8"),
        ("epoch_clock", "f8"),  # the clock at `epoch_time`
        ("epoch_time", "i8"),
        ("latest", "i8"),
        ("waited", "f8"),  # the tick that a quiet link has reached
        ("jumps", "i8"),
        ("untimed", "i8"),
    ]
)


class Clock:
    def __init__(self) -> None:
        self._state = np.zeros(1, _CLOCK)
        self._state["latest"] = NO_TIME

    @property
    def jumps(self) -> int:
        """How often time went back by over a minute, or forward by over a week."""
        return int(self._state["jumps"][0])

    @property
    def untimed(self) -> int:
        """Packets with no usable time, which were given that of the packet before."""
        return int(self._state["untimed"][0])

    def stamp(self, packets: np.ndarray) -> None:
        _stamp(self._state, packets)

    def wait_until(self, time: int) -> int:
        """The tick at a time before which no more packets will come. One that does is put there."""
        state = self._state[0]
        if state["latest"] != NO_TIME:
            clock = state["epoch_clock"] + (time - state["epoch_time"]) * 1e-9
            state["waited"] = max(state["waited"], int(min(clock, state["now"] + EPOCH_GAP)))
        return int(state["waited"])


@kernel
def _stamp(states: np.ndarray, packets: np.ndarray) -> None:
    state = states[0]
    for number in range(len(packets)):
        packet = packets[number]
        if packet.time == NO_TIME:
            packet.time = max(state.latest, 0)
            state.untimed += 1
        first = state.latest == NO_TIME
        if first or not -MAX_DISORDER <= packet.time - state.latest <= MAX_SILENCE:
            state.jumps += not first
            state.epoch_clock = int(state.now) + (0 if first else EPOCH_GAP)
            state.epoch_time = packet.time - packet.time % 1_000_000_000
            state.latest = packet.time
        state.latest = max(state.latest, packet.time)
        clock = state.epoch_clock + (state.latest - state.epoch_time) * 1e-9
        packet.clock = state.now = max(clock, state.waited)
