"""Carries open incidents from one ledger to the next: after a restart, or when the jury changes.

An incident keeps its id and its counts. After a crash, a host or port that is past its capped lists
and is met again may count twice.
"""

import collections
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from flowjury.core.lru_table import claim
from flowjury.detection.incidents.records import INCIDENT, recall_listed
from flowjury.detection.incidents.table import HISTORY, Ledger, name_ids
from flowjury.detection.juror import Rule


class Open(NamedTuple):
    """record: its `row`, its `incident`, and the `values` of its exemplar by feature."""

    serial: int
    rule: str
    record: np.void
    names: dict[int, str]


def _rule_names(rules: Sequence[Rule]) -> list[str]:
    """Names that stay the same when other rules come and go."""
    met: collections.Counter[str] = collections.Counter()
    names = []
    for rule in rules:
        name = " ".join([rule.juror, rule.kind, "+".join(rule.scope), "+".join(rule.group)])
        met[name] += 1
        names.append(f"{name} {met[name]}")
    return names


def export(ledger: Ledger, rows: np.ndarray, clock_zero: float) -> list[Open]:
    """The incidents in `rows`, with `clock_zero` added to make their clocks times of day."""
    values = [(name, "f8") for name in ledger.features]
    records = np.zeros(len(rows), [("row", "i8"), ("incident", INCIDENT), ("values", values)])
    records["row"], records["incident"] = rows, ledger.books.incidents[rows]
    records["incident"]["last_trigger"] += clock_zero
    for column, name in enumerate(ledger.features):
        records["values"][name] = ledger.values[rows, column]
    rules, incidents = _rule_names(ledger.rules), records["incident"]
    return [
        Open(
            int(incidents["serial"][at]),
            rules[incidents["rule"][at]],
            records[at],
            {key: ledger.names.get(key, "") for key in name_ids(incidents[at : at + 1])},
        )
        for at in range(len(rows))
    ]


def restore(ledger: Ledger, incidents: Iterable[Open]) -> None:
    """Fill a new ledger. An incident whose rule it does not have is left behind."""
    books, rules = ledger.books, {name: n for n, name in enumerate(_rule_names(ledger.rules))}
    counters = books.counters[0]
    for serial, rule, record, names in sorted(incidents, key=lambda open_: open_.serial):
        counters["serial"] = serial
        saved, row = record["incident"], record["row"]
        if rule not in rules or saved["trigger"] > len(ledger.rules[rules[rule]].triggers):
            continue
        incident = books.incidents[row]
        for field in set(saved.dtype.names) & set(INCIDENT.names or ()):
            incident[field] = saved[field]
        incident["rule"] = rules[rule]
        kept = dict(zip(record["values"].dtype.names, record["values"].tolist(), strict=True))
        ledger.values[row] = [kept.get(name, np.nan) for name in ledger.features]
        ledger.names |= names
        books.groups[claim(books.group_slots, incident["key"], 0.0)[0]] = row
        recall_listed(incident, books.seen)
    free = np.setdiff1d(books.free_rows, np.flatnonzero(ledger.used["serial"]))[::-1]
    books.free_rows[: len(free)], counters["free"] = free, len(free)


def inherit(ledger: Ledger, old: Ledger) -> None:
    """As `restore`, in the same run: flows that are still open go on counting where they did."""
    restore(ledger, export(old, np.flatnonzero(old.used["serial"]), 0.0))
    for name in ("serial", "position"):
        ledger.books.counters[0][name] = old.books.counters[0][name]
    kept = {name: getattr(old.books, name) for name in ("seen", "first_marks", "flow_marks")}
    ledger.books = ledger.books._replace(**kept)
    ledger.parties, ledger.evicted = old.parties, old.evicted


def look_back(ledger: Ledger, most: int) -> dict[str, np.ndarray]:
    """Copies of the latest records that a trigger could draw in, and of how they wait."""
    counters = ledger.books.counters[0]
    places = ledger.latest(min(most, counters["position"])) % HISTORY
    return {
        "rows": ledger.books.history[places],
        "members": ledger.members[:, places],
        "dormant": ledger.dormant.copy(),
        "links": ledger.books.links[: counters["links"] + 1].copy(),
        "link count": np.array(counters["links"]),
    }


def restore_look_back(ledger: Ledger, saved: Mapping[str, np.ndarray]) -> None:
    """The ledger has the same rules and position as the one that was saved."""
    books, places = ledger.books, ledger.latest(len(saved["rows"])) % HISTORY
    # A chain must end at a record that was not saved.
    books.history["clock"][: books.counters[0]["position"] + 1] = -np.inf
    books.history[places], ledger.members[:, places] = saved["rows"], saved["members"]
    books.links[: len(saved["links"])], books.counters["links"] = (
        saved["links"],
        saved["link count"],
    )
    ledger.dormant &= saved["dormant"]
