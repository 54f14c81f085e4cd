"""Learns a baseline from the store's sample of recent traffic, once there has been enough.

`flowjury baseline` does the fitting in a process of its own, so the sensor neither waits for it nor
keeps the training libraries in memory.
"""

import sqlite3
import subprocess
import sys
import tempfile

import numpy as np

from flowjury.detection.habits.learner import STATE_KEY, HabitLearner
from flowjury.pipeline.detector import Detector
from flowjury.sensor.settings import SensorSettings
from flowjury.store import state

LEAST_RECORDS = 1000

_RETRY_SECONDS = 3600
_LONGEST_STEP = 600.0  # seconds of silence that count as watched


class AutoBaseline:
    """trouble: why the last attempt failed.
    learner: goes on after the first baseline, so that the store is ready for the next.
    """

    def __init__(self, db: sqlite3.Connection, settings: SensorSettings) -> None:
        self.trouble = ""
        self._settings, self._wanted = settings, settings.learn_hours * 3600
        self._watched: float = state.get(db, "seconds learned", 0.0)
        self._clock: float | None = None
        self.learner, self._habits_ripe = HabitLearner(state.get(db, STATE_KEY)), False
        self._ended = -np.inf
        self._child: subprocess.Popen[bytes] | None = None

    def see(self, clocks: np.ndarray) -> None:
        """Count the traffic's time as watched, but for its jumps."""
        steps = np.diff(clocks, prepend=clocks[0] if self._clock is None else self._clock)
        self._watched += float(steps.clip(0, _LONGEST_STEP).sum())
        self._clock = float(clocks[-1])

    def save(self, db: sqlite3.Connection, detector: Detector, habits_too: bool) -> None:
        state.put(db, "seconds learned", self._watched)
        ripe = self._watched >= self._wanted
        if habits_too or ripe != self._habits_ripe:
            self.learner.unlearn(detector.reported())
            state.put(db, STATE_KEY, self.learner.saved())
            self._habits_ripe = ripe

    def progress(self) -> str:
        if self._child:
            return "fitting it now"
        if self._watched < self._wanted:
            return f"{self._watched / 3600:.1f} of {self._wanted / 3600:g} hours of traffic seen"
        return "about to try again" if self.trouble else f"waiting for {LEAST_RECORDS:,} records"

    def go_on(self, db: sqlite3.Connection, now: float, needed: bool) -> None:
        if self._child:
            if self._child.poll() is not None:
                self._end(self._child.returncode, now)
        elif not needed:
            self.trouble = ""
        elif self._habits_ripe and not self._must_wait(now):
            (records,) = db.execute("SELECT count(*) FROM recent").fetchone()
            if records >= LEAST_RECORDS:
                self._begin()

    def _must_wait(self, now: float) -> bool:
        """After a failure, or a baseline that could not be loaded; not after one was deleted."""
        lately = 0 <= now - self._ended < _RETRY_SECONDS
        return lately and bool(self.trouble or self._settings.baseline.exists())

    def _begin(self) -> None:
        store, output = self._settings.store.absolute(), self._settings.baseline.absolute()
        command = ["-Pm", "flowjury", "baseline", str(store), "-o", str(output)]
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        self._child = subprocess.Popen(
            [sys.executable, *command],
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=self._output,
        )

    def _end(self, status: int, now: float) -> None:
        with self._output as output:
            output.seek(0)
            last_line = output.read().decode(errors="replace").strip().rpartition("\n")[2]
        self._child, self._ended = None, now
        self.trouble = f"The baseline could not be learned: {last_line or status}" if status else ""

    def close(self) -> None:
        if self._child:
            self._child.terminate()
            self._end(self._child.wait(), 0)
