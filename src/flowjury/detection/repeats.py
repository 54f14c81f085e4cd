"""Drops a model's incidents that only repeat a signature's alarm."""

from collections.abc import Iterator, Sequence

import numpy as np

from flowjury.detection.ballot import CALLS_HOME, Rule
from flowjury.detection.evidence import LISTED, Entry


def without_repeats(entries: Sequence[Entry], rules: Sequence[Rule]) -> Iterator[Entry]:
    """A repeat is of the same kind, hosts and time, or has lost most of its records to signatures.

    A class that no signature has, such as a binary model's, may hold several attacks, and stays.
    """
    known = {_kind(rule) for rule in rules if rule.juror == "signatures"}
    told: dict[tuple, list[np.void]] = {}
    for record, _, _ in entries:
        rule = rules[record["rule"]]
        if rule.juror == "signatures" and record["level"]:
            for host in _hosts(record, "source") | _hosts(record, "target"):
                told.setdefault((_kind(rule), host), []).append(record)
    for entry in entries:
        record, rule = entry.record, rules[entry.record["rule"]]
        if rule.juror == "classifiers" and _kind(rule) in known:
            hosts = _hosts(record, "source" if "src" in rule.group else "target")
            alike = (other for host in hosts for other in told.get((_kind(rule), host), ()))
            lost = 2 * record["lost_records"] >= record["records"]
            if lost or any(_is_same_event(record, other) for other in alike):
                continue
        yield entry


def _kind(rule: Rule) -> str:
    return CALLS_HOME[0] if rule.kind in CALLS_HOME else rule.kind


def _hosts(record: np.void, end: str) -> set[tuple[int, int]]:
    return set(record[f"{end}_list"][["high", "low"]][: record[f"{end}s"]].tolist())


def _is_same_event(one: np.void, other: np.void) -> bool:
    """Lists that are full may have left out the hosts that they share."""
    overlap = one["first_seen"] <= other["last_seen"] and other["first_seen"] <= one["last_seen"]
    return overlap and all(
        _hosts(one, end) & _hosts(other, end) or max(one[f"{end}s"], other[f"{end}s"]) > LISTED
        for end in ("source", "target")
    )
