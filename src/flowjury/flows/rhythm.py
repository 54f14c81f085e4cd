"""How regularly a source returns to one endpoint, and how alike its visits are in size.

The endpoint is a port on a host, known by name where there is one, so that a name which moves
between addresses stays one endpoint. Unevenness is the running mean of |a - b| / (a + b) over
successive values: 0 for a metronome, about 0.17 for a period with 50% jitter, and 0.5 for random
arrivals. One missed beat or one odd visit barely moves it.
"""

import math
from typing import Any

import numpy as np

from flowjury.flows.declaration import Feature
from flowjury.flows.tally import Keyed
from flowjury.flows.windows import PORT
from flowjury.kernel import Record, kernel, prefetch

MAX_CHANNELS = 1 << 18
MEMORY = 64  # values after which the running means start to forget
FORGET_AFTER = 86400.0
# Flows closer than this are one visit. The second spacing finds a beat made of bursts.
QUICK, SLOW = 0.25, 15.0

_EVEN_BURSTS = 0.18  # merging close arrivals evens out random ones too, to about 0.3
_KEY = (*PORT, "src", "peer")
_SERIES = np.dtype([("count", "f4"), ("last", "f4"), ("log_mean", "f4"), ("uneven", "f4")])
_BEAT = np.dtype([("visit", "f8"), ("gaps", _SERIES)], align=True)
_TIMING = np.dtype(
    [("first", "f8"), ("latest", "f8"), ("quick", _BEAT), ("slow", _BEAT), ("hours", "f8")],
    align=True,
)
_SIZES = np.dtype([("latest", "f8"), ("sent", _SERIES), ("received", _SERIES)], align=True)


class Timing(Keyed):
    features = (
        Feature("visits", "context", "count", "The source's visits to this endpoint."),
        Feature("visit_period", "context", "s", "The usual time between them: a geometric mean."),
        Feature("visit_jitter", "context", "share", "Unevenness of that time, from 0 to 1."),
        Feature("visit_span", "context", "s", "Time since the first of them."),
        Feature("visit_hours", "context", "count", "Hours of the clock that held a visit."),
    )

    def __init__(self) -> None:
        super().__init__(MAX_CHANNELS)
        self._state = np.zeros(MAX_CHANNELS + 1, _TIMING)

    def add(self, flows: Any, rows: np.ndarray) -> list[np.ndarray]:
        times, out = flows["start_clock"][rows], np.empty((5, len(rows)), np.float32)
        _time_visits(self._state, *self.rows(flows.key(_KEY)[rows], times), times, out)
        return list(out)


class Sizes(Keyed):
    features = (
        Feature("sent_jitter", "context", "share", "Unevenness of the bytes sent in a visit."),
        Feature("received_jitter", "context", "share", "Unevenness of the bytes received."),
    )

    def __init__(self) -> None:
        super().__init__(MAX_CHANNELS)
        self._state = np.zeros(MAX_CHANNELS + 1, _SIZES)

    def add(self, flows: Any, rows: np.ndarray) -> list[np.ndarray]:
        times, out = flows["clock"][rows], np.empty((2, len(rows)), np.float32)
        sizes = np.array([_size(flows, side, rows) for side in ("fwd", "bwd")])
        _size_visits(self._state, *self.rows(flows.key(_KEY)[rows], times), times, sizes, out)
        return list(out)


def _size(flows: Any, side: str, rows: np.ndarray) -> np.ndarray:
    payload = flows[f"{side}_payload"][rows].astype(np.float64)
    return np.nan_to_num(np.where(payload == payload, payload, flows[f"{side}_bytes"][rows]))


@kernel
def _extend(series: Record, value: float) -> None:
    series.count += 1
    series.log_mean += (math.log(value) - series.log_mean) / min(series.count, MEMORY)
    if series.count > 1:
        change = abs(value - series.last) / (value + series.last)
        series.uneven += (change - series.uneven) / min(series.count - 1, MEMORY)
    series.last = value


@kernel(inline=True)
def _unevenness(series: Record) -> float:
    return series.uneven if series.count > 1 else np.nan


@kernel(inline=True)
def _beat(beat: Record, now: float, silence: float, spacing: float) -> None:
    if silence >= spacing:
        _extend(beat.gaps, now - beat.visit)
        beat.visit = now


@kernel
def _time_visits(
    state: np.ndarray, rows: np.ndarray, fresh: np.ndarray, times: np.ndarray, out: np.ndarray
) -> None:
    for number in range(len(rows)):
        prefetch(state, rows[min(number + 8, len(rows) - 1)], 32)
        timing = state[rows[number]]
        now = times[number]
        if fresh[number] or now - timing.latest > FORGET_AFTER:
            state[rows[number]] = state[len(state) - 1]
            timing.first = timing.latest = timing.quick.visit = timing.slow.visit = now
            timing.hours = 1
        _beat(timing.quick, now, now - timing.latest, QUICK)
        _beat(timing.slow, now, now - timing.latest, SLOW)
        timing.hours += int(now / 3600) > int(timing.latest / 3600)
        timing.latest = max(now, timing.latest)
        quick, slow = timing.quick.gaps, timing.slow.gaps
        bursts = slow.count >= 8 and 1.2 * slow.count < quick.count < 20 * slow.count
        gaps = slow if bursts and slow.uneven < min(quick.uneven, _EVEN_BURSTS) else quick
        out[0, number] = gaps.count + 1
        out[1, number] = math.exp(gaps.log_mean) if gaps.count else np.nan
        out[2, number] = _unevenness(gaps)
        out[3, number], out[4, number] = now - timing.first, timing.hours


@kernel
def _size_visits(
    state: np.ndarray,
    rows: np.ndarray,
    fresh: np.ndarray,
    times: np.ndarray,
    sizes: np.ndarray,
    out: np.ndarray,
) -> None:
    for number in range(len(rows)):
        prefetch(state, rows[min(number + 8, len(rows) - 1)], 16)
        visits = state[rows[number]]
        if fresh[number] or times[number] - visits.latest > FORGET_AFTER:
            state[rows[number]] = state[len(state) - 1]
        visits.latest = times[number]
        _extend(visits.sent, max(sizes[0, number], 0) + 1)
        _extend(visits.received, max(sizes[1, number], 0) + 1)
        out[0, number], out[1, number] = _unevenness(visits.sent), _unevenness(visits.received)
