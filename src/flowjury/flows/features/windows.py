"""The context features: what the source, the target, the service and the pair did lately.

A *service* is a target's protocol and port. A *channel* is one source's traffic to one service.
A *sweep* is one source's traffic to a protocol and port on any host, and a *block* is the part of
a sweep within one /24. Sums fade, as `tally` explains, and a name ends in its window.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from flowjury.flows.features.declaration import Feature, Formula, ratio
from flowjury.flows.meter import records
from flowjury.packets import layout

Key = tuple[str, ...]

SOURCE: Key = ("src",)
TARGET: Key = ("dst",)
PAIR: Key = ("src", "dst")
PORT: Key = ("protocol", "dst_port")
SERVICE: Key = (*PORT, "dst")
CHANNEL: Key = (*SERVICE, "src")
SWEEP: Key = (*PORT, "src")
BLOCK: Key = (*SWEEP, "dst_block")

SECONDS = {"2s": 2.0, "10s": 10.0, "1m": 60.0, "10m": 600.0, "1h": 3600.0, "1d": 86400.0}


@dataclass(frozen=True)
class Sum:
    """A fading sum of `weight`, or of 1. With `distinct`, each value of that key counts once.

    spread: the weight accrued evenly since the flow's previous record.
    """

    name: str
    meaning: str
    weight: Formula | None = None
    distinct: Key = ()
    spread: bool = False

    @property
    def window(self) -> float:
        return SECONDS[self.name.rpartition("_")[2]]


@dataclass(frozen=True)
class Group:
    """The sums that are kept for each value of a key."""

    key: Key
    sums: tuple[Sum, ...]
    capacity: int = 1 << 17


@dataclass(frozen=True)
class Stage:
    """Groups that count the same records. For other flows their features are null.

    at_open: each flow counts once, at its start, and keeps the values that it got then.
        Otherwise each record with new packets counts, and refreshes them.
    """

    records: Formula
    at_open: bool
    groups: tuple[Group, ...]


def _sums(name: str, windows: str, meaning: str, **how: object) -> Iterator[Sum]:
    return (Sum(f"{name}_{window}", meaning, **how) for window in windows.split())  # type: ignore[arg-type]


def _errors(owner: str) -> tuple[Sum, ...]:
    return (
        Sum(f"{owner}_flows_2s", f"Flows to the {owner}."),
        Sum(f"{owner}_syn_errors_2s", "Those whose SYN led nowhere.", lambda f: f["syn_error"]),
        Sum(f"{owner}_refusals_2s", "Those refused.", lambda f: f["state"] == records.REFUSED),
    )


def _packets(name: str, windows: str, meaning: str) -> Iterator[Sum]:
    return _sums(name, windows, meaning, weight=lambda f: f["new_attempts"], spread=True)


_ALL_FLOWS = Stage(
    lambda f: f["opens"],
    at_open=True,
    groups=(
        Group(
            CHANNEL, (Sum("channel_flows_1h", "Flows from the source to the service."),), 1 << 19
        ),
        Group(
            PAIR,
            (
                Sum("pair_flows_1m", "Flows from the source to the target."),
                Sum("pair_accepts_1h", "Those that the target accepted.", lambda f: f["accepted"]),
                *_sums(
                    "pair_ports", "1m 1h", "Distinct ports that it tried there.", distinct=CHANNEL
                ),
            ),
            1 << 19,
        ),
        Group(
            SOURCE,
            (
                Sum("source_flows_2s", "Flows from the source."),
                Sum("source_failures_1m", "Its flows that failed.", lambda f: f["failed"]),
                *_sums("source_flows", "1m 1h", "Flows from the source."),
                *_sums("source_targets", "1m 1h", "Its distinct targets.", distinct=PAIR),
            ),
        ),
        Group(
            TARGET,
            (
                *_errors("target"),
                *_sums("target_flows", "1m 1h", "Flows to the target."),
                *_sums("target_sources", "1m 1h", "Its distinct sources.", distinct=PAIR),
            ),
        ),
        Group(
            SERVICE,
            (
                *_sums("service_flows", "2s 1m", "Flows to the service."),
                *_sums("service_sources", "1m 1d", "Its distinct sources.", distinct=CHANNEL),
            ),
            1 << 18,
        ),
        Group(PORT, _errors("port")),
        Group(SWEEP, (Sum("sweep_targets_10m", "Distinct hosts in the sweep.", distinct=CHANNEL),)),
    ),
)

_PROBES = Stage(
    lambda f: f["opens"] & f["probe"],
    at_open=True,
    groups=(
        Group(
            (*PAIR, "protocol"),
            (
                *_sums(
                    "probed_ports", "1m 1d", "Distinct ports probed on the pair.", distinct=CHANNEL
                ),
                *_sums(
                    "probed_service_ports",
                    "1m 1h 1d",
                    "Those below 10000, where clients' own ports seldom lie.",
                    weight=lambda f: f["dst_port"] < 10_000,
                    distinct=CHANNEL,
                ),
            ),
        ),
        Group(
            SWEEP,
            (
                *_sums(
                    "probed_hosts",
                    "10m 1d",
                    "Distinct hosts probed in the sweep.",
                    distinct=CHANNEL,
                ),
            ),
        ),
        Group(
            SOURCE,
            (
                Sum(
                    "probed_services_1m",
                    "Distinct TCP services below port 10000 that the source probed, on any host.",
                    lambda f: f["tcp"] & (f["dst_port"] < 10_000),
                    CHANNEL,
                ),
            ),
        ),
        Group(
            BLOCK,
            (
                *_sums(
                    "probed_neighbours",
                    "1m 1h 1d",
                    "Distinct hosts probed in the block.",
                    distinct=CHANNEL,
                ),
            ),
        ),
    ),
)

_NAMED = Stage(
    lambda f: f["opens"] & (f["name"] != 0),
    at_open=True,
    groups=(
        Group(
            (*PORT, "name"),
            (
                Sum(
                    "name_sources_1d",
                    "Distinct sources that called the target's name.",
                    distinct=(*PORT, "name", "src"),
                ),
            ),
        ),
    ),
)

_ONE_WAY = Stage(
    lambda f: f["unheard"],
    at_open=False,
    groups=(
        Group(
            SERVICE,
            (
                *_sums(
                    "service_unheard_flows",
                    "2s 10s 1m",
                    "Failed flows to the service.",
                    weight=lambda f: f["opens"],
                ),
                *_packets("service_unheard_packets", "10s", "Packets sent in them."),
            ),
        ),
        Group(
            ("protocol", "dst"),
            (
                Sum(
                    "target_unheard_flows_10s",
                    "Failed flows of this protocol to the target.",
                    lambda f: f["opens"],
                ),
                Sum(
                    "target_unheard_bulk_10s",
                    "Those of them that are no probes.",
                    lambda f: f["opens"] & ~f["probe"],
                ),
                Sum(
                    "target_unheard_sources_10s",
                    "Their distinct sources.",
                    distinct=(*PAIR, "protocol"),
                ),
                *_packets("target_unheard_packets", "10s", "Packets sent in them."),
            ),
        ),
    ),
)

_DATAGRAMS = Stage(
    lambda f: f["unheard"] & f["udp"] & ~f["empty"],
    at_open=False,
    groups=(
        Group(
            ("dst", "src_port"),
            (
                Sum(
                    "same_port_senders_1m",
                    "Distinct hosts that sent the target unanswered datagrams from this port.",
                    distinct=(*PAIR, "src_port"),
                ),
                *_packets("same_port_packets", "10s", "Packets that they sent."),
            ),
        ),
    ),
)

_REFLECTED = Stage(
    lambda f: f["reflected"],
    at_open=False,
    groups=(
        Group(
            TARGET,
            (
                Sum(
                    "reflectors_1m",
                    "Distinct hosts that sent the target reflected flows.",
                    distinct=PAIR,
                ),
                *_packets("reflected_packets", "10s", "Packets in those flows."),
                Sum(
                    "reflected_bytes_10s", "Their IP bytes.", lambda f: f["new_bytes"], spread=True
                ),
            ),
            1 << 15,
        ),
    ),
)

_GROUP_CALLS = Stage(
    lambda f: f["udp"] & (f["failed"] | ~f["unicast"]),
    at_open=False,
    groups=(
        Group(
            ("caller",),
            (
                Sum(
                    "group_calls_1m",
                    "Datagram flows that the target's port sent to a group, inviting replies.",
                    lambda f: ~f["unicast"],
                ),
            ),
        ),
    ),
)

_ICMP = Stage(
    lambda f: f["icmp"] & ~(f["icmp_error"] & (2 * f["unprovoked_errors"] <= f["fwd_packets"])),
    at_open=False,
    groups=(
        Group(
            TARGET,
            (
                *_packets(
                    "target_icmp_packets",
                    "2s 10s",
                    "ICMP packets to the target, less errors about its own flows.",
                ),
            ),
            1 << 16,
        ),
    ),
)

_STALLING = Stage(
    lambda f: f["stalling"],
    at_open=False,
    groups=(
        *(
            Group(key, (Sum(name, meaning, distinct=("flow_id",)),), 1 << 14)
            for key, name, meaning in (
                (SERVICE, "stalling_flows_1m", "Distinct stalling flows to the service."),
                (CHANNEL, "channel_stalling_1m", "Those from this source."),
            )
        ),
    ),
)

_LOGINS = Stage(
    lambda f: f["login"] | (f["denials"] > 0) | (f["grants"] > 0) | (f["passwords"] > 0),
    at_open=False,
    groups=(
        Group(
            CHANNEL,
            (
                *_sums(
                    "logins",
                    "1m 10m 1d",
                    "Distinct `login` flows on the channel.",
                    weight=lambda f: f["login"],
                    distinct=("flow_id",),
                ),
                *_sums(
                    "denials",
                    "1m 10m 1d",
                    "Refused logins on the channel.",
                    weight=lambda f: f["new_denials"],
                ),
                *_sums(
                    "grants", "10m 1d", "Grants on the channel.", weight=lambda f: f["new_grants"]
                ),
                *_sums(
                    "turned_away",
                    "10m 1d",
                    "Distinct `turned_away` flows on the channel.",
                    weight=lambda f: f["turned_away"],
                    distinct=("flow_id",),
                ),
                Sum(
                    "passwords_10m",
                    "Passwords posted on the channel.",
                    lambda f: f["new_passwords"],
                ),
                Sum(
                    "form_guesses_10m",
                    "Different passwords posted on the channel.",
                    lambda f: f["new_form_guesses"],
                ),
                *_sums(
                    "guesses",
                    "1m 10m 1d",
                    "Different credentials refused on the channel.",
                    weight=lambda f: f["new_guesses"],
                ),
                *_sums(
                    "opaque_denials",
                    "1m 10m 1d",
                    "Refusals on the channel of credentials that cannot be compared.",
                    weight=lambda f: f["new_opaque_denials"],
                ),
                *_sums(
                    "lockouts",
                    "1m 10m 1d",
                    "Distinct `locked_out` flows on the channel.",
                    weight=lambda f: f["locked_out"],
                    distinct=("flow_id",),
                ),
            ),
        ),
        Group(
            SWEEP,
            (
                Sum(
                    "turned_away_hosts_1h",
                    "Distinct hosts in the sweep that turned the source away.",
                    lambda f: f["turned_away"] & ~(f["app"] == layout.HTTP),
                    CHANNEL,
                ),
            ),
            1 << 15,
        ),
        Group(
            SERVICE,
            (
                Sum(
                    "service_logins_1h",
                    "Distinct `login` flows to the service.",
                    lambda f: f["login"],
                    ("flow_id",),
                ),
                Sum(
                    "service_login_sources_1h",
                    "Their distinct sources.",
                    lambda f: f["login"],
                    CHANNEL,
                ),
                Sum(
                    "service_lockouts_1h",
                    "Distinct flows to the service that were `locked_out` or held a guess.",
                    lambda f: f["locked_out"] | (f["login"] & (f["guesses"] > 0)),
                    ("flow_id",),
                ),
            ),
            1 << 16,
        ),
    ),
)

_SHUT_OUT = Stage(
    lambda f: (
        f["turned_away"]
        & ~(f["app"] == layout.HTTP)
        & (f["locked_out"] | ((f["guesses"] + f["opaque_denials"] > 0) & (f["grants"] == 0)))
    ),
    at_open=False,
    groups=(
        Group(
            SWEEP,
            (
                Sum(
                    "refusing_hosts_1h",
                    "Distinct hosts in the sweep where a login failed, outside HTTP.",
                    distinct=CHANNEL,
                ),
            ),
            1 << 15,
        ),
    ),
)

STAGES = (
    _ALL_FLOWS,
    _PROBES,
    _NAMED,
    _ONE_WAY,
    _DATAGRAMS,
    _REFLECTED,
    _GROUP_CALLS,
    _ICMP,
    _STALLING,
    _LOGINS,
    _SHUT_OUT,
)


def _share(name: str, meaning: str, top: str, bottom: str, rest: bool = False) -> Feature:
    def derived(f: dict[str, np.ndarray]) -> np.ndarray:
        share = np.minimum(ratio(f[top], f[bottom]), 1)
        return 1 - share if rest else share

    return Feature(name, "context", "share", meaning, derived=derived)


WINDOWS = (
    *(
        Feature(total.name, "context", "fading", total.meaning)
        for stage in STAGES
        for group in stage.groups
        for total in group.sums
    ),
    Feature(
        "endpoint_sources_1d",
        "context",
        "fading",
        "The higher of `service_sources_1d` and `name_sources_1d`.",
        derived=lambda f: np.fmax(f["service_sources_1d"], f["name_sources_1d"]),
    ),
    _share(
        "serror_rate",
        "KDD: SYN errors among `target_flows_2s`, its `count`.",
        "target_syn_errors_2s",
        "target_flows_2s",
    ),
    _share("rerror_rate", "KDD: refusals among them.", "target_refusals_2s", "target_flows_2s"),
    _share("same_srv_rate", "KDD: those to this service.", "service_flows_2s", "target_flows_2s"),
    _share(
        "diff_srv_rate",
        "KDD: those to other services.",
        "service_flows_2s",
        "target_flows_2s",
        True,
    ),
    _share(
        "srv_serror_rate",
        "KDD: SYN errors among `port_flows_2s`, its `srv_count`.",
        "port_syn_errors_2s",
        "port_flows_2s",
    ),
    _share("srv_rerror_rate", "KDD: refusals among them.", "port_refusals_2s", "port_flows_2s"),
    _share(
        "srv_diff_host_rate",
        "KDD: those to other hosts.",
        "service_flows_2s",
        "port_flows_2s",
        True,
    ),
)
