"""A note every few seconds while a fit runs. A short fit says nothing."""

import contextlib
import logging
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass

INTERVAL = 5.0
_DEPTH = 3


@dataclass(eq=False)
class Progress:
    name: str
    total: int | None
    done: int = 0

    def advance(self) -> None:
        self.done += 1

    def __str__(self) -> str:
        return self.name if self.total is None else f"{self.name} {self.done}/{self.total}"


_lock = threading.Lock()
_running: list[Progress] = []


@contextlib.contextmanager
def task(name: str, total: int | None = None) -> Iterator[Progress]:
    """Mark a piece of work. Add to `done` as it goes. The outermost task reports for all."""
    current, finished = Progress(name, total), threading.Event()
    with _lock:
        if not _running:
            threading.Thread(target=_report, args=(finished,), daemon=True).start()
        _running.append(current)
    try:
        yield current
    finally:
        finished.set()
        with _lock:
            _running.remove(current)


def _report(finished: threading.Event) -> None:
    start = time.monotonic()
    while not finished.wait(max(INTERVAL, (time.monotonic() - start) / 10)):
        with _lock:
            tasks = ", ".join(map(str, _running[:_DEPTH]))
        if tasks:
            logging.getLogger("flowjury").info(
                f"Fitting, {time.monotonic() - start:.0f} s: {tasks}"
            )
