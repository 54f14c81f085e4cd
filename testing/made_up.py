"""Incidents with no traffic behind them."""

import datetime
from dataclasses import replace

from flowjury.detection.incidents.incident import Incident
from testing.craft import CLIENT, SERVER, START

_TIME = datetime.datetime.fromtimestamp(START, datetime.UTC)
_PLAIN = Incident(
    *("0", 1, "port_scan", "medium", (), (), _TIME, _TIME, 10, ("signatures",), "A reason.", "ip"),
    *("internal", "tcp", (), (), 0, 0, 0, 10, 400, {}, None, (), (), ()),
)


def hosts(count, block="10.9.9"):
    return tuple(f"{block}.{n + 1}" for n in range(count))


def incident(id="0", sources=(CLIENT,), targets=(SERVER,), ports=(22,), **fields):
    """The lists are capped as a real one's are."""
    lists = {"source": sources, "target": targets, "port": ports}
    counts = {f"{name}_count": len(values) for name, values in lists.items()}
    capped = {f"{name}s": tuple(values[:32]) for name, values in lists.items()}
    return replace(_PLAIN, id=id, **capped | counts | fields)
