"""Keeps the store from growing for ever. SQLite reuses the room of what is deleted."""

import json
import sqlite3
from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from flowjury.strict import Strict

_AT_ONCE = 1000  # incidents, so that one call takes little time

Days = Annotated[float, Field(gt=0, allow_inf_nan=False)]

_MAY_GO = """number NOT IN (SELECT incident FROM verdicts)
    AND number NOT IN (SELECT incident FROM outbox WHERE output IN
        (SELECT value FROM json_each(:outputs)))"""


class Retention(Strict):
    """Days count from when an incident was last stored. Past `incidents`, the low ones go first."""

    days: Days = 90
    low_days: Days = 7
    incidents: Annotated[int, Field(ge=1)] = 100_000


def prune(db: sqlite3.Connection, kept: Retention, outputs: Sequence[str], now: float) -> None:
    """An incident stays if it has a verdict, or if one of `outputs` has yet to take it."""
    limits = {
        "old": now - kept.days * 86400,
        "old_for_low": now - min(kept.days, kept.low_days) * 86400,
        "outputs": json.dumps(list(outputs)),
        "count": _AT_ONCE,
    }
    chosen = "DELETE FROM incidents WHERE number IN (SELECT number FROM incidents WHERE {})"
    aged = "updated < iif(severity, :old, :old_for_low)"
    db.execute(chosen.format(f"{aged} AND {_MAY_GO} LIMIT :count"), limits)
    excess = db.execute("SELECT count(*) FROM incidents").fetchone()[0] - kept.incidents
    if excess > 0:
        least = f"{_MAY_GO} ORDER BY severity > 0, updated LIMIT :count"
        db.execute(chosen.format(least), limits | {"count": min(excess, _AT_ONCE)})
    db.execute("DELETE FROM traffic WHERE updated < :old", limits)
    db.execute("DELETE FROM blocks WHERE coalesce(until, made) < :old", limits)
