"""Gives frames with a stray time the time of those around them.

A frame that is over a minute from the latest time may be a stray, the end of a silence or a step
of the clock. Only what follows can tell: after strays, the old time goes on. So such a frame, and
all after it, are held until that is known. Times that are in order are never changed.
"""

import collections
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from flowjury.errors import InputError
from flowjury.kernel import Record, kernel
from flowjury.packets.chunks import Chunk, joined
from flowjury.packets.layout import NO_TIME

SECOND = 1_000_000_000
MAX_DISORDER = 60 * SECOND  # by which a packet may be late and keep its time
MAX_SILENCE = 7 * 86400 * SECOND  # a longer one outlasts every timer and window
LOOKAHEAD_BYTES = 64 << 20  # a longer run of strays is taken for a step

_LEAST_FRAME_BYTES = 512  # what a small frame counts for, which caps the number held
_LOOKAHEAD_SECONDS = 1024  # with packets in them
_ESTABLISHED_SECONDS = 8
_MOST_A_SECOND = 8  # packets that vote for a clock, so that a burst cannot outvote steady traffic
_UNDECIDED, _IN_TIME = -2, -1

_STATE = np.dtype(
    [
        ("latest", "i8"),
        ("previous", "i8"),
        ("confirmed", "i8"),  # the latest time that two frames in a row have reached
        ("seconds", "i8"),  # that have had packets since the last step
        ("offset", "i8"),  # of the latest stray's clock
        ("outvoted", "i8"),  # `latest` when strays last lost a vote
        ("strays", "i8"),
    ]
)


class StrayTimes:
    """Frames come out in the order in which they went in, whatever the size of the chunks.

    count: is told of each number of times that were mended.
    start: about when the frames begin, if that is known.
    """

    def __init__(self, count: Callable[[int], None], start: int = NO_TIME) -> None:
        self._count = count
        self.lookahead = LOOKAHEAD_BYTES
        self._state = np.zeros(1, _STATE)
        self._state["latest"] = self._state["confirmed"] = start
        self._held: collections.deque[Chunk] = collections.deque()
        self._times = self._sizes = np.zeros(0, np.int64)  # of the frames held

    @property
    def first_held(self) -> int | None:
        """The time of the frame that waits for later ones."""
        return int(self._times[0]) if len(self._times) else None

    def mend(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        try:
            for chunk in chunks:
                yield from self.push(*chunk)
        except InputError:
            yield from self.drain()
            raise
        yield from self.drain()

    def push(self, chunk: np.ndarray, frames: np.ndarray) -> list[Chunk]:
        """The frames whose times are settled. The others are copied."""
        passed = 0 if self._held else _pass_in_time(self._state, frames)
        settled = [(chunk, frames[:passed])] if passed else []
        if not len(rest := frames[passed:]):
            return settled
        self._held.append(joined([(chunk, rest)]))
        sizes = (rest["end"] - rest["start"]).clip(_LEAST_FRAME_BYTES)
        self._times = np.concatenate([self._times, rest["time"]])
        self._sizes = np.concatenate([self._sizes, sizes])
        return settled + self._release(final=False)

    def drain(self) -> list[Chunk]:
        """All that is held, judged as if no more will come."""
        return self._release(final=True) if self._held else []

    def _release(self, final: bool) -> list[Chunk]:
        count = _settle(self._state, self._times, self._sizes, self.lookahead, final)
        times = self._times[:count]
        self._times, self._sizes = self._times[count:], self._sizes[count:]
        self._count(int(self._state["strays"][0]))
        self._state["strays"] = 0
        settled = []
        while len(times):
            chunk, frames = self._held.popleft()
            if len(frames) > len(times):
                self._held.appendleft((chunk, frames[len(times) :]))
                frames = frames[: len(times)]
            frames["time"], times = times[: len(frames)], times[len(frames) :]
            settled.append((chunk, frames))
        return settled


@kernel(inline=True)
def _accept(state: Record, time: int) -> bool:
    """Move on to a time, if it is near the latest."""
    if time == NO_TIME:
        return True
    if state.latest == NO_TIME:
        _move_to(state, time)
    if time < state.latest - MAX_DISORDER:
        return False
    # Strays that are each under a minute ahead of the one before must not drag the clock along.
    if time > state.confirmed + MAX_DISORDER and time > state.latest + SECOND:
        return False
    if state.seconds < _ESTABLISHED_SECONDS:
        state.seconds += time // SECOND > state.latest // SECOND
    state.confirmed = max(state.confirmed, min(time, state.previous))
    state.latest, state.previous = max(state.latest, time), time
    return True


@kernel(inline=True)
def _move_to(state: Record, time: int) -> None:
    state.seconds = state.seconds + 1 if 0 < time - state.latest <= MAX_SILENCE else 1
    state.latest = state.previous = state.confirmed = time


@kernel
def _pass_in_time(states: np.ndarray, frames: np.ndarray) -> int:
    for number in range(len(frames)):
        if not _accept(states[0], frames[number].time):
            return number
    return len(frames)


@kernel
def _settle(
    states: np.ndarray, times: np.ndarray, sizes: np.ndarray, lookahead: int, final: bool
) -> int:
    """Mend times in place, and return how many are settled."""
    state, number = states[0], 0
    while number < len(times):
        time = times[number]
        if _accept(state, time):
            number += 1
            continue
        run = _strays_at(state, times[number:], sizes[number:], lookahead, final)
        if run == _UNDECIDED:
            break
        if run == _IN_TIME:
            _move_to(state, time)
            continue
        # Shifted, not piled on one instant: another interface's traffic keeps its pace.
        earliest, resumed = state.latest, max(times[number + run], state.latest)
        for stray in range(number, number + run):
            if times[stray] != NO_TIME:
                mended = times[stray] - state.offset
                if abs(mended - earliest) > MAX_DISORDER:
                    mended = earliest
                earliest = min(max(mended, earliest), resumed)
                state.offset, times[stray] = times[stray] - earliest, earliest
                state.strays += 1
        number += run
        state.latest = earliest
    return number


@kernel
def _strays_at(
    state: Record, times: np.ndarray, sizes: np.ndarray, lookahead: int, final: bool
) -> int:
    """How many frames come before the old clock goes on, if the first is a stray.

    Frames that are ahead look just like a silence that an early stray follows. And at the start
    of a capture, the old clock may itself be the stray one. So the two clocks' frames vote.
    """
    latest, first = state.latest, times[0]
    ahead, established = first > latest, state.seconds >= _ESTABLISHED_SECONDS
    last_old = latest + MAX_SILENCE  # the latest time at which the old clock could go on
    if ahead:
        last_old = min(last_old, first - MAX_DISORDER // 2)
    # The first frame is as far ahead as the strays before it were, so it shares their clock.
    known = state.offset > MAX_DISORDER and abs(first - state.offset - latest) <= MAX_DISORDER
    old = new = (0, 0, NO_TIME, 0)
    run, previous, climbing = 0, first, not ahead
    for number in range(len(times)):
        time, lookahead = times[number], lookahead - sizes[number]
        if lookahead < 0 or max(old[1], new[1]) > _LOOKAHEAD_SECONDS:
            final = True
            break
        if time == NO_TIME:
            continue
        climbing = climbing and -MAX_DISORDER <= time - previous <= (latest - first) // 2
        previous = time
        floor = latest if ahead else max(latest, old[2] * SECOND)
        if floor - MAX_DISORDER <= time <= last_old:
            if climbing:  # the clock was set back, and has caught up
                return _IN_TIME
            if time < old[2] * SECOND - MAX_DISORDER:  # those before were strays too
                run, old = 0, (0, 0, NO_TIME, 0)
            run, old = run or number, _with_vote(old, time)
            if established and (known if ahead else time <= latest + MAX_DISORDER):
                return run
            if established and abs(time - state.outvoted) <= SECOND:  # spares a busy link a vote
                return run
            if established and (old[0] > new[0] or old[1] >= _ESTABLISHED_SECONDS):
                state.outvoted = latest
                return run
        elif time > last_old if ahead else time <= last_old:
            new = _with_vote(new, time)
    if not final:
        return _UNDECIDED
    if not run or old[0] + state.seconds <= new[0] or (ahead and established):
        return _IN_TIME
    state.seconds = _ESTABLISHED_SECONDS
    return run


@kernel(inline=True)
def _with_vote(count: tuple[int, int, int, int], time: int) -> tuple[int, int, int, int]:
    """`count` is the votes, the seconds with votes, the latest of those and the votes in it."""
    votes, seconds, second, in_second = count
    if time // SECOND > second:
        return votes + 1, seconds + 1, time // SECOND, 1
    if time // SECOND == second and in_second < _MOST_A_SECOND:
        return votes + 1, seconds, second, in_second + 1
    return count
