"""A run of the lab as labelled flows, each with its packets."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from flowjury.errors import InputError
from flowjury.flows.batch import Flows
from flowjury.flows.meter.run import Metering
from flowjury.packets import layout
from flowjury.readers.datasets.schedule import Schedule, read_schedule
from flowjury.readers.datasets.table import NORMAL
from flowjury.readers.traffic import Traffic

ROUTINE, AFTERMATH = -1, -2  # in place of an attack's number

_MOST_TURNS = 40  # beyond these, a flow is taken to stream and not to wait for replies
_AFTERMATH_SECONDS = 5.0


class LabRun(NamedTuple):
    capture: Path
    schedule: Path


class Recording(NamedTuple):
    """The arrays about packets are in the order of their flows.

    flows: the closing records. An ICMP error is a packet of the flow that provoked it.
    attack: for each flow, its index in `kinds`, or ROUTINE, or AFTERMATH for what an attack set off
        and the schedule does not name.
    first, sizes: each flow's first packet, and how many it has.
    seconds, turns: for each packet, the time and the changes of direction since its flow began.
    """

    flows: Flows
    attack: np.ndarray
    kinds: list[str]
    first: np.ndarray
    sizes: np.ndarray
    packets: np.ndarray
    lookups: np.ndarray
    forward: np.ndarray
    seconds: np.ndarray
    turns: np.ndarray


def run_in(folder: Path) -> LabRun:
    captures = [
        path for name in ("pcap", "pcap.gz") if (path := folder / f"capture.{name}").exists()
    ]
    if not captures or not (folder / "schedule.csv").exists():
        raise InputError(folder, "is not the output of `flowjury lab`, with a capture and schedule")
    return LabRun(captures[0], folder / "schedule.csv")


def read_recording(run: LabRun, snap: int) -> Recording:
    """As a sensor that keeps `snap` bytes of each frame would have seen the run."""
    packets, lookups, closed = _metered(run.capture, snap)
    _join_errors(packets)
    packets = packets.take(np.argsort(packets["flow"], kind="stable"))
    ids, first, count = np.unique(packets["flow"], return_index=True, return_counts=True)
    order = np.argsort(closed["id"])
    flows = Flows({}, closed.take(order[np.searchsorted(closed["id"][order], ids)]))
    ends = [packets[end] == flows[end].repeat(count) for end in ("src_hi", "src_lo", "src_port")]
    forward = np.all(ends, axis=0)
    seconds = (packets["time"] - packets["time"][first].repeat(count)) / 1e9
    turns = np.cumsum(np.diff(forward, prepend=True))
    turns = np.minimum(turns - turns[first].repeat(count), _MOST_TURNS)
    attack, kinds = _attacks(flows, read_schedule(run.schedule))
    by_packet = {"packets": packets, "forward": forward, "seconds": seconds, "turns": turns}
    return Recording(flows, attack, kinds, first=first, sizes=count, lookups=lookups, **by_packet)


def _metered(capture: Path, snap: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    metering, looked_up = Metering(), 0
    packets, lookups, records = [], [], []
    for chunk, frames in metering.reader.frames(Traffic(capture).captures()):
        frames["end"] = np.minimum(frames["end"], frames["start"] + snap)
        batch = metering.reader.decode(chunk, frames)
        records += [flows.metered for flows in metering.feed(batch)]
        batch.packets["lookup"] += looked_up
        looked_up += len(batch.lookups)
        packets.append(batch.packets)
        lookups.append(batch.lookups.copy())
    records += metering.meter.finish()
    if not records:
        raise InputError(capture, "is not a capture with flows in it")
    closed = np.concatenate([part[part["closes"]] for part in records if part is not None])
    return np.concatenate(packets), np.concatenate(lookups), closed


def _join_errors(packets: np.ndarray) -> None:
    """Give each ICMP error the flow of the latest packet that has the key which it quotes."""
    errors = packets["hints"] & layout.ICMP_ERROR != 0
    keys = np.where(errors, packets["digest"], packets["key"])
    order = np.argsort(keys, kind="stable")
    latest = order[np.maximum.accumulate(np.where(errors[order], 0, np.arange(len(order))))]
    provoked = keys[latest] == keys[order]
    packets["flow"][order[provoked]] = packets["flow"][latest[provoked]]


def _attacks(flows: Flows, schedule: Schedule) -> tuple[np.ndarray, list[str]]:
    attack = np.full(len(flows), ROUTINE)
    for rule in schedule.rules:  # a tool may go on for a while after its time is up
        if rule.label != NORMAL:
            attack[replace(rule, end=int(flows["start"].max())).matches(flows)] = AFTERMATH
    for number, rule in reversed(list(enumerate(schedule.rules))):
        attack[rule.matches(flows)] = ROUTINE if rule.label == NORMAL else number
    side_effect = flows["failed"] & (flows["icmp"] | flows["reflected"] | ~flows["unicast"])
    side_effect |= (flows["protocol"] == layout.ARP) | (flows["tcp"] & ~flows["began"])
    for number in np.unique(attack[attack >= 0]):
        own = flows.take(np.flatnonzero(attack == number))
        hosts = np.union1d(own["src"], own["dst"])
        until = own["end"].max() + _AFTERMATH_SECONDS * 1e9
        near = (flows["start"] >= own["start"].min() - 1e9) & (flows["start"] <= until)
        near &= np.isin(flows["src"], hosts) | np.isin(flows["dst"], hosts)
        attack[near & side_effect & (attack == ROUTINE)] = AFTERMATH
    return attack, [rule.label for rule in schedule.rules]
