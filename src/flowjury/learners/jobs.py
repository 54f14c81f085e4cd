"""Independent fits, which a cluster can take over. Without one they run here, through joblib."""

import contextlib
import contextvars
import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from joblib import Parallel, delayed

from flowjury.learners import progress
from flowjury.learners.ensembles.composite import repeatable_sums

Item = TypeVar("Item")
Result = TypeVar("Result")
Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]

_elsewhere: contextvars.ContextVar[Mapper | None] = contextvars.ContextVar("jobs", default=None)


@contextlib.contextmanager
def run_by(mapper: Mapper | None) -> Iterator[None]:
    """Within the block, `each` gives its work to a function that acts like `map`.

    It is no joblib backend, since that would also send away the trees of each forest.
    """
    token = _elsewhere.set(mapper)
    try:
        yield
    finally:
        _elsewhere.reset(token)


def each(
    name: str, job: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None = 1
) -> Iterator[Result]:
    """Each item's result in order, as a task of this name. No job may change what another reads.

    A lone job runs here, so that the jobs inside it can be spread.

    >>> list(each("squares", lambda n: n * n, [1, 2, 3]))
    [1, 4, 9]
    """
    items = list(items)
    elsewhere = _elsewhere.get() if len(items) > 1 else None
    with progress.task(name, len(items)) as task:
        if elsewhere:
            results = elsewhere(functools.partial(_away, job), items)
        else:
            here = Parallel(n_jobs or 1, backend="threading", return_as="generator")
            results = here(map(delayed(job), items))
        for result in results:
            task.advance()
            yield result


def _away(job: Callable[[Item], Result], item: Item) -> Result:
    """The caller may hold BLAS to one thread, and that does not reach another process."""
    with repeatable_sums():
        return job(item)
