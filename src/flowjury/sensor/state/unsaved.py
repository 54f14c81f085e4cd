"""Revisions that are reported while the store takes nothing, and stored once it does."""

import contextlib
import heapq
import itertools
import os
import sqlite3
import time
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from flowjury.detection.incidents.incident import Incident
from flowjury.pipeline.detector import Found
from flowjury.pipeline.recorder import Recorder
from flowjury.sensor.outputs import MOST_UNSAVED, Outputs
from flowjury.store import outbox, retention
from flowjury.store.database import transaction

_AT_ONCE = 100  # in one transaction
_CATCH_UP_SECONDS = 0.5  # in one round


class _Held(NamedTuple):
    found: Found
    receivers: set[str]  # the outputs that had any revision


class _Reach(NamedTuple):
    """No unsaved revision has a higher number, or tells of a later time."""

    revision: int = 0
    time: float = 0.0


class Unsaved:
    """Holds the latest revision of each such incident. lost: those that there was no room for.

    A sensor that ends meanwhile must keep the next from giving the same numbers to other revisions.
    A full disk still takes a file with no data, so the reach is noted as a file's size and time.
    """

    def __init__(self, store: Path, outputs: Outputs, recorder: Recorder) -> None:
        self.lost = 0
        self._outputs, self._recorder = outputs, recorder
        self._held: dict[str, _Held] = {}
        self._note = store.with_name(store.name + ".unsaved")
        self._spent = _Reach()  # by revisions that will never be stored
        with contextlib.suppress(OSError):
            status = self._note.stat()
            self._spent = _Reach(status.st_size, status.st_mtime)
        self._reach = self._spent

    def __len__(self) -> int:
        return len(self._held)

    def serials(self) -> list[int]:
        return [serial for held in self._held.values() for serial in held.found.serials]

    def hold(self, db: sqlite3.Connection, due: list[Found]) -> list[Incident]:
        """Number what is new, queue it for the outputs, and return it."""
        new = [held for found in due if (held := self._revised(db, found))]
        revisions = [held.found.incident for held in new]
        if revisions:
            reaches = ((i.revision, i.last_seen.timestamp() + 1) for i in revisions)
            self._note_reach(_Reach(*map(max, self._reach, *reaches)))
        for incident, held in zip(revisions, new, strict=True):
            self._held.pop(incident.key, None)
            self._held[incident.key] = held
            self._outputs.enqueue_unsaved(incident, held.receivers)
        if (excess := len(self._held) - MOST_UNSAVED) > 0:
            alarms = {name: held.found.incident.is_alarm for name, held in self._held.items()}
            self._release(heapq.nsmallest(excess, alarms, key=alarms.__getitem__))
            self.lost, self._spent = self.lost + excess, self._reach
        return revisions

    def _revised(self, db: sqlite3.Connection, found: Found) -> _Held | None:
        incident = found.incident
        before: Incident | None
        if held := self._held.get(incident.key):
            before, receivers = held.found.incident, held.receivers
            found = found._replace(serials=found.serials or held.found.serials)  # for its flows
        else:
            before, receivers = outbox.last_told(db, incident.key)
        if before and outbox.repeats(incident, before):
            return None
        revision = before.revision + 1 if before else 1
        incident = self._past_spent(replace(incident, revision=revision))
        receivers = {*receivers, *self._outputs.wanting(incident)}
        return _Held(found._replace(incident=incident), receivers)

    def _past_spent(self, incident: Incident) -> Incident:
        if incident.first_seen.timestamp() > self._spent.time:
            return incident
        return replace(incident, revision=max(incident.revision, self._spent.revision + 1))

    def numbered(self, db: sqlite3.Connection, number: int, stored: Incident) -> Incident:
        """A revision that has just been stored, under a number that no other was reported with."""
        incident = self._past_spent(stored)
        outbox.renumber(db, number, incident.revision)
        return incident

    def catch_up(self, db: sqlite3.Connection) -> bool:
        """Store some, and say whether that was all. Call it outside any transaction."""
        deadline = time.monotonic() + _CATCH_UP_SECONDS
        while self._held and time.monotonic() < deadline:
            some = dict(itertools.islice(self._held.items(), _AT_ONCE))
            with transaction(db):
                found = [held.found for held in some.values()]
                self._recorder.save_incidents(db, found, retention.clock(db))
                for name, held in some.items():
                    number = outbox.number_of(db, name)
                    outbox.renumber(db, number, held.found.incident.revision)
                    outbox.add(db, number, held.receivers)
            self._release(list(some))
        if not self._held and self._reach != self._spent:
            self._note_reach(self._spent)
        return not self._held

    def _release(self, ids: list[str]) -> None:
        for name in ids:
            del self._held[name]
        self._outputs.dequeue_unsaved(ids)

    def _note_reach(self, reach: _Reach) -> None:
        self._reach = reach
        with contextlib.suppress(OSError):  # alarms go out even if this cannot be noted
            if reach.revision:
                self._note.touch(0o600)
                os.truncate(self._note, reach.revision)
                os.utime(self._note, (reach.time, reach.time))
            else:
                self._note.unlink()
