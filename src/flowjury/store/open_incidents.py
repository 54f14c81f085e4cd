"""The table's records of incidents that may still grow, from which a sensor starts again."""

import json
import sqlite3
from collections.abc import Iterable, Sequence

from flowjury.detection.incidents.snapshot import Open
from flowjury.store.flows import layout_of, pack, unpack


def save(db: sqlite3.Connection, changed: Sequence[Open], gone: Iterable[int]) -> None:
    db.executemany("DELETE FROM open_incidents WHERE serial = ?", [(serial,) for serial in gone])
    if changed:
        layout = layout_of(db, changed[0].record.dtype)
        rows = [
            (serial, rule, layout, pack(record.tobytes()), json.dumps(names))
            for serial, rule, record, names in changed
        ]
        db.executemany("INSERT OR REPLACE INTO open_incidents VALUES (?, ?, ?, ?, ?)", rows)


def load(db: sqlite3.Connection) -> list[Open]:
    return [
        Open(
            serial,
            rule,
            unpack(db, layout, [record])[0],
            {int(key): name for key, name in json.loads(names).items()},
        )
        for serial, rule, layout, record, names in db.execute("SELECT * FROM open_incidents")
    ]
