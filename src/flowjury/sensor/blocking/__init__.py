"""Blocks addresses with nftables, when told to and when it is safe.

The store says what should be blocked, and `Blocker.act` makes the kernel agree. A block is stored
before it takes effect, and is marked as lifted only once the kernel has let go of it. Anyone who
can write the store can write its rows, so each must pass the `safety_checks` as long as it lasts.
The sensor's own blocks come from `verify`, never from the incidents that users see.
"""

from flowjury.sensor.blocking.blocker import Blocker
from flowjury.sensor.blocking.settings import BlockSettings

__all__ = ["BlockSettings", "Blocker"]
