"""The store at one moment, with what several pages need read only once."""

import contextlib
import sqlite3
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from flowjury.console.contrast import without_attacks
from flowjury.console.samples import RECENT_FLOWS
from flowjury.console.sensor import SensorStatus
from flowjury.flows.batch import Flows
from flowjury.store import flows, health, summaries
from flowjury.store.database import open_store


@dataclass
class Snapshot:
    db: sqlite3.Connection
    now: float

    @cached_property
    def extent(self) -> tuple[float, float] | None:
        return summaries.extent(self.db)

    @property
    def latest(self) -> float:
        """The time that ranges run back from, so that an old capture reads like today's."""
        return self.extent[1] if self.extent else self.now

    @cached_property
    def recent(self) -> Flows:
        return flows.recent(self.db, RECENT_FLOWS)

    @cached_property
    def normal(self) -> Flows:
        return without_attacks(self.db, self.recent)

    @cached_property
    def sensor(self) -> SensorStatus:
        return SensorStatus(health.latest(self.db), self.now)


@contextlib.contextmanager
def snapshot(store: Path) -> Iterator[Snapshot]:
    with open_store(store) as db:
        db.execute("BEGIN")
        yield Snapshot(db, time.time())
