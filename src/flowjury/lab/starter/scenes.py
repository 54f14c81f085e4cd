"""Replays plans side by side on hosts of their own, and meters them as a capture and as a log."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from flowjury.flows.batch import Flows
from flowjury.flows.features.context import Context
from flowjury.flows.features.decaying_counters import combine
from flowjury.flows.meter.run import Metering
from flowjury.lab.starter.attacks import attack
from flowjury.lab.starter.plan import BACKWARD, BOTH, FORWARD, UNTAUGHT, Random, render, spread
from flowjury.lab.starter.recipe import AttackKind, Variant
from flowjury.lab.starter.recording import Recording
from flowjury.lab.starter.routine import Routine
from flowjury.packets.layout import ENDPOINTS
from flowjury.readers.logs.schema import COUNTS, NO_FLAGS, ROW
from flowjury.readers.logs.states import state_columns

_ROUNDS = 3
_TCP_FLAGS = 0x3F


class Scene(NamedTuple):
    """Records with context, and each one's `actor` and `kind` as in the plan."""

    flows: Flows
    actor: np.ndarray
    kind: np.ndarray


def replay(
    recording: Recording, kinds: Sequence[AttackKind], random: Random
) -> dict[Variant, Scene]:
    """A few attacks of each kind, and every normal pattern a few times."""
    plans = [part for part in _plans(recording, kinds, random) if len(part)]
    for number, part in enumerate(plans):
        _through_a_sensor(part, random)
        part["actor"] = combine(part["actor"], np.full(len(part), number))
        for end in ("client", "server"):
            part[end] ^= number * 251 % 65536 << 8
    plan = np.concatenate(plans)
    batch, rows = render(recording, plan, random)
    metering = Metering()
    parts = [flows.metered for flows in metering.feed(batch) if flows.metered is not None]
    records = np.concatenate([*parts, *metering.meter.finish()])
    row_of = np.zeros(metering.meter.flows + 1, int)
    row_of[batch.packets["flow"][::-1]] = rows[::-1]
    closed = records.compress(records["closes"])
    closed = closed.take(np.argsort(closed["id"]))
    views: dict[Variant, Flows] = {
        "captures": Flows({}, records),
        "logs": as_log(Flows({}, closed), random),
    }
    scenes = {}
    for variant, flows in views.items():
        planned = plan[row_of[flows["flow_id"]]]
        scenes[variant] = Scene(Context().add(flows), planned["actor"], planned["kind"])
    return scenes


def _plans(
    recording: Recording, kinds: Sequence[AttackKind], random: Random
) -> Iterator[np.ndarray]:
    routine, recorded = (
        Routine(recording, random),
        np.unique(recording.attack[recording.attack >= 0]),
    )
    yield from (planner() for planner in routine.planners * _ROUNDS)
    for label, kind in enumerate(kinds):
        own = [number for number in recorded if recording.kinds[number] == kind.name]
        for number in random.choice(own, kind.plays) if own else ():
            part = attack(recording, number, kind, label, random)
            yield np.concatenate([part, routine.network()]) if random.random() < 0.1 else part


def _through_a_sensor(part: np.ndarray, random: Random) -> None:
    """It may be far away, lose packets, see one direction, or start after the flows did."""
    part["latency"] = spread(random, 0.0002, 0.15)
    if random.random() < 0.3:
        part["loss"] = spread(random, 0.002, 0.1)
    view = random.choice([BOTH, FORWARD, BACKWARD], p=[0.65, 0.25, 0.1])
    part["view"][part["view"] == BOTH] = view
    if view == BACKWARD:
        part["kind"][part["kind"] >= 0] = UNTAUGHT
    if random.random() < 0.3:
        late = (part["count"] >= 50) | (part["start"] <= np.quantile(part["start"], 0.05))
        part["skip"] = np.where(late, part["count"] * random.uniform(0.1, 0.5), 0).astype(int)
        part["count"] -= part["skip"]


def as_log(closed: Flows, random: Random) -> Flows:
    """Finished flows in start order, in a format that may lack payloads, services or flags."""
    assert closed.metered is not None
    rows, names = np.zeros(len(closed), ROW), (*dict(ENDPOINTS[1:]), *COUNTS, "start", "end", "app")
    for name in names:
        rows[name] = closed[name]
    lacks = random.choice(4, p=[0.4, 0.2, 0.3, 0.1])  # nothing; payloads; services too; flags too
    for side in ("fwd", "bwd"):
        rows[f"{side}_flags"] = NO_FLAGS if lacks > 2 else closed.metered[side]["seen"] & _TCP_FLAGS
        if lacks:
            rows[f"{side}_payload"] = np.nan
    if lacks > 1:
        rows["app"] = np.nan
    columns = {name: np.ascontiguousarray(rows[name]) for name in names} | state_columns(rows)
    return Flows(columns | {"flow_id": closed["flow_id"], "clock": closed["start_clock"]})
