"""Incidents as lanes along one axis of time."""

from collections.abc import Iterable
from typing import NamedTuple, Self

from flowjury.console.charts import Axis
from flowjury.store.incidents import Stored


class Lane(NamedTuple):
    stored: Stored
    left: float
    width: float


class TimelineChart(NamedTuple):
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
