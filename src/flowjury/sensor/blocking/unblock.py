"""Lifts blocks at once, whether or not a sensor is running."""

import sqlite3
import time
from typing import Literal, NamedTuple

from flowjury.errors import InputError
from flowjury.sensor.blocking import nftables
from flowjury.sensor.blocking.commands import CommandError
from flowjury.store import blocks, health
from flowjury.store.database import transaction

SENSOR_SECONDS = 5.0  # how long a running sensor is given to do what this user may not

Outcome = Literal["lifted", "cancelled", "pending"]  # a request or a dry run is cancelled


class Lifted(NamedTuple):
    outcomes: dict[str, Outcome]  # by address
    failure: str  # why nftables could not be used, or empty


def lift(db: sqlite3.Connection, address: str | None) -> Lifted:
    """Of one address, or all. The kernel goes first, so that a full store keeps nobody out."""
    wanted = None if address is None else [blocks.parse_address(address)]
    tag, failure, now = nftables.stored_tag(db), "", time.time()
    outcomes: dict[str, Outcome] = {}
    try:
        outcomes |= {str(each): "lifted" for each in (nftables.remove(tag, wanted) if tag else ())}
    except CommandError as error:
        failure = str(error)
    try:
        with transaction(db):
            for block in blocks.ask_to_lift(db, address, now):
                if block.state == "lifted":
                    outcomes.setdefault(block.address, "cancelled")
                    continue
                outcomes[block.address] = "pending" if failure else "lifted"
                if not failure:
                    blocks.move(db, block, "lifted", blocks.BY_ANALYST, now)
    except sqlite3.OperationalError as error:
        done = f"nothing is lifted, as {failure}" if failure else "lifted until a sensor looks"
        raise InputError("blocks", f"{done}; the store cannot be written: {error}") from error
    if "pending" in outcomes.values():
        left = _left_by_sensor(db)
        outcomes |= {a: "lifted" for a in outcomes if outcomes[a] == "pending" and a not in left}
    return Lifted(outcomes, failure)


def sensor_runs(db: sqlite3.Connection) -> bool:
    latest = health.latest(db)
    return bool(latest and not latest.stopped and time.time() - latest.time < health.SILENT_AFTER)


def _left_by_sensor(db: sqlite3.Connection) -> set[str]:
    deadline = time.monotonic() + (SENSOR_SECONDS if sensor_runs(db) else 0)
    while True:
        left = {block.address for block in blocks.live(db) if block.state == "lifting"}
        if not left or time.monotonic() >= deadline:
            return left
        time.sleep(0.1)
