"""Threads for kernels, which release the GIL. Results never depend on how many there are."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self, TypeVar

from flowjury.scoring.graph import available_threads

Result = TypeVar("Result")

WORTH_A_THREAD = 50_000  # cells of a table; less work is done before a thread wakes


def thread_count(n_jobs: int | None) -> int:
    """None is one thread, -1 is every core, -2 all but one."""
    jobs = n_jobs or 1
    return jobs if jobs > 0 else max(1, available_threads() + 1 + jobs)


class Threads:
    """A pool sized by `n_jobs`.

    >>> with Threads(2) as threads:
    ...     threads.map(abs, [-1, -2], cells=10**6)
    [1, 2]
    """

    def __init__(self, n_jobs: int | None) -> None:
        self.count = thread_count(n_jobs)
        self._pool = ThreadPoolExecutor(self.count)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)

    def map(self, job: Callable[[Any], Result], items: Iterable[Any], cells: int) -> list[Result]:
        """`job` of each item, in order. `cells` is about how much all the jobs read."""
        parallel = self.count > 1 and cells >= WORTH_A_THREAD
        return list(self._pool.map(job, items) if parallel else map(job, items))
