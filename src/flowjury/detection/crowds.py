"""Folds the incidents of many sources that do the same thing to the same hosts at the same time.

A scan with decoys, or guessing from a botnet inside, is one event and not one for each source.
"""

import collections
from collections.abc import Iterator, Sequence

import numpy as np

from flowjury.detection.ballot import Rule
from flowjury.detection.evidence import LISTED, Entry

CROWD = 3

_ADDED = ["flows", "packets", "bytes", "refusals", "queries", "sources", "closed", "votes"]
_ADDED += ["inbound", "outbound", "internal", "fragmented"]


def fold_crowds(entries: Sequence[Entry], rules: Sequence[Rule]) -> Iterator[Entry]:
    alike: dict[tuple, list[Entry]] = collections.defaultdict(list)
    for entry in sorted(entries, key=lambda entry: entry.record["first_seen"]):
        record, rule = entry.record, rules[entry.record["rule"]]
        if rule.group == ("src",) and record["targets"] <= LISTED:
            targets = frozenset(record["target_list"][["high", "low"]].tolist())
            alike[rule.kind, int(record["protocol"]), targets].append(entry)
        else:
            yield entry
    for group in alike.values():
        for run in _overlapping(group):
            yield from [_folded(run)] if len(run) >= CROWD else run


def _overlapping(entries: list[Entry]) -> Iterator[list[Entry]]:
    run, until = [entries[0]], entries[0].record["last_seen"]
    for entry in entries[1:]:
        if entry.record["first_seen"] > until:
            yield run
            run = []
        run.append(entry)
        until = max(until, entry.record["last_seen"])
    yield run


def _folded(run: list[Entry]) -> Entry:
    """The first one's id and the worst one's words, with the sums and unions of all."""
    records = np.array([entry.record for entry in run])
    worst = max(run, key=lambda entry: (entry.record["outcome_end"] > 0, entry.record["level"]))
    record = worst.record.copy()
    for name in ("key", "origin", "first_seen"):
        record[name] = records[0][name]
    for name in _ADDED:
        record[name] = records[name].sum()
    record["last_seen"] = records["last_seen"].max()
    record["source_list"][: len(run)] = records["source_list"][:LISTED, 0]
    for which in ("port", "open_port"):
        ports = np.unique(np.concatenate([r[f"{which}_list"][: r[f"{which}s"]] for r in records]))
        record[f"{which}_list"][: len(ports)] = ports[:LISTED]
        record[f"{which}s"] = max(len(ports), records[f"{which}s"].max())
    return Entry(record, worst.quoted, tuple(records["serial"].tolist()))
