"""Runs one stage of a pipeline on a thread of its own."""

import queue
import threading
from collections.abc import Iterator
from typing import Any, TypeVar

Item = TypeVar("Item")


def ahead(items: Iterator[Item], depth: int = 2) -> Iterator[Item]:
    """The same items, of which up to `depth` are made in the background before they are asked for.

    No item may be None. An error in the stage is raised where its item would have been.
    """
    made: queue.SimpleQueue[Any] = queue.SimpleQueue()
    free, stopped = threading.Semaphore(depth), threading.Event()

    def make() -> None:
        try:
            while (
                free.acquire() and not stopped.is_set() and (item := next(items, None)) is not None
            ):
                made.put(item)
            made.put(None)
        except BaseException as error:  # noqa: BLE001
            made.put(error)

    # A daemon, so that Ctrl-C ends a run whose reader is waiting on a silent pipe.
    threading.Thread(target=make, daemon=True).start()
    try:
        while (item := made.get()) is not None:
            if isinstance(item, BaseException):
                raise item
            free.release()
            yield item
    finally:
        stopped.set()
        free.release()
