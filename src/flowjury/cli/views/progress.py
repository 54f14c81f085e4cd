"""A line on the terminal that shows how far a long read has come."""

import sys
import time
from collections.abc import Iterator

from flowjury.core.wording import counted
from flowjury.flows.batch import Flows
from flowjury.readers.traffic import Traffic

_INTERVAL = 0.5
_CLEAR_LINE = "\r\x1b[K"


def amount_read(traffic: Traffic) -> str:
    flows = counted(traffic.flows, "flow")
    return flows if traffic.packets is None else f"{counted(traffic.packets, 'packet')}, {flows}"


def with_progress(traffic: Traffic, batches: Iterator[Flows]) -> Iterator[Flows]:
    if not sys.stderr.isatty():
        yield from batches
        return
    shown = time.monotonic()
    try:
        for flows in batches:
            if time.monotonic() - shown > _INTERVAL:
                shown = time.monotonic()
                print(f"{_CLEAR_LINE}{amount_read(traffic)}\r", end="", file=sys.stderr, flush=True)
            yield flows
    finally:
        print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)
