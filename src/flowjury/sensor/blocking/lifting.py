"""Lifts blocks at once, whether or not a sensor is running."""

import sqlite3

from flowjury.errors import InputError
from flowjury.sensor.blocking import nftables
from flowjury.sensor.blocking.commands import CommandError
from flowjury.store import blocks
from flowjury.store.database import transaction


def lift(db: sqlite3.Connection, address: str | None, now: float) -> dict[str, str]:
    """Of one address, or all. Returns what was done about each.

    The kernel goes first, so that a store that is full cannot keep anyone out.
    """
    wanted = None if address is None else [blocks.parse_address(address)]
    tag, failure, done = nftables.stored_tag(db), "", {}
    try:
        done = dict.fromkeys(map(str, nftables.remove(tag, wanted) if tag else ()), "lifted")
    except CommandError as error:
        failure = str(error)
    try:
        with transaction(db):
            for block in blocks.ask_to_lift(db, address, now):
                if block.state == "lifted":
                    done.setdefault(block.address, "cancelled")
                elif failure:
                    done[block.address] = f"still blocked: {failure}"
                else:
                    blocks.move(db, block, "lifted", blocks.BY_ANALYST, now)
                    done[block.address] = "lifted"
    except sqlite3.OperationalError as error:
        if failure:
            raise InputError("blocks", f"nothing was lifted: {failure}, and {error}") from error
        cause = f"lifted in the firewall, but a sensor may put them back: {error}"
        raise InputError("blocks", cause) from error
    return done
