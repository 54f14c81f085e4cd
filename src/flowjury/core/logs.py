"""Silences a logger for a while."""

import contextlib
import logging
from collections.abc import Iterator


@contextlib.contextmanager
def muted(logger: str, below: int) -> Iterator[None]:
    log = logging.getLogger(logger)
    level = log.level
    log.setLevel(below)
    try:
        yield
    finally:
        log.setLevel(level)
