"""Holds batches back until the home network is known, so that all directions are right."""

import collections
from collections.abc import Iterator
from typing import TYPE_CHECKING, cast

from flowjury.detection.home_net import Home
from flowjury.flows.batch import CONN, Flows

if TYPE_CHECKING:
    from flowjury.protocols.batch import EventBatch

MAX_EVENT_BYTES = 1 << 26


class HomeWait:
    def __init__(self) -> None:
        self._held: collections.deque[Flows] = collections.deque()
        self._event_bytes = 0.0

    def ready(self, home: Home, batch: Flows) -> Iterator[Flows]:
        """Take one more batch, and give those that need wait no longer."""
        home.see(batch)
        self._held.append(batch)
        if batch.event != CONN and not home.is_known:
            self._event_bytes += cast("EventBatch", batch).events.frame.estimated_size()
        # A few flows can carry any number of events, and then the best guess so far must do.
        if home.is_known or self._event_bytes > MAX_EVENT_BYTES:
            yield from self.rest(home)

    def rest(self, home: Home) -> Iterator[Flows]:
        home.update()
        self._event_bytes = 0
        while self._held:
            yield self._held.popleft()
