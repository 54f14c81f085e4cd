"""The sensor's loop: read, judge, commit, and only then report."""

import sqlite3
import time
from collections.abc import Callable, Iterable

import numpy as np

from flowjury.detection.allow import AllowRule
from flowjury.detection.incidents import Incident
from flowjury.flows.batch import Flows
from flowjury.flows.context import Context
from flowjury.pipeline.detector import Found
from flowjury.pipeline.recorder import Recorder, save_jury
from flowjury.sensor.blocking import Blocker
from flowjury.sensor.checkpoint import OpenIncidents, growth
from flowjury.sensor.homing import Homing
from flowjury.sensor.learning import Learning
from flowjury.sensor.notices import Notices
from flowjury.sensor.outputs import Couriers
from flowjury.sensor.revisions import Revisions
from flowjury.sensor.seating import Seating
from flowjury.sensor.settings import SensorSettings
from flowjury.sensor.sources import Source
from flowjury.store import health, normal, outbox, retention, state
from flowjury.store.database import cause_of, transaction
from flowjury.store.health import Health

ROUND = 0.25  # seconds between looks at the ledger, at least

_CHORES = 60.0  # seconds between rounds that also prune the store
_LESSONS = 600.0  # and between those that save the profile
_ROUND_SHARE = 0.2  # of the time, at most, goes to rounds when the ledger is large
_LONGEST_ROUND = 3.0


class Sensor:
    """`report` is given each new revision once it is stored. `now` tells the time of day."""

    def __init__(
        self,
        settings: SensorSettings,
        db: sqlite3.Connection,
        source: Source,
        couriers: Couriers,
        report: Callable[[Incident], None],
        now: Callable[[], float] = time.time,
    ) -> None:
        self._settings, self._db, self._source, self._couriers = settings, db, source, couriers
        self._report, self._now = report, now
        self._seating = Seating(db, settings.jury, source)
        detector = self._seating.detector
        self._open = OpenIncidents(db, detector.ledger)
        self._homing = Homing(db, detector.home, source.name)
        self._learning = Learning(db, settings)
        self._blocker = Blocker(settings.blocking, source)
        self._blocker.seat(detector)
        self._context, self._revisions, self._notices = Context(), Revisions(), Notices()
        self._recorder = Recorder(source.features, live=True)
        self._clock: float | None = None  # the traffic's
        self._clock_zero = 0.0  # the time of day at which that read 0
        self._flows = self._growth = 0
        self._last = dict.fromkeys(["commit", "chores", "lessons"], -np.inf)
        self._ran = 0.0  # seconds since the last commit
        self._heeded: tuple[AllowRule, ...] = ()  # the rules whose traffic is out of the sample
        self._store_trouble = ""
        self._started = now()
        self.health = self._health(False)

    def run(self, stopping: Callable[[], bool]) -> None:
        """Until the source ends or `stopping` says so. Raises if the last commit fails."""
        # Whoever holds the store's lock must not hold up detection: the next round tries again.
        patience = self._db.execute("PRAGMA busy_timeout").fetchone()[0]
        self._db.execute("PRAGMA busy_timeout = 100")
        try:
            while not (stopping() or self._source.ended):
                began = time.monotonic()
                self._try_round()
                spent = time.monotonic() - began
                pause = min(max(spent / _ROUND_SHARE, ROUND), _LONGEST_ROUND)
                self._read(pause, stopping)
                self._ran += min(max(time.monotonic() - began, 0), _CHORES)
            self._judge(self._source.finish())
            self._db.execute(f"PRAGMA busy_timeout = {patience}")
            try:
                self._commit(final=True)
            finally:  # what the last flows showed is decided on too
                self._blocker.act(self._db, self._now())
        finally:
            self._learning.close()

    def _read(self, seconds: float, stopping: Callable[[], bool]) -> None:
        began, until = self._now(), time.monotonic() + seconds
        while not (self._source.ended or stopping()):
            self._judge(self._source.poll(max(min(until - time.monotonic(), ROUND), 0)))
            if time.monotonic() >= until or self._now() - began > health.INTERVAL:
                return

    def _judge(self, batches: Iterable[Flows]) -> None:
        detector = self._seating.detector
        for flows in filter(len, batches):
            self._blocker.see(flows)
            self._context.add(flows)
            self._follow_clock(flows)
            self._homing.see(flows)
            self._recorder.add(flows, detector.judge(flows))
            self._flows += int(flows["opens"].sum())

    def _follow_clock(self, flows: Flows) -> None:
        latest = flows["start_clock"] >= flows["start_clock"].max() - 1
        zero = float((flows["start"][latest] / 1e9 - flows["start_clock"][latest]).max())
        if self._clock is None:  # incidents from before a restart came with times of day
            self._seating.detector.ledger.used["last_trigger"] -= zero
        self._clock, self._clock_zero = float(flows["clock"][-1]), zero
        self._learning.see(flows["clock"])

    def _try_round(self) -> None:
        try:
            try:
                self._round()
            finally:  # the firewall is kept right even while the store takes nothing
                self._blocker.act(self._db, self._now())
        except sqlite3.OperationalError as error:
            silent = self._now() - self._last["commit"] > health.SILENT_AFTER
            if silent or error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                cause = cause_of(error, self._settings.store)
                self._store_trouble = f"The store cannot be written ({cause}); incidents wait."
            self.health = self._health(False)
        self._notices.give(self.health, self._now())

    def _round(self) -> None:
        db, seating = self._db, self._seating
        grown = int(growth(seating.detector.ledger).sum())
        if grown != self._growth or self._is_time("commit", health.INTERVAL):
            self._commit(final=False)
            self._growth, self._store_trouble = grown, ""
        if seating.renew():
            self._blocker.seat(seating.detector)
            self._last["chores"] = -np.inf
        if seating.lessons:
            seating.lessons.heed_verdicts(db)
        self._learning.go_on(db, self._now(), seating.wants_baseline)

    def _is_time(self, task: str, interval: float) -> bool:
        return not 0 <= self._now() - self._last[task] < interval

    def _commit(self, final: bool) -> None:
        detector, now = self._seating.detector, self._now()
        tasks = {"chores": _CHORES, "lessons": _LESSONS, "commit": 0}
        done = [task for task, every in tasks.items() if final or self._is_time(task, every)]
        clock = self._clock if "chores" in done else None
        cut = -np.inf if clock is None else clock + self._clock_zero
        due = self._revisions.due(detector, now, final, cut)
        if not (due or final or self._is_time("commit", health.INTERVAL)):
            return
        with transaction(self._db):
            revised = self._save(due, done, final)
        self._last |= dict.fromkeys(done, now)
        self._recorder.saved()
        if detector.ledger.allow != self._heeded:
            self._recorder.lower_bar()
        self._ran, self._heeded = 0.0, detector.ledger.allow
        self._open.saved()
        self._revisions.told(due, now)
        self._couriers.wake()
        for incident in revised:
            self._report(incident)
        if clock is not None:
            self._revisions.retire(detector, clock, cut)
        self._recorder.samples.keep_only(filter(None, detector.ledger.used["serial"].tolist()))

    def _save(self, due: list[Found], tasks: list[str], final: bool) -> list[Incident]:
        db, seating = self._db, self._seating
        age = retention.clock(db, self._ran)
        revised = self._recorder.save(db, due, age)
        for number, incident in revised:
            outbox.add(db, number, self._couriers.wanting(incident))
        self._open.save(db, seating.detector.ledger, self._clock_zero)
        state.put(db, self._settings.position_key, self._source.position())
        self._learning.save(db)
        if seating.detector.ledger.allow != self._heeded:
            normal.drop_allowed(db, seating.detector.ledger.allow)
        if "chores" in tasks:
            self._homing.save(db)
            save_jury(db, seating.detector)
            retention.prune(db, self._settings.retention, self._couriers.names, age)
        if "lessons" in tasks and seating.lessons:
            seating.lessons.save(db)
        self._store_trouble = ""
        self.health = self._health(final)
        health.save(db, self.health)
        return [incident for _, incident in revised]

    def _health(self, stopped: bool) -> Health:
        source, ledger = self._source.health(), self._seating.detector.ledger
        troubles = [source.trouble, self._store_trouble, self._seating.trouble]
        troubles += [self._learning.trouble, *self._couriers.troubles(), *self._blocker.troubles()]
        return Health(
            source=self._source.name,
            started=self._started,
            time=self._now(),
            stopped=stopped,
            packets=source.packets,
            flows=self._flows,
            drops=source.drops,
            skipped=source.skipped,
            evictions={
                "flows": source.evictions,
                "context": self._context.evicted,
                "incidents": ledger.evicted,
            },
            lag=source.lag,
            open_incidents=int(np.count_nonzero(ledger.used["serial"])),
            learning=self._learning.progress() if self._seating.wants_baseline else "",
            blocking=self._settings.blocking.mode,
            backlog=outbox.backlog(self._db),
            troubles=list(filter(None, troubles)),
        )
