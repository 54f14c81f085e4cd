"""Incidents in order of rank, through a filter."""

import math
from dataclasses import replace

from flowjury.console.query import RANGES, Query
from flowjury.console.rendering import Page
from flowjury.console.snapshot import Snapshot
from flowjury.detection.juror import SEVERITIES
from flowjury.errors import InputError
from flowjury.store import incidents, summaries

PAGE_SIZE = 50


def listing(store: Snapshot, query: Query, size: int = PAGE_SIZE) -> Page:
    """A bad filter gives the same page with the cause, so that it can be put right."""
    form = {"query": query, "ranges": RANGES, "kinds": summaries.kinds(store.db)}
    try:
        wanted, page = query.filter(store.latest), query.page_number()
    except InputError as error:
        return Page("incidents", "Incidents", form | {"error": str(error)}, 400)
    tally = summaries.tally(store.db, replace(wanted, severity="low"))
    total = sum(tally[SEVERITIES.index(wanted.severity) :])
    pages = max(math.ceil(total / size), 1)
    page = min(page, pages)
    values = {
        "error": None,
        "found": incidents.find(store.db, wanted, size, (page - 1) * size) if total else [],
        "total": total,
        "milder": sum(tally) - total,
        "page": page,
        "pages": pages,
    }
    return Page("incidents", "Incidents", form | values)
