"""Runs a command once for all its inputs or, side by side, once for each sensor's."""

import contextlib
import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from flowjury.cli.options.cluster import workers_of
from flowjury.cli.views.progress import with_progress
from flowjury.errors import InputError
from flowjury.flows.batch import Flows
from flowjury.readers.traffic import Traffic


@dataclass
class Archive:
    """One sensor's traffic. Only the reading of `batches` runs beside other sensors' jobs.

    sensor: its name, under `--sensors`.
    """

    traffic: Traffic
    sensor: str | None = None
    before: Future | None = None  # the job of the sensor before
    stopped: threading.Event = field(default_factory=threading.Event)
    reading: threading.Event = field(default_factory=threading.Event)

    def batches(self) -> Iterator[Flows]:
        self.reading.set()
        for flows in with_progress(self.traffic):
            if self.stopped.is_set():
                raise CancelledError
            yield flows
        if self.before:
            self.before.result()
        if self.sensor:
            logging.getLogger("flowjury").info("Sensor %s:", self.sensor)

    def output(self, path: Path) -> Path:
        """Where to write, since each sensor has a file of its own."""
        return _output_of(self.sensor, path)

    def named(self, key: str) -> dict[str, str]:
        """What to add to a JSON object."""
        return {key: self.sensor} if self.sensor else {}


Job = Callable[[Archive], None]


def outputs_named(path: Path, inputs: Sequence[Path], sensors: bool) -> list[Path]:
    """What `Archive.output` will give, for all the archives."""
    return [_output_of(name, path) for name in _sensor_names(inputs)] if sensors else [path]


def _output_of(sensor: str | None, path: Path) -> Path:
    return path.parent / f"{path.stem}-{sensor}{path.suffix}" if sensor else path


def each_archive(inputs: Sequence[Path], sensors: bool, cluster: str | None, job: Job) -> None:
    if sensors:
        return _side_by_side(dict(zip(_sensor_names(inputs), inputs, strict=True)), cluster, job)
    with workers_of(cluster):
        job(Archive(Traffic(inputs)))


def _side_by_side(sensors: dict[str, Path], cluster: str | None, job: Job) -> None:
    from flowjury.scoring.graph import available_threads

    stopped, runs = threading.Event(), list[Future]()
    with (
        ThreadPoolExecutor(max(available_threads(), 2)) as pool,
        workers_of(cluster),
        contextlib.ExitStack() as stack,
    ):
        stack.callback(stopped.set)
        for name, path in sensors.items():
            before = runs[-1] if runs else None
            archive = Archive(Traffic([path]), name, before, stopped)
            runs.append(pool.submit(_run, job, archive))
            archive.reading.wait()
            if any(run.done() and run.exception() for run in runs):
                break
        for run in runs:
            run.result()


def _run(job: Job, archive: Archive) -> None:
    try:
        job(archive)
    finally:
        archive.reading.set()


def _sensor_names(inputs: Sequence[Path]) -> list[str]:
    names = [path.resolve().name if path.name in ("", "..") else path.name for path in inputs]
    for path, name in zip(inputs, names, strict=True):
        if not path.exists():
            raise InputError(path, "with --sensors, each input is a folder or a file that exists")
        if names.count(name) > 1:
            raise InputError("--sensors", f"two inputs are named {name}: rename one, or link to it")
    return names
