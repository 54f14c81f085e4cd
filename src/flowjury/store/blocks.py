"""Every block that was asked for, and what became of it.

Whoever can write the store may ask. Only a sensor makes a block, and it checks each row anew.
"""

import sqlite3
from dataclasses import astuple, dataclass, replace
from typing import Literal

from flowjury.store import incidents
from flowjury.store.user_input import parse_address

KEPT = 10_000  # rows, after which expired and refused ones go
BY_ANALYST = "an analyst lifted it"

State = Literal["requested", "active", "dry-run", "lifting", "lifted", "expired", "refused"]
LIVE: tuple[State, ...] = ("requested", "active", "dry-run", "lifting")


@dataclass(frozen=True)
class Block:
    """A `lifting` block is still in force. A `dry-run` one never was."""

    number: int
    address: str
    origin: str  # the key of an incident
    asked_by: Literal["sensor", "analyst"]
    reason: str
    state: State
    remark: str  # why it was refused or lifted
    made: float
    until: float | None  # when it ends or ended

    def state_at(self, now: float) -> State:
        """A block expires in the kernel even if no sensor is there to note it."""
        over = self.state in ("active", "dry-run", "lifting") and (self.until or 0) <= now
        return "expired" if over else self.state


def request(db: sqlite3.Connection, address: str, incident_key: str, now: float) -> Block:
    """Ask the sensor for a block. If the address has one, or one is asked for, return that."""
    address, incident = str(parse_address(address)), incidents.get(db, incident_key).incident
    for block in find(db, address, limit=1):
        if block.state_at(now) in ("requested", "active"):
            return block
    reason = f"{incident.kind}: {incident.reason}"
    return add(db, Block(0, address, incident.key, "analyst", reason, "requested", "", now, None))


def ask_to_lift(db: sqlite3.Connection, address: str | None, now: float) -> list[Block]:
    """Of one address, or all. Returns those concerned; any that is `lifting` is still in force."""
    wanted = None if address is None else str(parse_address(address))
    asked = []
    for block in live(db):
        if wanted not in (None, block.address) or block.state_at(now) == "expired":
            continue
        if block.state in ("active", "lifting"):
            asked.append(move(db, block, "lifting", BY_ANALYST, block.until))
        else:
            asked.append(move(db, block, "lifted", BY_ANALYST, now))
    return asked


def find(
    db: sqlite3.Connection, address: str | None = None, origin: str | None = None, limit: int = 200
) -> list[Block]:
    """Those that have not ended, and then the rest; the latest first."""
    terms = {"address = ?": address, "origin = ?": origin}
    given = {term: value for term, value in terms.items() if value is not None}
    rows = db.execute(
        f"SELECT * FROM blocks WHERE {' AND '.join(given) or 'TRUE'}"
        f" ORDER BY state IN {LIVE} DESC, number DESC LIMIT ?",
        [*given.values(), limit],
    )
    return [Block(*row) for row in rows]


def live(db: sqlite3.Connection) -> list[Block]:
    """Those that have not ended, the oldest first."""
    rows = db.execute(f"SELECT * FROM blocks WHERE state IN {LIVE}")
    return sorted((Block(*row) for row in rows), key=lambda block: block.number)


def add(db: sqlite3.Connection, block: Block) -> Block:
    db.execute("INSERT INTO blocks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", astuple(block)[1:])
    (number,) = db.execute("SELECT last_insert_rowid()").fetchone()
    db.execute(
        "DELETE FROM blocks WHERE number <= ? AND state IN ('expired', 'refused')", [number - KEPT]
    )
    return replace(block, number=number)


def move(
    db: sqlite3.Connection, block: Block, state: State, remark: str, until: float | None
) -> Block:
    """Change its state, unless someone else has since it was read."""
    db.execute(
        "UPDATE blocks SET state = ?, remark = ?, until = ? WHERE number = ? AND state = ?",
        [state, remark, until, block.number, block.state],
    )
    return replace(block, state=state, remark=remark, until=until)
