"""Carries one output's queue to its receiver."""

import os
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager

from flowjury.detection.incidents.incident import Incident
from flowjury.errors import InputError
from flowjury.sensor.outputs.queues import Queue

FIRST_PAUSE, LONGEST_PAUSE = 0.5, 30.0

_BATCH = 50
_IDLE_SECONDS = 1.0

Send = Callable[[Incident], None]  # raises Undelivered or OSError


class Undelivered(Exception):
    """Its text is shown to users, so it holds no secret."""


class Rejected(Undelivered):
    """The receiver is there, and may well take other incidents."""


def _longer(pause: float) -> float:
    return min(max(2 * pause, FIRST_PAUSE), LONGEST_PAUSE)


class Delivery(threading.Thread):
    """Incidents that were never tried go first. Those that failed are tried again in rounds.

    Its place in the queue is kept in memory, so it works on while the store cannot be written.
    """

    def __init__(
        self, output: str, send: Send, opened: Callable[[], AbstractContextManager[Queue]]
    ) -> None:
        super().__init__(name=output, daemon=True)
        self._send, self._opened = send, opened
        self._woken, self._finishing = threading.Event(), threading.Event()
        self._deadline = float("inf")
        self._tried = self._retried = 0  # the last numbers, ever and in this round
        self._delivered: set[int] = set()  # and not yet dequeued
        self._outage_pause = self._round_pause = self._next_round = 0.0
        self._receiver_trouble = self._store_trouble = ""

    def wake(self) -> None:
        self._woken.set()

    def finish_by(self, deadline: float) -> None:
        self._deadline = deadline
        self._finishing.set()
        self._woken.set()

    def troubles(self) -> list[str]:
        died = "" if self.is_alive() or self._finishing.is_set() else "has stopped"
        found = self._receiver_trouble, self._store_trouble, died
        return [f"Output {self.name}: {trouble}." for trouble in found if trouble]

    def run(self) -> None:
        while True:
            try:
                with self._opened() as queue:
                    return self._work(queue)
            except InputError as error:
                self._store_trouble = error.cause
            if self._finishing.wait(FIRST_PAUSE):
                return None

    def _work(self, queue: Queue) -> None:
        while time.monotonic() < self._deadline:
            self._woken.clear()
            finishing = self._finishing.is_set()
            fresh = queue.waiting(_BATCH, self._tried)
            due = fresh or self._to_retry(queue)
            failure = self._deliver(due, queue.place)
            self._dequeue(queue)
            if finishing and (not fresh or self._outage_pause):
                return
            if failure:
                self._finishing.wait(self._outage_pause or FIRST_PAUSE / 5)
            elif not due:
                until_round = self._next_round - time.monotonic()
                pause = min(until_round, _IDLE_SECONDS) if until_round > 0 else FIRST_PAUSE
                self._woken.wait(pause)

    def _to_retry(self, queue: Queue) -> list[tuple[int, Incident]]:
        if time.monotonic() < self._next_round:
            return []
        due = queue.waiting(_BATCH, self._retried)
        if not due:
            if not self._retried:
                self._receiver_trouble, self._round_pause = "", 0.0
            self._round_pause = _longer(self._round_pause)
            self._retried, self._next_round = 0, time.monotonic() + self._round_pause
        return due

    def _deliver(self, due: list[tuple[int, Incident]], place: str) -> bool:
        """Stops at the first failure, and says whether there was one."""
        began = time.monotonic()
        for number, incident in due:
            if time.monotonic() > min(self._deadline, began + _IDLE_SECONDS):
                break
            if number > self._tried:
                self._tried = number
            else:
                self._retried = number
            if number in self._delivered:
                continue
            try:
                self._send(incident)
            except (Undelivered, OSError) as error:
                self._note(error, place)
                return True
            self._delivered.add(number)
            self._outage_pause = 0.0
        return False

    def _note(self, error: Undelivered | OSError, place: str) -> None:
        cause = str(error)
        if isinstance(error, OSError):
            known = error.errno and error.errno > 0
            cause = os.strerror(error.errno or 0) if known else error.strerror or "timed out"
        self._receiver_trouble = f"{cause}; incidents wait in {place}"
        self._outage_pause = 0.0 if isinstance(error, Rejected) else _longer(self._outage_pause)

    def _dequeue(self, queue: Queue) -> None:
        try:
            if self._delivered:
                queue.taken(self._delivered)
        except sqlite3.OperationalError as error:
            self._store_trouble = f"cannot note what was delivered: {error}"
        else:
            self._delivered.clear()
            self._store_trouble = ""
