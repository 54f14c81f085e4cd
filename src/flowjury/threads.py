"""Runs one stage of a pipeline on a thread of its own."""

import collections
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")


def ahead(items: Iterator[Item], depth: int = 2) -> Iterator[Item]:
    """The same items, of which up to `depth` are made in the background before they are asked for.

    No item may be None. An error in the stage is raised where its item would have been.
    """
    pool = ThreadPoolExecutor(1)
    try:
        coming = collections.deque(pool.submit(next, items, None) for _ in range(depth))
        while (item := coming.popleft().result()) is not None:
            coming.append(pool.submit(next, items, None))
            yield item
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
