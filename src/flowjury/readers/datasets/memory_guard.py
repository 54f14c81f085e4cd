"""Refuses a table that will not fit in memory, before the system has to end the process."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from flowjury.core.decompress import Allowance
from flowjury.errors import InputError

if TYPE_CHECKING:
    import polars as pl

    from flowjury.readers.source import Source

HELD = Allowance("bytes of table", 256 << 20, 2000)

_SMALL = 1 << 24
_TEXT_CELL = 16  # bytes that Polars leaves out of its estimate
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def gathered(frames: Iterable["pl.DataFrame"], source: "Source") -> list["pl.DataFrame"]:
    """All the frames of one input, if they fit."""
    kept, size = [], 0
    for frame in frames:
        kept.append(frame)
        size += size_of(frame)
        HELD.check(size, source.stored, source.name)
        require_room(size, source.name)
    return kept


def size_of(frame: "pl.DataFrame") -> int:
    texts = sum(dtype.to_python() is str for dtype in frame.dtypes)
    return int(frame.estimated_size()) + _TEXT_CELL * len(frame) * texts


def require_room(held: int, name: str, to_come: int = 0) -> None:
    """Whatever uses a table makes a copy of it, so as much must stay free as it takes."""
    size = held + to_come
    if size > _SMALL and size + to_come > min(_free_bytes()):
        cause = f"does not fit in memory: {size / 1e6:,.0f} MB of it is over half of what is free"
        raise InputError(name, f"{cause}; give a part of it")


def _free_bytes() -> Iterator[int]:
    """By the machine's memory, and by each limit on this process."""
    import psutil

    yield psutil.virtual_memory().available
    if sys.platform == "linux":
        process = psutil.Process()
        used = process.memory_info()
        for limit, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (most := process.rlimit(limit)[0]) != psutil.RLIM_INFINITY:
                yield most - taken
        for path in filter(Path.exists, map(Path, _CONTAINER_LIMITS)):
            if (text := path.read_text().strip()).isdigit():
                yield int(text) - used.rss
