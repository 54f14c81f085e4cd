"""Hands tasks to a cluster's workers, and takes their results in order."""

import collections
import logging
import logging.handlers
import operator
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from typing import Any, TypeVar

import cloudpickle
from distributed import Client, Future, KilledWorker, get_worker

from flowjury.cluster import versions
from flowjury.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

PATIENCE_SECONDS = 60  # with no worker at all
_POLL_SECONDS = 2

log = logging.getLogger("flowjury")
_alone = threading.Lock()


class Workers:
    """`count` is how many tasks could run at once when the job began."""

    def __init__(self, client: Client, name: str) -> None:
        self._client, self._name = client, name
        self.count = self._await_workers()

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future:
        """An argument that is a future arrives as its result."""
        return self._client.submit(
            _run, versions.installed(), self._name, function, *arguments, pure=False
        )

    def result(self, future: Future) -> Any:
        try:
            while True:
                try:
                    return future.result(_POLL_SECONDS)
                except TimeoutError:
                    if future.status == "error":
                        raise
                    self._await_workers()
        except KilledWorker as error:
            cause = "one task ended several workers in a row: they may be short of memory"
            raise InputError(self._name, cause) from error
        except (CancelledError, OSError) as error:
            if future.status == "error":
                raise
            raise InputError(self._name, "the connection to the scheduler was lost") from error

    def _ahead(self, submitted: Iterable[Item]) -> Iterator[Item]:
        """The same items, drawn early enough that drawing them keeps every worker busy."""
        waiting: collections.deque[Item] = collections.deque()
        for item in submitted:
            waiting.append(item)
            if len(waiting) > self.count:
                yield waiting.popleft()
        while waiting:
            yield waiting.popleft()

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Like `map`. The function, with all that it holds, is sent once.

        What it logs or warns of is repeated here.
        """
        shared = self.submit(cloudpickle.loads, cloudpickle.dumps(function))
        calls = (self.submit(_with_notes, shared, cloudpickle.dumps(item)) for item in items)
        yield from map(self._repeating_notes, self._ahead(calls))

    def run_all(self, tasks: Iterable[Callable[[], Result]]) -> Iterator[Result]:
        """As `map`, for long tasks with small results. No worker waits for another's task."""
        futures = collections.deque(
            self.submit(_with_notes, operator.call, cloudpickle.dumps(task)) for task in tasks
        )
        while futures:
            yield self._repeating_notes(futures.popleft())

    def _repeating_notes(self, future: Future) -> Any:
        result, notes, warned = self.result(future)
        for note in notes:
            log.info("%s", note)
        for message, category in warned:
            warnings.warn(message, category, stacklevel=2)
        return result

    def _await_workers(self) -> int:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (count := sum(self._client.nthreads().values())):
            if time.monotonic() > deadline:
                raise InputError(self._name, f"has had no worker for {PATIENCE_SECONDS} s")
            time.sleep(0.2)
        return count


def cancellation() -> Callable[[], bool]:
    """For a task: tells, on any thread, whether its driver has gone. Dask cannot stop a thread."""
    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    return lambda: task.state == "cancelled"


def _run(wanted: dict[str, str], name: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """A worker may have joined since the cluster was checked."""
    if cause := versions.difference(versions.installed(), wanted):
        raise InputError(name, f"worker {get_worker().address} {cause}")
    return function(*arguments)


def _with_notes(function: Callable[[Any], Any], item: bytes) -> tuple[Any, list[str], list[Any]]:
    """One at a time in a process, which has one set of warnings, thread limits and folder."""
    captured = logging.handlers.BufferingHandler(sys.maxsize)
    with _alone, warnings.catch_warnings(record=True) as caught:
        log.setLevel(logging.INFO)
        log.addHandler(captured)
        try:
            result = function(cloudpickle.loads(item))
        finally:
            log.removeHandler(captured)
    notes = [record.getMessage() for record in captured.buffer]
    return result, notes, [(str(warning.message), warning.category) for warning in caught]
