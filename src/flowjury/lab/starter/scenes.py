"""Stages acts side by side on hosts of their own, and meters them as a capture and as a log."""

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


def stage(
    recording: Recording, kinds: Sequence[AttackKind], random: Random
) -> dict[Variant, Scene]:
    """A few attacks of each kind, and every normal act a few times."""
    acts = [act for act in _acts(recording, kinds, random) if len(act)]
    for number, act in enumerate(acts):
        _through_a_sensor(act, random)
        act["actor"] = combine(act["actor"], np.full(len(act), number))
        for end in ("client", "server"):
            act[end] ^= number * 251 % 65536 << 8
    plan = np.concatenate(acts)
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
    return {
        variant: Scene(
            Context().add(flows), *(plan[c][row_of[flows["flow_id"]]] for c in ("actor", "kind"))
        )
        for variant, flows in views.items()
    }


def _acts(
    recording: Recording, kinds: Sequence[AttackKind], random: Random
) -> Iterator[np.ndarray]:
    routine, played = Routine(recording, random), np.unique(recording.attack[recording.attack >= 0])
    yield from (act() for act in routine.acts * _ROUNDS)
    for label, kind in enumerate(kinds):
        own = [number for number in played if recording.kinds[number] == kind.name]
        for number in random.choice(own, kind.plays) if own else ():
            act = attack(recording, number, kind, label, random)
            yield np.concatenate([act, routine.network()]) if random.random() < 0.1 else act


def _through_a_sensor(act: np.ndarray, random: Random) -> None:
    """It may be far away, lose packets, see one direction, or start after the flows did."""
    act["latency"] = spread(random, 0.0002, 0.15)
    if random.random() < 0.3:
        act["loss"] = spread(random, 0.002, 0.1)
    view = random.choice([BOTH, FORWARD, BACKWARD], p=[0.65, 0.25, 0.1])
    act["view"][act["view"] == BOTH] = view
    if view == BACKWARD:
        act["kind"][act["kind"] >= 0] = UNTAUGHT
    if random.random() < 0.3:
        late = (act["count"] >= 50) | (act["start"] <= np.quantile(act["start"], 0.05))
        act["skip"] = late * (act["count"] * random.uniform(0.1, 0.5)).astype(int)
        act["count"] -= act["skip"]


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
