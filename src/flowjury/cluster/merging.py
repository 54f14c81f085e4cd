"""The shards' records as one meter would have reported them.

A meter numbers flows as they start, and gives each the slot that was freed last. In each tick it
reports new flows by id, then the others by slot. Replaying that takes no packet but the first.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from flowjury.cluster.arrays import joined, unpacked
from flowjury.cluster.decoding import NeedsOneProcess
from flowjury.cluster.naming import Named, Naming
from flowjury.cluster.shards import EVENT, UNKNOWN_NAME, Metered
from flowjury.flows.meter import BATCH_RECORDS, MAX_FLOWS
from flowjury.flows.records import FLOW
from flowjury.kernel import kernel
from flowjury.packets.layout import PACKET
from flowjury.packets.names import NameBook

_OPEN = np.dtype([(name, "i8") for name in ("shard_id", "id", "slot", "name", "provoked")])
_REPORT = np.dtype(
    [("clock", "f8"), ("flow", "i8"), ("provoked", "i8"), ("opens", "?"), ("closes", "?")],
    align=True,
)
_SLOTS = np.dtype([("used", "i8"), ("free", "i8")])
_NO_SLOT = -1
_BEFORE_ANY_SLOT = -1 << 62


class Merger:
    def __init__(self, book: NameBook) -> None:
        self.flows = 0
        self._book = book
        self._open = np.zeros(0, _OPEN)
        self._slots, self._free_slots = np.zeros(1, _SLOTS), np.zeros(MAX_FLOWS, np.int64)

    def merge(self, shards: Sequence[Metered], named: Sequence[Named]) -> Iterator[np.ndarray]:
        """One round's batches of records."""
        full = NeedsOneProcess(f"over {MAX_FLOWS:,} flows are open at once")
        if any(shard.evicted for shard in shards):
            raise full
        starts = joined((shard.starts for shard in shards), EVENT)
        by_number = starts["number"].argsort()
        firsts = unpacked((shard.first_packets for shard in shards), PACKET).take(by_number)
        starts, known = starts.take(by_number), len(self._open)
        flows = self._with_new(starts)
        records = unpacked((shard.records for shard in shards), FLOW)
        events, reports = _events(starts, shards), _reports(records)
        by_id = flows["shard_id"].argsort()
        for ids in (events["flow"], reports["flow"]):
            ids[:] = by_id[flows["shard_id"][by_id].searchsorted(ids)]
        order = reports["clock"].argsort(kind="stable")
        if not _replay(self._slots, self._free_slots, flows, events, reports, order):
            raise full
        naming = Naming(self._book, named, starts["number"], firsts)
        for at in range(0, len(order), BATCH_RECORDS):
            rows = order[at : at + BATCH_RECORDS]
            naming.read_until(reports["clock"][rows[-1]], flows["name"][known:])
            yield _final(records.take(rows), reports.take(rows), flows)
        naming.read_until(np.inf, flows["name"][known:])
        self._open = np.delete(flows, reports["flow"][reports["closes"]])

    def _with_new(self, starts: np.ndarray) -> np.ndarray:
        new = np.zeros(len(starts), _OPEN)
        new["shard_id"], new["slot"] = starts["flow"], _NO_SLOT
        new["id"] = self.flows + np.arange(len(new))
        self.flows += len(new)
        return joined([self._open, new], _OPEN)


def _events(starts: np.ndarray, shards: Sequence[Metered]) -> np.ndarray:
    """Each flow's start and then its ICMP errors whose quoted flow another shard has found."""
    errors = joined((shard.errors for shard in shards), EVENT)
    found = np.isin(errors["number"], np.concatenate([shard.provoked for shard in shards]))
    events = joined([starts, errors[found]], EVENT)
    return events.take(events["number"].argsort(kind="stable"))


def _reports(records: np.ndarray) -> np.ndarray:
    reports = np.zeros(len(records), _REPORT)
    reports[["clock", "flow", "opens", "closes"]] = records[["clock", "id", "opens", "closes"]]
    return reports


def _final(records: np.ndarray, reports: np.ndarray, flows: np.ndarray) -> np.ndarray:
    flows = flows.take(reports["flow"])
    records["id"], records["slot"] = flows["id"], flows["slot"]
    records["name"] = np.where(records["name"] == UNKNOWN_NAME, flows["name"], records["name"])
    records["unprovoked_errors"] -= reports["provoked"]
    return records


@kernel(allocates=True)
def _replay(
    slots: np.ndarray,
    free_slots: np.ndarray,
    flows: np.ndarray,
    events: np.ndarray,
    reports: np.ndarray,
    order: np.ndarray,
) -> bool:
    """Give flows their slots, and finish `order`, which is by clock. False if the slots run out."""
    done = first = 0
    while first < len(order):
        tick, last = reports[order[first]].clock, first
        done = _happen(slots, free_slots, flows, events, done, tick)
        if done < 0:
            return False
        while last < len(order) and reports[order[last]].clock == tick:
            last += 1
        rows, ranks = order[first:last].copy(), np.empty(last - first, np.int64)
        for place in range(len(rows)):
            report = reports[rows[place]]
            flow = flows[report.flow]
            ranks[place] = _BEFORE_ANY_SLOT + flow.id if report.opens else flow.slot
        for place in ranks.argsort():
            report = reports[rows[place]]
            order[first], report.provoked = rows[place], flows[report.flow].provoked
            first += 1
            if report.closes:
                free_slots[slots[0].free] = flows[report.flow].slot
                slots[0].free += 1
    return _happen(slots, free_slots, flows, events, done, np.inf) >= 0


@kernel
def _happen(
    slots: np.ndarray,
    free_slots: np.ndarray,
    flows: np.ndarray,
    events: np.ndarray,
    done: int,
    tick: float,
) -> int:
    """Go on through the events before a tick. Returns the next one, or -1 for a full table."""
    counts = slots[0]
    while done < len(events) and events[done].clock < tick:
        flow = flows[events[done].flow]
        if flow.slot != _NO_SLOT:
            flow.provoked += 1
        elif counts.free:
            counts.free -= 1
            flow.slot = free_slots[counts.free]
        elif counts.used < len(free_slots):
            flow.slot = counts.used
            counts.used += 1
        else:
            return -1
        done += 1
    return done
