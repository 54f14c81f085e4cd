"""Plans a recorded attack at another pace, length and size, and from other numbers of hosts."""

import numpy as np

from flowjury.lab.starter.plan import (
    HARMLESS,
    LONGEST,
    Random,
    any_hosts,
    any_ports,
    as_recorded,
    repeated,
    spread,
)
from flowjury.lab.starter.recipe import AttackKind
from flowjury.lab.starter.recording import Recording

_HARMLESS_SHARE = 0.2
_MOST_PACKETS = 12_000


def attack(
    recording: Recording, number: int, kind: AttackKind, label: int, random: Random
) -> np.ndarray:
    plan = as_recorded(recording, np.flatnonzero(recording.attack == number))
    harmless = kind.harmless if random.random() < _HARMLESS_SHARE else None
    plan["kind"] = HARMLESS if harmless else label
    pace = float(spread(random, *(harmless or kind.pace)))
    length = int(min(float(spread(random, *kind.length)), pace * LONGEST))
    if kind.paced == "flows":
        plan = _flows_paced(plan, kind, pace, length, random)
    else:
        plan = _packets_paced(recording, plan, kind, pace, length, random)
    if kind.sources > 1 and not harmless and random.random() < 0.4:
        hosts = any_hosts(random, int(spread(random, 3, kind.sources)))
        plan["client"] = random.choice(hosts, len(plan))
    elif kind.paced == "packets" and kind.sources > 1 and random.random() < 0.3:
        for port in ("client_port", "server_port"):
            plan[port] = plan[port][0]
    plan["sent"], plan["received"] = spread(random, 0.4, 2.5, 2)
    plan["name_size"], plan["plain_types"] = spread(random, 0.25, 1.2), random.random() < 0.25
    return plan


def _flows_paced(
    plan: np.ndarray, kind: AttackKind, pace: float, length: int, random: Random
) -> np.ndarray:
    plan = repeated(plan, length, random) if kind.repeats else plan[:length]
    plan["count"] = np.minimum(plan["count"], max(_MOST_PACKETS // len(plan), 40))
    gaps = np.diff(plan["start"], prepend=0) + 1e-6
    if random.random() < 0.7:
        gaps *= 1 + random.uniform(0.05, 0.6) * random.uniform(-1, 1, len(gaps))
    plan["start"] = gaps.cumsum() / gaps.mean() / pace
    plan["stretch"] = spread(random, *kind.stretch)
    return plan


def _packets_paced(
    recording: Recording,
    plan: np.ndarray,
    kind: AttackKind,
    pace: float,
    length: int,
    random: Random,
) -> np.ndarray:
    if kind.sources > 1 and random.random() < 0.3:
        return _in_pieces(recording, plan, pace, length, random)
    if kind.repeats and len(plan) > length / 10:
        plan = repeated(plan, length, random)
    plan = plan[:length]
    plan["count"] = np.minimum(plan["count"], _share(plan["count"], length))
    last = recording.first[plan["flow"]] + plan["count"] - 1
    span = (plan["start"] + recording.seconds[last]).max() + 1e-6
    plan["stretch"] = plan["count"].sum() / pace / span
    plan["start"] *= plan["stretch"]
    return plan


def _share(counts: np.ndarray, total: int) -> int:
    """The least cap on each flow's packets that leaves about so many in all."""
    caps = np.unique(np.geomspace(1, total, 40).astype(int))
    totals = np.minimum(counts[:, None], caps).sum(axis=0)
    return int(caps[min(int(np.searchsorted(totals, total)), len(caps) - 1)])


def _in_pieces(
    recording: Recording, plan: np.ndarray, pace: float, length: int, random: Random
) -> np.ndarray:
    """A flood of flows of a packet or two, as when each has a forged source or a new port."""
    pieces = random.choice(plan, length)
    pieces["count"] = np.minimum(pieces["count"], random.integers(1, 3))
    pieces["start"], pieces["stretch"] = np.arange(length) / pace, min(1, 100 / pace)
    changing = "server_port" if recording.flows["reflected"][plan["flow"]].any() else "client_port"
    pieces[changing] = any_ports(random, length)
    return pieces
