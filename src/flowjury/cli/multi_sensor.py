"""Runs a command's job for all its inputs or for each sensor's, in this process or on workers."""

import contextlib
import functools
import logging
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from flowjury.cli.options.cluster import workers_of
from flowjury.cli.views.progress import with_progress
from flowjury.errors import InputError
from flowjury.flows.batch import Flows
from flowjury.readers.traffic import Traffic

if TYPE_CHECKING:
    from flowjury.cluster.files import SharedInputs

Result = TypeVar("Result")


@dataclass
class Archive:
    """One sensor's traffic.

    sensor: its name, under `--sensors`.
    is_cancelled: whether nobody waits for the result any more.
    reading: a context around the one part of a job that may run beside others in its process.
    """

    traffic: Traffic
    sensor: str | None = None
    is_cancelled: Callable[[], bool] = lambda: False
    reading: Callable[[], contextlib.AbstractContextManager] = contextlib.nullcontext

    def records(self, events: Collection[str] = ()) -> Iterator[Flows]:
        """The batches of flows, without context, and those of some tables of events."""
        with self.reading():
            for flows in with_progress(self.traffic, self.traffic.records(events)):
                if self.is_cancelled():
                    raise CancelledError
                yield flows


def output_of(sensor: str | None, path: Path) -> Path:
    """Where to write, since each sensor has a file of its own."""
    return path.parent / f"{path.stem}-{sensor}{path.suffix}" if sensor else path


def archives_of(inputs: Sequence[Path], sensors: bool) -> dict[str | None, Sequence[Path]]:
    """The inputs by sensor. Without `--sensors` all are of one, which has no name."""
    if not sensors:
        return {None: inputs}
    archives: dict[str | None, Sequence[Path]] = {}
    for path in inputs:
        name = path.resolve().name if path.name in ("", "..") else path.name
        if not path.exists():
            raise InputError(path, "with --sensors, each input is a folder or a file that exists")
        if name in archives:
            raise InputError("--sensors", f"two inputs are named {name}: rename one, or link to it")
        archives[name] = [path]
    return archives


def each_archive(
    archives: dict[str | None, Sequence[Path]],
    cluster: str | None,
    job: Callable[[Archive], Result],
    finish: Callable[[str | None, Result], None],
) -> None:
    """`job` may run on a worker, and more than once. `finish` runs here, for each in turn."""

    def announce_and_finish(sensor: str | None, result: Result) -> None:
        if sensor:
            logging.getLogger("flowjury").info("Sensor %s:", sensor)
        finish(sensor, result)

    if cluster is not None:
        from flowjury.cluster.files import SharedInputs

        tasks = [
            functools.partial(_on_worker, job, sensor, SharedInputs(paths))
            for sensor, paths in archives.items()
        ]
        with workers_of(cluster, most=len(tasks)) as workers:
            for sensor, result in zip(archives, workers.run_all(tasks), strict=True):
                announce_and_finish(sensor, result)
    elif None in archives:
        finish(None, job(Archive(Traffic(archives[None]))))
    else:
        _on_threads(archives.items(), lambda one: announce_and_finish(one.sensor, job(one)))


def _on_worker(
    job: Callable[[Archive], Result], sensor: str | None, inputs: "SharedInputs"
) -> Result:
    from flowjury.cluster.workers import cancellation

    with inputs.opened() as sources:
        return job(Archive(Traffic(sources), sensor, cancellation()))


def _on_threads(
    archives: Iterable[tuple[str | None, Sequence[Path]]], run: Callable[[Archive], None]
) -> None:
    """Runs start one at a time, read side by side, and end one at a time in the order given."""
    from flowjury.scoring.graph import available_threads

    stopped, runs = threading.Event(), list[Future]()
    with ThreadPoolExecutor(max(available_threads(), 2)) as pool, contextlib.ExitStack() as stack:
        stack.callback(stopped.set)
        for sensor, paths in archives:
            started = threading.Semaphore(0)
            reading = functools.partial(_in_turn, started, runs[-1] if runs else None)
            runs.append(pool.submit(run, Archive(Traffic(paths), sensor, stopped.is_set, reading)))
            runs[-1].add_done_callback(lambda _, started=started: started.release())  # type: ignore[misc]
            started.acquire()
            if any(each.done() and each.exception() for each in runs):
                break
        for each in runs:
            each.result()


@contextlib.contextmanager
def _in_turn(started: threading.Semaphore, before: Future | None) -> Iterator[None]:
    started.release()
    yield
    if before:
        before.result()
