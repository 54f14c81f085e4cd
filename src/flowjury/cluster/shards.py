"""A worker's later steps: dealing a piece's packets by flow key, and metering one shard of them.

An ICMP error is a packet of its own flow, and also marks the flow that it quotes. If those are in
different shards, the quoted one gets a copy, and the driver is told whether the flow was there.
"""

from typing import NamedTuple

import numpy as np

from flowjury.cluster.arrays import Packed, joined, packed, unpacked
from flowjury.flows.clock import Clock
from flowjury.flows.meter import Meter
from flowjury.flows.table import FlowTable
from flowjury.packets import layout
from flowjury.packets.capture import Packets
from flowjury.packets.layout import LOOKUP, PACKET

UNKNOWN_NAME = 1  # stands for what DNS said of a flow's target, which only the driver knows

PORTS = np.dtype([("number", "i8"), ("key", "i8"), ("src_port", "i4"), ("dst_port", "i4")])
EVENT = np.dtype([("number", "i8"), ("clock", "f8"), ("flow", "i8")])


class Past(NamedTuple):
    """What the pieces before mean for one piece."""

    packets: int
    clock: Clock
    fragments: np.ndarray  # of PORTS
    lookups: np.ndarray  # with their domain's tally


class Saved(NamedTuple):
    """A shard's table between rounds: the rows of each array that are in use."""

    rows: list[Packed]
    values: list[Packed]


class Metered(NamedTuple):
    """One shard's round. Flow ids are unique across shards, and not yet final."""

    saved: Saved
    evicted: int
    records: Packed
    starts: np.ndarray  # of EVENT, one for each new flow
    first_packets: Packed  # of those flows
    errors: np.ndarray  # of EVENT, one for each ICMP error
    provoked: np.ndarray  # numbers of other shards' errors that quote a flow of this one


def deal(decoded: np.ndarray, past: Past, shards: int) -> list[Packets]:
    """Each shard's packets, with their number in the archive as their `flow`."""
    packets = joined([decoded], PACKET)
    past.clock.stamp(packets)
    for field in ("key", "src_port", "dst_port"):
        packets[field][past.fragments["number"]] = past.fragments[field]
    hints, owners = packets["hints"].copy(), _shard_of(packets["key"], shards)
    quoted, errors = owners.copy(), np.flatnonzero(hints & layout.ICMP_ERROR)
    quoted[errors] = _shard_of(packets["digest"][errors], shards)
    hands = []
    for shard in range(shards):
        rows = np.flatnonzero((owners == shard) | (quoted == shard))
        hand = packets.take(rows)
        hand["flow"] = past.packets + rows
        hand["name"][hints[rows] & layout.OWN_NAME == 0] = UNKNOWN_NAME
        hand["hints"][owners[rows] != shard] = layout.QUOTE_ONLY
        asks = np.flatnonzero(hints[rows] & layout.DNS_QUERY)
        lookups = past.lookups.take(hand["lookup"][asks])
        hand["lookup"][asks] = np.arange(len(asks))
        hands.append(Packets(hand, lookups))
    return hands


def _shard_of(keys: np.ndarray, shards: int) -> np.ndarray:
    """By the bits that a meter's index does not use."""
    return ((keys >> 32 & 0xFFFFFF) * shards >> 24).astype(np.int16)


def meter_round(
    shard: int, shards: int, saved: Saved | None, tick: int | None, *hands: Packets
) -> Metered:
    """Meter the hands, and run the timers up to `tick`, or to the end for None."""
    meter = _Shard(saved)
    records: list[np.ndarray] = []
    starts, firsts, errors, provoked = [], [], [], []
    for hand in hands:
        packets, known = joined([hand.packets], PACKET), meter.flows
        records += meter.feed(packets, joined([hand.lookups], LOOKUP))
        ids, hints = packets["flow"].copy(), packets["hints"].copy()
        new = np.flatnonzero(np.diff(np.maximum.accumulate(ids.clip(known - 1)), prepend=known - 1))
        starts.append(_events(hand.packets, new, ids))
        firsts.append(packets.take(new))
        errors.append(_events(hand.packets, np.flatnonzero(hints & layout.ICMP_ERROR), ids))
        provoked.append(hand.packets["flow"][(hints == layout.QUOTE_ONLY) & (ids >= 0)])
    records += meter.finish() if tick is None else meter.flush(tick)
    for ids in (*(r["id"] for r in records), *(events["flow"] for events in starts + errors)):
        ids[:] = ids * shards + shard
    return Metered(
        meter.saved(),
        meter.evicted,
        packed(records),
        joined(starts, EVENT),
        packed(firsts),
        joined(errors, EVENT),
        joined(provoked, np.dtype(np.int64)),
    )


def _events(dealt: np.ndarray, rows: np.ndarray, ids: np.ndarray) -> np.ndarray:
    events = np.empty(len(rows), EVENT)
    events["number"], events["clock"] = dealt["flow"][rows], dealt["clock"][rows]
    events["flow"] = ids[rows]
    return events


class _Shard(Meter):
    def __init__(self, saved: Saved | None) -> None:
        super().__init__()
        for array, rows, values in zip(self._table, *saved, strict=True) if saved else ():
            array.put(unpacked([rows], np.dtype(np.int64)), unpacked([values], array.dtype))

    def saved(self) -> Saved:
        table, counters = self._table, self._counters
        open_slots = np.ones(counters["used"], bool)
        open_slots[table.free_slots[: counters["free"]]] = False
        rows = [
            np.flatnonzero(open_slots if array is table.flows else array != blank)
            for array, blank in zip(table, FlowTable.empty(len(table.queue)), strict=True)
        ]
        values = [packed([array.take(used)]) for array, used in zip(table, rows, strict=True)]
        return Saved([packed([used]) for used in rows], values)
