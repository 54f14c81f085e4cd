"""The geometry of charts over time. Places and lengths are percentages."""

import math
import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

from flowjury.console.wording import moment
from flowjury.store import summaries, traffic
from flowjury.store.incidents import Filter, Stored
from flowjury.store.summaries import SeverityCounts

_DAY = 86400
_STEPS = (
    *(1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200),
    *(days * _DAY for days in (1, 2, 4, 7, 14, 30, 90, 365, 1825, 7300, 36500)),
)
_MOST_BARS, _FEWEST_BARS, _MOST_TICKS = 72, 10, 7


class Tick(NamedTuple):
    place: float
    text: str
    minor: bool  # left out on a narrow screen; midnight's date is not


@dataclass(frozen=True)
class Axis:
    start: float
    end: float

    @classmethod
    def around(cls, first: float, last: float) -> Self:
        margin = max((last - first) * 0.04, 1)
        return cls(first - margin, last + margin)

    def place(self, time: float) -> float:
        return min(max((time - self.start) / (self.end - self.start), 0), 1) * 100

    def ticks(self) -> list[Tick]:
        """
        >>> [tick.text for tick in Axis(0, 14400).ticks()]
        ['01:00', '02:00', '03:00']
        """
        step = _step((self.end - self.start) / _MOST_TICKS)
        times = range(math.ceil(self.start / step) * step, math.ceil(self.end), step)
        ticks = (
            Tick(self.place(time), moment(time, _form(time, step)), time // step % 2 == 1)
            for time in times
        )
        return [tick for tick in ticks if 4 < tick.place < 96]


def _step(least: float) -> int:
    return next((step for step in _STEPS if step >= least), _STEPS[-1])


def _form(time: int, step: int) -> str:
    if step >= 30 * _DAY:
        return "%b %Y"
    return "%b %d" if time % _DAY == 0 else "%H:%M" if step >= 60 else "%H:%M:%S"


class Bar(NamedTuple):
    start: int
    end: int
    incidents: SeverityCounts
    flows: int
    bytes: int


@dataclass(frozen=True)
class ActivityChart:
    """Traffic and incidents in equal steps of time."""

    bars: list[Bar]

    @classmethod
    def read(cls, db: sqlite3.Connection, wanted: Filter, first: float, last: float) -> Self:
        step = _step(max((last - first) / _MOST_BARS, 60))
        count = int(last // step - first // step) + 1
        origin = (int(first // step) - max(_FEWEST_BARS - count, 0) // 2) * step
        begun = summaries.starts(db, wanted, origin, step)
        edges = [origin + place * step for place in range(max(count, _FEWEST_BARS))]
        none = SeverityCounts(0, 0, 0)
        bars = [
            Bar(at, at + step, begun.get(place, none), *traffic.total(db, at, at + step))
            for place, at in enumerate(edges)
        ]
        return cls(bars)

    @property
    def axis(self) -> Axis:
        return Axis(self.bars[0].start, self.bars[-1].end)

    @property
    def step(self) -> int:
        return self.bars[0].end - self.bars[0].start

    @property
    def flow_scale(self) -> int:
        return ceiling(max(bar.flows for bar in self.bars))

    def incident_scale(self, with_low: bool) -> int:
        counts = (sum(bar.incidents) if with_low else bar.incidents.alarms for bar in self.bars)
        return ceiling(max(counts))


class Lane(NamedTuple):
    stored: Stored
    left: float
    width: float


class TimelineChart(NamedTuple):
    """Incidents as lanes along one axis of time."""

    axis: Axis
    lanes: list[Lane]

    @classmethod
    def of(cls, found: Iterable[Stored]) -> Self:
        ordered = sorted(found, key=lambda stored: stored.incident.first_seen)
        firsts = [stored.incident.first_seen.timestamp() for stored in ordered]
        lasts = [stored.incident.last_seen.timestamp() for stored in ordered]
        axis = Axis.around(firsts[0], max(lasts))
        lanes = [
            Lane(stored, axis.place(first), axis.place(last) - axis.place(first))
            for stored, first, last in zip(ordered, firsts, lasts, strict=True)
        ]
        return cls(axis, lanes)


def ceiling(value: int) -> int:
    """A round top for a scale, whose half is whole too.

    >>> [ceiling(value) for value in (0, 3, 10, 11, 672)]
    [2, 4, 10, 20, 800]
    """
    unit = 10 ** int(math.log10(max(value, 1)))
    tops = (factor * unit for factor in (1, 2, 4, 6, 8, 10))
    return next(top for top in tops if top >= max(value, 2))
