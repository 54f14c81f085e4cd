"""The hosts at risk, and one host's history."""

import collections
import ipaddress
import math
from dataclasses import replace

import numpy as np

from flowjury.console import risk, samples
from flowjury.console.charts import ActivityChart
from flowjury.console.query import EVERY_STATUS
from flowjury.console.rendering import Page
from flowjury.console.snapshot import Snapshot
from flowjury.console.timeline import TimelineChart
from flowjury.flows.addresses import within
from flowjury.flows.batch import Flows
from flowjury.store import blocks, incidents, summaries
from flowjury.store.incidents import Filter

HOSTS, HISTORY, SERVICES, LANES = 100, 25, 5, 12

_READ_FLOWS = 200
_RARE = 0.02


def hosts(store: Snapshot) -> Page:
    ranked = risk.riskiest(store.db, Filter())
    values = {"hosts": ranked[:HOSTS], "total": len(ranked), "weighed": risk.WEIGHED}
    return Page("hosts", "Hosts", values)


def host(store: Snapshot, address: str, page: int = 1) -> Page:
    every = Filter(host=address, severity="low", statuses=EVERY_STATUS)
    total, first, last = summaries.span(store.db, every)
    pages = max(math.ceil(total / HISTORY), 1)
    page = min(page, pages)
    ids = summaries.latest(store.db, every, HISTORY, (page - 1) * HISTORY)
    history = [incidents.get(store.db, each) for each in ids]
    values = {
        "address": address,
        "names": sorted({s.incident.names.get(address, "") for s in history} - {""}),
        "total": total,
        "first": first,
        "last": last,
        "tally": summaries.tally(store.db, replace(every, statuses=("open",))),
        "timeline": TimelineChart.of(history) if 0 < total <= LANES else None,
        "activity": ActivityChart.read(store.db, every, first, last) if total > LANES else None,
        "history": history,
        "page": page,
        "pages": pages,
        "calls": _services(store.recent, address, "src"),
        "answers": _services(store.recent, address, "dst"),
        "blocks": blocks.find(store.db, address, limit=HISTORY),
        "sensor": store.sensor,
    }
    return Page("host", address, values)


def _services(recent: Flows, address: str, end: str) -> list[tuple[str, float]]:
    """The commonest services in the host's flows, each with its share of them."""
    own = within(recent[f"{end}_hi"], recent[f"{end}_lo"], ipaddress.ip_network(address))
    places = np.flatnonzero(own)
    places = places[:: 1 + len(places) // _READ_FLOWS]
    counts = collections.Counter(samples.row(recent, place).service for place in places.tolist())
    common = [pair for pair in counts.most_common(SERVICES) if pair[1] >= _RARE * len(places)]
    rest = len(places) - sum(count for _, count in common)
    return [(name, count / len(places)) for name, count in (*common, ("Other", rest)) if count]
