"""Folds incidents that are one event.

Many sources may do the same thing to the same hosts at the same time, as in a scan with decoys. And
anomalies that look alike are a family. Past the capped lists, a folded count is a lower bound.
"""

import collections
from collections.abc import Iterator, Sequence

import numpy as np

from flowjury.detection.ballot import CALLS_HOME, Rule
from flowjury.detection.evidence import LISTED, Entry

CROWD = 3

_ADDED = ["flows", "packets", "bytes", "refusals", "queries", "closed", "votes"]
_ADDED += ["inbound", "outbound", "internal", "fragmented"]


def fold_crowds(entries: Sequence[Entry], rules: Sequence[Rule]) -> Iterator[Entry]:
    alike: dict[tuple, list[Entry]] = collections.defaultdict(list)
    for entry in sorted(entries, key=lambda entry: entry.record["first_seen"]):
        record, rule = entry.record, rules[entry.record["rule"]]
        if rule.juror != "profile" and "src" in rule.group and record["targets"] <= LISTED:
            targets = frozenset(record["target_list"][["high", "low"]].tolist())
            port = int(record["port_list"][0]) if "dst_port" in rule.group else None
            alike[rule.kind, int(record["protocol"]), targets, port, bool(record["level"])].append(
                entry
            )
        else:
            yield entry
    for group in alike.values():
        for run in _overlapping(group):
            yield from [_folded(run)] if len(run) >= CROWD else run


def one_for_each_channel(entries: Sequence[Entry], rules: Sequence[Rule]) -> Iterator[Entry]:
    """A channel that is regular at times is a beacon and a command channel. Keep the larger."""
    channels: dict[tuple, list[Entry]] = collections.defaultdict(list)
    for entry in sorted(entries, key=lambda entry: entry.record["first_seen"]):
        record = entry.record
        if rules[record["rule"]].kind in CALLS_HOME and record["level"] and record["targets"] == 1:
            ends = (
                record[f"{end}_list"][["high", "low"]][0].item() for end in ("source", "target")
            )
            channels[*ends, int(record["port_list"][0])].append(entry)
        else:
            yield entry
    for group in channels.values():
        yield from (max(run, key=lambda e: e.record["flows"]) for run in _overlapping(group))


def _overlapping(entries: list[Entry]) -> Iterator[list[Entry]]:
    run, until = [entries[0]], entries[0].record["last_seen"]
    for entry in entries[1:]:
        if entry.record["first_seen"] > until:
            yield run
            run = []
        run.append(entry)
        until = max(until, entry.record["last_seen"])
    yield run


def fold_families(entries: Sequence[Entry], families: np.ndarray) -> Iterator[Entry]:
    """One entry for each family's alarms, and one for its low incidents."""
    kin: dict[tuple[int, int], list[Entry]] = collections.defaultdict(list)
    for entry, family in zip(entries, families.tolist(), strict=True):
        kin[family, int(entry.record["level"])].append(entry)
    return map(_folded, kin.values())


def _folded(run: list[Entry]) -> Entry:
    """The first one's id and the worst one's words, with the sums and unions of all."""
    records = np.array([entry.record for entry in run])
    worst = max(
        run, key=lambda e: (e.record["outcome_end"] > 0, e.record["level"], e.record["flows"])
    )
    record = worst.record.copy()
    for name in ("key", "origin"):
        record[name] = records[records["first_seen"].argmin()][name]
    for name in _ADDED:
        record[name] = records[name].sum(axis=0)
    record["first_seen"] = records["first_seen"].min()
    record["last_seen"] = records["last_seen"].max()
    if (records["protocol"] != record["protocol"]).any():
        record["protocol"] = -1
    for which in ("source", "target", "port", "open_port"):
        listed = np.concatenate([r[f"{which}_list"][: r[f"{which}s"]] for r in records])
        values = listed[["high", "low"]] if listed.dtype.names else listed
        distinct = listed[np.unique(values, return_index=True)[1]]
        record[f"{which}_list"][: len(distinct)] = distinct[:LISTED]
        record[f"{which}s"] = max(len(distinct), records[f"{which}s"].max())
    return Entry(record, worst.values, tuple(serial for e in run for serial in e.serials))
