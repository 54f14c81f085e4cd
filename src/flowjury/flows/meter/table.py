"""The table of open flows: its slots, its timers, and the records that it reports.

A new flow waits in a queue until it is announced, so opening records come out in start order.
After that it has one timer, `due`, a whole second of the clock. Timers are found through the
earliest one in each block of 64 slots, and a timer that fires early is simply set again.
"""

from typing import NamedTuple

import numpy as np

from flowjury.core.hugepages import zeroed_table
from flowjury.flows.meter import handshake, index, lifecycle
from flowjury.flows.meter.counters import end_active_period
from flowjury.flows.meter.records import FLOW
from flowjury.kernel import Record, kernel, prefetch_record

NEVER = 1 << 62
SETTLING_TICKS = 2
FIRST_UPDATE, SLOWEST_UPDATE = 3, 60  # seconds between records; between these, the flow's age

_BLOCK_BITS = 6
_EVICTION_CHOICES = 8
_SECONDS_A_PACKET, _MOST_CREDITED = 30, 10  # by which an unfinished flow counts as younger

_COUNTERS = np.dtype(
    [
        (name, "i8")
        for name in (
            "tick",
            "next_due",
            "started",  # flows so far, and so the next id and the queue's tail
            "announced",  # the queue's head
            "used",  # slots ever used
            "free",
            "hand",  # where the search for a flow to evict goes on
            "evicted",
            "reported",  # records waiting in the output
        )
    ]
)


class FlowTable(NamedTuple):
    counters: np.ndarray
    flows: np.ndarray  # one more than the capacity: the last stays blank
    index: np.ndarray  # type: ignore[assignment]
    queue: np.ndarray
    free_slots: np.ndarray
    due: np.ndarray
    block_due: np.ndarray

    @classmethod
    def empty(cls, capacity: int) -> "FlowTable":
        counters = np.zeros(1, _COUNTERS)
        counters["next_due"] = NEVER
        blocks = (capacity >> _BLOCK_BITS) + 1
        return cls(
            counters=counters,
            flows=zeroed_table(capacity + 1, FLOW),
            index=zeroed_table(2 << (capacity - 1).bit_length(), index.ENTRY),
            queue=np.zeros(capacity, np.int32),
            free_slots=np.zeros(capacity, np.int32),
            due=np.full(blocks << _BLOCK_BITS, NEVER),
            block_due=np.full(blocks, NEVER),
        )


@kernel
def wake_by(table: FlowTable, slot: int, tick: int) -> None:
    counters, block = table.counters[0], slot >> _BLOCK_BITS
    table.due[slot] = min(table.due[slot], tick)
    table.block_due[block] = min(table.block_due[block], tick)
    counters.next_due = min(counters.next_due, tick)


@kernel
def start_flow(table: FlowTable, packet: Record, out: np.ndarray) -> int:
    """Give the packet a flow of its own. In a full table another flow is closed first."""
    counters, capacity = table.counters[0], len(table.queue)
    if not counters.free and counters.used == capacity:
        _evict(table, out)
    if counters.free:
        counters.free -= 1
        slot = table.free_slots[counters.free]
        prefetch_record(table.flows, table.free_slots[max(counters.free - 1, 0)])
    else:
        slot = counters.used
        counters.used += 1
    table.flows[slot] = table.flows[capacity]
    flow = table.flows[slot]
    flow.key, flow.protocol, flow.name = packet.key, packet.protocol, packet.name
    flow.src_hi, flow.src_lo, flow.src_port = packet.src_hi, packet.src_lo, packet.src_port
    flow.dst_hi, flow.dst_lo, flow.dst_port = packet.dst_hi, packet.dst_lo, packet.dst_port
    flow.start = flow.end = flow.active_start = flow.reported.end = packet.time
    flow.id, flow.slot, flow.start_clock = counters.started, slot, packet.clock
    flow.reply_first, flow.handshake = lifecycle.is_reply(packet), handshake.first_step(packet)
    index.insert(table.index, flow)
    table.queue[counters.started % capacity] = slot
    counters.started += 1
    return slot


@kernel
def _evict(table: FlowTable, out: np.ndarray) -> None:
    """Close the oldest queued flow if those fill half the table, or else a small, quiet one."""
    counters, capacity = table.counters[0], len(table.queue)
    counters.evicted += 1
    if (counters.started - counters.announced) * 2 >= capacity:
        _report(table, table.flows[table.queue[counters.announced % capacity]], True, out)
        return
    victim, lowest, choices = 0, np.inf, 0
    while choices < _EVICTION_CHOICES:
        counters.hand = (counters.hand + 1) % capacity
        flow = table.flows[counters.hand]
        if flow.announced:
            credited = 0 if flow.finished else min(flow.gaps.count, _MOST_CREDITED)
            worth = flow.last_clock + _SECONDS_A_PACKET * credited
            if worth < lowest:
                victim, lowest = counters.hand, worth
            choices += 1
    _report(table, table.flows[victim], True, out)


@kernel
def _report(table: FlowTable, flow: Record, closes: bool, out: np.ndarray) -> None:
    counters = table.counters[0]
    if closes:
        index.warm(table.index, flow.key)
    flow.opens, flow.closes, flow.clock = not flow.announced, closes, counters.tick
    if flow.opens:
        flow.announced = True
        counters.announced += 1
        if lifecycle.began_at_server(flow):
            lifecycle.turn_around(flow, out[counters.reported])
    flow.state = lifecycle.state_of(flow)
    prefetch_record(out, counters.reported + 2)
    out[counters.reported] = flow
    end_active_period(out[counters.reported])
    counters.reported += 1
    table.due[flow.slot] = NEVER
    if closes:
        index.remove(table.index, flow)
        table.free_slots[counters.free] = flow.slot
        counters.free += 1
        return
    totals, flow.unreported = flow.reported, 0
    totals.fwd_packets, totals.bwd_packets = flow.fwd.payload.count, flow.bwd.payload.count
    totals.bytes, totals.end = flow.fwd.bytes + flow.bwd.bytes, flow.end
    totals.denials, totals.grants, totals.passwords = flow.denials, flow.grants, flow.passwords
    totals.dns_queries = flow.dns_queries
    wake_by(table, flow.slot, _expiry(flow))


@kernel(inline=True)
def _expiry(flow: Record) -> int:
    return int(flow.last_clock) + 1 + (lifecycle.timeout_of(flow) if flow.indexed else 0)


@kernel(inline=True)
def next_update(flow: Record) -> int:
    return int(flow.clock + min(max(flow.clock - flow.start_clock, FIRST_UPDATE), SLOWEST_UPDATE))


@kernel
def advance(table: FlowTable, tick: int, out: np.ndarray) -> bool:
    """Run the timers up to a tick. Returns False if `out` filled first; call again to go on."""
    counters, capacity = table.counters[0], len(table.queue)
    while True:
        settled = NEVER
        while counters.announced < counters.started:
            flow = table.flows[table.queue[counters.announced % capacity]]
            if int(flow.start_clock) + SETTLING_TICKS > counters.tick:
                settled = int(flow.start_clock) + SETTLING_TICKS
                break
            if counters.reported == len(out):
                return False
            prefetch_record(table.flows, table.queue[(counters.announced + 4) % capacity])
            _report(table, flow, not flow.indexed, out)
        if counters.next_due <= counters.tick and not _fire_timers(table, out):
            return False
        if counters.tick >= tick:
            return True
        counters.tick = min(tick, settled, max(counters.next_due, counters.tick + 1))


@kernel
def _fire_timers(table: FlowTable, out: np.ndarray) -> bool:
    counters, next_due = table.counters[0], NEVER
    blocks = (counters.used >> _BLOCK_BITS) + 1
    for block in range(blocks):
        if block + 2 < blocks:
            _warm(table, block + 2)
        if table.block_due[block] <= counters.tick:
            earliest = NEVER
            for slot in range(block << _BLOCK_BITS, (block + 1) << _BLOCK_BITS):
                if table.due[slot] <= counters.tick:
                    if counters.reported == len(out):
                        return False
                    flow = table.flows[slot]
                    expiry = _expiry(flow)
                    if expiry <= counters.tick or flow.unreported:
                        _report(table, flow, expiry <= counters.tick, out)
                    else:
                        table.due[slot] = expiry
                earliest = min(earliest, table.due[slot])
            table.block_due[block] = earliest
        next_due = min(next_due, table.block_due[block])
    counters.next_due = next_due
    return True


@kernel(inline=True)
def _warm(table: FlowTable, block: int) -> None:
    """Start fetching the flows of a block whose timers are due."""
    tick = table.counters[0].tick
    if table.block_due[block] <= tick:
        for slot in range(block << _BLOCK_BITS, (block + 1) << _BLOCK_BITS):
            if table.due[slot] <= tick:
                prefetch_record(table.flows, slot)
