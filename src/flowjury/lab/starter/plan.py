"""A plan has a row for each flow to be replayed, and `render` turns it into packets."""

import numpy as np

from flowjury.flows.features.decaying_counters import combine
from flowjury.lab.starter.recording import Recording
from flowjury.packets import layout
from flowjury.packets.capture import Packets

Random = np.random.Generator

BOTH, FORWARD, BACKWARD, UNANSWERED = range(4)
LONGEST = 2 * 86400.0  # seconds

PLAN = np.dtype(
    [
        ("flow", "i8"),  # in the recording
        ("skip", "i8"),  # packets, as when a capture starts mid-stream
        ("count", "i8"),
        ("start", "f8"),
        ("stretch", "f8"),  # of the time within the flow
        ("latency", "f8"),  # added at each change of direction
        ("client", "i8"),
        ("server", "i8"),
        ("client_port", "i8"),
        ("server_port", "i8"),
        ("sent", "f8"),  # factors on the payloads
        ("received", "f8"),
        ("name_size", "f8"),  # a factor on DNS names, to the left of their domain
        ("plain_types", "?"),  # DNS asks only for addresses
        ("fresh", "?"),  # DNS names and echo payloads were never seen before
        ("loss", "f8"),
        ("view", "i8"),
        ("actor", "i8"),  # rows that share it are one attack, or one habit of a normal host
        ("kind", "i8"),  # in the recipe, or HARMLESS or UNTAUGHT
    ]
)
HARMLESS, UNTAUGHT = -1, -2

_EPOCH = 1_700_000_000 * 10**9
_FULL_PAYLOAD = 1460
_GROUP = 0xE00000FB  # 224.0.0.251
_RETRIES = 3


def spread(random: Random, low: float, high: float, size: int | None = None) -> np.ndarray:
    """Drawn evenly on a logarithmic scale."""
    return np.exp(random.uniform(np.log(low), np.log(high), size))


def as_recorded(recording: Recording, chosen: np.ndarray) -> np.ndarray:
    """A plan that replays some flows unchanged from time 0, as harmless, between IPv4 hosts."""
    flows, plan = recording.flows, np.zeros(len(chosen), PLAN)
    plan["flow"], plan["count"], plan["kind"] = chosen, recording.sizes[chosen], HARMLESS
    starts = flows["start"][chosen]
    plan["start"] = (starts - starts[:1]) / 1e9
    for end, column in (("client", "src"), ("server", "dst")):
        plan[end] = flows[f"{column}_lo"][chosen] & 0xFFFFFFFF
        plan[f"{end}_port"] = flows[f"{column}_port"][chosen]
    plan["server"][~flows["unicast"][chosen]] = _GROUP
    for factor in ("stretch", "sent", "received", "name_size"):
        plan[factor] = 1
    return plan


def repeated(plan: np.ndarray, rows: int, random: Random) -> np.ndarray:
    """The plan over and over, from new ports, until it has so many rows."""
    turn, row = np.divmod(np.arange(rows), len(plan))
    longer, span = plan.take(row), np.ptp(plan["start"])
    longer["start"] += turn * span * len(plan) / max(len(plan) - 1, 1)
    if len(np.unique(plan["client_port"])) > 1 or len(plan) == 1:
        longer["client_port"][len(plan) :] = any_ports(random, max(rows - len(plan), 0))
    return longer


def any_ports(random: Random, size: int | None = None) -> np.ndarray:
    return np.asarray(random.integers(1024, 65536, size))


def any_hosts(random: Random, size: int) -> np.ndarray:
    return random.integers(11 << 16, 223 << 16, size) << 8 | random.integers(1, 200, size)


def render(recording: Recording, plan: np.ndarray, random: Random) -> tuple[Packets, np.ndarray]:
    """The packets in time order, and each one's row of the plan."""
    row = np.arange(len(plan)).repeat(plan["count"])
    within = np.arange(len(row)) - (plan["count"].cumsum() - plan["count"])[row]
    source = (recording.first[plan["flow"]] + plan["skip"])[row] + within
    seconds = plan["start"][row] + recording.seconds[source] * plan["stretch"][row]
    seconds += recording.turns[source] * plan["latency"][row]
    seen = _in_view(recording, source, within, plan["view"][row])
    seen = np.flatnonzero(seen & (random.random(len(row)) >= plan["loss"][row]))
    seen = seen[np.argsort(seconds[seen], kind="stable")]
    row, source = row[seen], source[seen]
    packets, forward = recording.packets.take(source), recording.forward[source]
    packets["time"] = _EPOCH + (seconds[seen] * 1e9).astype(np.int64)
    protocol = recording.flows["protocol"][plan["flow"]]
    _address(packets, forward, plan=plan, row=row, protocol=protocol)
    as_sent = forward | (packets["hints"] & layout.ECHO != 0)
    _resize(packets, np.where(as_sent, plan["sent"][row], plan["received"][row]))
    _freshen_echoes(packets, plan["fresh"][row])
    return Packets(packets, _lookups(recording, packets, plan, row, random)), row


def _in_view(
    recording: Recording, source: np.ndarray, within: np.ndarray, view: np.ndarray
) -> np.ndarray:
    forward = recording.forward[source]
    tcp = recording.packets["protocol"][source] == layout.TCP
    attempt = forward & (within < np.where(tcp, 1, _RETRIES))
    return np.choose(view, [True, forward, ~forward, attempt])


def _address(
    packets: np.ndarray,
    forward: np.ndarray,
    plan: np.ndarray,
    row: np.ndarray,
    protocol: np.ndarray,
) -> None:
    ported = (protocol == layout.TCP) | (protocol == layout.UDP)
    ports = np.where(ported, plan["client_port"] << 16, 0) | plan["server_port"]
    keys = combine(combine(plan["client"], plan["server"] << 16 | protocol), ports)[row]
    errors = packets["hints"] & layout.ICMP_ERROR != 0
    for end, sender, receiver in (("src", "client", "server"), ("dst", "server", "client")):
        packets[f"{end}_hi"] = 0
        address = np.where(forward, plan[sender][row], plan[receiver][row])
        packets[f"{end}_lo"] = layout.IPV4_PREFIX | address
        port = np.where(forward, plan[f"{sender}_port"][row], plan[f"{receiver}_port"][row])
        np.copyto(packets[f"{end}_port"], port, where=ported[row] & ~errors)
    np.copyto(packets["digest"], keys, where=errors & ~forward)
    packets["key"] = np.where(errors, combine(plan["server"], plan["client"])[row], keys)
    packets["name"] *= plan["server"][row] | 1


def _resize(packets: np.ndarray, factors: np.ndarray) -> None:
    before = packets["payload"]
    after = np.minimum(np.ceil(before * factors), np.maximum(before, _FULL_PAYLOAD)).astype(int)
    packets["size"] += after - before
    packets["payload"] = after


def _freshen_echoes(packets: np.ndarray, fresh: np.ndarray) -> None:
    """Some pings carry a random token, which comes back unchanged."""
    echoes = np.flatnonzero(fresh & (packets["hints"] & layout.ECHO != 0))
    packets["hints"][echoes] |= layout.ECHO_DATA
    packets["digest"][echoes] = combine(packets["key"][echoes], packets["sequence"][echoes])


def _lookups(
    recording: Recording, packets: np.ndarray, plan: np.ndarray, row: np.ndarray, random: Random
) -> np.ndarray:
    asking = np.flatnonzero(packets["hints"] & layout.DNS_QUERY)
    lookups, row = recording.lookups.take(packets["lookup"][asking]), row[asking]
    lookups["packet"], packets["lookup"][asking] = asking, np.arange(len(asking))
    growth = np.ceil(lookups["prefix_length"] * (plan["name_size"][row] - 1))
    lookups["prefix_length"] += growth
    lookups["length"] += growth
    lookups["unusual_type"] *= ~plan["plain_types"][row]
    lookups["name"] ^= np.where(plan["fresh"][row], random.integers(1 << 62, size=len(row)), 0)
    return lookups
