"""The features that describe one flow by itself. `fwd` is from the client, `bwd` from the server.

Together they cover CICFlowMeter's statistics; `cic` has the names that it gives them.
"""

from collections.abc import Callable, Iterator

import numpy as np

from flowjury.flows.features.declaration import Feature, Formula, ratio
from flowjury.flows.meter.records import SAMPLE, SENT_SYN, STATES
from flowjury.packets import layout

PROTOCOLS = {layout.TCP: "tcp", layout.UDP: "udp", layout.ICMP: "icmp", layout.ICMP6: "icmp6"}
PROTOCOLS[layout.ARP] = "arp"
TRANSPORTS = ("other", "tcp", "udp", "icmp", "arp")

_TRANSPORT_CODES = np.zeros(layout.ARP + 1, np.int8)
_TRANSPORT_CODES[[layout.TCP, layout.UDP, layout.ICMP, layout.ICMP6, layout.ARP]] = 1, 2, 3, 3, 4


def _field(*path: str) -> Formula:
    def read(records: np.ndarray) -> np.ndarray:
        for name in path:
            records = records[name]
        return records

    return read


def _packet(name: str, unit: str, meaning: str, metered: Formula | None = None) -> Feature:
    return Feature(name, "packet", unit, meaning, metered or _field(name))


def _spread(sample: np.ndarray) -> np.ndarray:
    count, total = sample["count"].astype(np.float64), sample["total"]
    variance = ratio(sample["squares"] - ratio(total * total, count), count - 1, 0.0)
    return np.sqrt(np.maximum(variance, 0))


def _summary(name: str, unit: str, what: str, of: Formula) -> Iterator[Feature]:
    """The mean, deviation and range of a sample. All four are null if the sample is empty."""

    def bound(end: str) -> Formula:
        return lambda r: np.where((sample := of(r))["count"] > 0, sample[end], np.nan)

    real = "bytes, mean" if unit == "bytes" else unit
    mean: Formula = lambda r: ratio((sample := of(r))["total"], sample["count"])  # noqa: E731
    yield _packet(f"{name}_mean", real, f"Mean {what}.", mean)
    yield _packet(f"{name}_std", real, f"Sample deviation of {what}.", lambda r: _spread(of(r)))
    yield _packet(f"{name}_min", unit, f"Least {what}.", bound("low"))
    yield _packet(f"{name}_max", unit, f"Greatest {what}.", bound("high"))


def _both_payloads(records: np.ndarray) -> dict[str, np.ndarray]:
    fwd, bwd = records["fwd"]["payload"], records["bwd"]["payload"]
    both = {name: fwd[name] + bwd[name] for name in (SAMPLE.names or ())[:3]}
    both["low"] = np.where(bwd["count"] > 0, np.minimum(fwd["low"], bwd["low"]), fwd["low"])
    both["high"] = np.maximum(fwd["high"], bwd["high"])
    return both


def _one_side(side: str, who: str) -> Iterator[Feature]:
    def of(*path: str) -> Formula:
        return _field(side, *path)

    def per(top: Formula, bottom: Formula) -> Formula:
        return lambda r: ratio(top(r), bottom(r))

    def window(r: np.ndarray) -> np.ndarray:
        sent = (r["protocol"] == layout.TCP) & (r[side]["payload"]["count"] > 0)
        return np.where(sent, r[side]["first_window"], np.nan)

    packets, payload, bulks = of("payload", "count"), of("payload", "total"), of("bulks")
    subflows: Formula = lambda r: r["pauses"] + 1  # noqa: E731
    yield Feature(f"{side}_packets", "basic", "packets", f"Packets from the {who}.", packets)
    yield Feature(f"{side}_bytes", "basic", "bytes", f"IP bytes from the {who}.", of("bytes"))
    yield Feature(
        f"{side}_payload",
        "basic",
        "bytes",
        f"Transport payload from the {who}. In a capture, retransmissions count.",
        payload,
    )
    yield Feature(
        f"{side}_packet_rate",
        "basic",
        "1/s",
        f"Packets a second from the {who}.",
        derived=lambda f: ratio(f[f"{side}_packets"], f["duration"]),
    )
    yield from _summary(
        f"{side}_payload", "bytes", f"payload of the {who}'s packets", of("payload")
    )
    yield from _summary(f"{side}_gap", "s", f"time between the {who}'s packets", of("gaps"))
    for name, unit, meaning, formula in (
        ("gap_total", "s", "Time from the {}'s first packet to its last.", of("gaps", "total")),
        ("data_packets", "packets", "Packets with payload from the {}.", of("data_packets")),
        ("header_bytes", "bytes", "Transport header bytes from the {}.", of("header_bytes")),
        ("psh_flags", "packets", "Packets with PSH from the {}.", of("pushes")),
        ("urg_flags", "packets", "Packets with URG from the {}.", of("urgents")),
        ("first_window", "bytes", "TCP window in the {}'s first packet, unscaled.", window),
        ("bulk_bytes", "bytes, mean", "Payload in a bulk of the {}.", per(of("bulk_bytes"), bulks)),
        ("bulk_packets", "mean", "Packets in a bulk of the {}.", per(of("bulk_packets"), bulks)),
        (
            "bulk_rate",
            "bytes/s",
            "Payload rate in the {}'s bulks: four or more data packets with no pause over a second"
            " and no data in return.",
            per(of("bulk_bytes"), of("bulk_seconds")),
        ),
        ("subflow_packets", "mean", "The {}'s packets in a subflow.", per(packets, subflows)),
        (
            "subflow_bytes",
            "bytes, mean",
            "The {}'s payload in a subflow. A pause of over a second starts a new subflow.",
            per(payload, subflows),
        ),
    ):
        yield _packet(f"{side}_{name}", unit, meaning.format(who), formula)


def _basic(name: str, unit: str, meaning: str, derived: Callable) -> Feature:
    return Feature(name, "basic", unit, meaning, derived=derived)


def _flag_count(flag: str, formula: Formula) -> Feature:
    return _packet(f"{flag}_flags", "packets", f"Packets with {flag.upper()}.", formula)


def _dns_mean(total: str) -> Formula:
    return lambda r: ratio(r[total], r["dns_queries"])


def _echo_payload(r: np.ndarray) -> np.ndarray:
    icmp = (r["protocol"] == layout.ICMP) | (r["protocol"] == layout.ICMP6)
    return np.where(icmp, _both_payloads(r)["high"], np.nan)


STATISTICS = (
    Feature(
        "transport",
        "basic",
        "name",
        "The protocol. ICMPv6 counts as `icmp`.",
        derived=lambda f: _TRANSPORT_CODES[f["protocol"]],
        categories=TRANSPORTS,
    ),
    Feature("state", "basic", "name", "How far the flow got.", _field("state"), categories=STATES),
    Feature(
        "app",
        "basic",
        "name",
        "The application protocol, from the first bytes on any port, or as the log names it.",
        _field("app"),
        categories=layout.APPS,
    ),
    _basic(
        "duration",
        "s",
        "Time from the first packet to the last.",
        lambda f: (f["end"] - f["start"]) / 1e9,
    ),
    *_one_side("fwd", "client"),
    *_one_side("bwd", "server"),
    _basic(
        "packet_rate",
        "1/s",
        "Packets a second.",
        lambda f: ratio(f["fwd_packets"] + f["bwd_packets"], f["duration"]),
    ),
    _basic(
        "payload_rate",
        "bytes/s",
        "Payload a second.",
        lambda f: ratio(f["fwd_payload"] + f["bwd_payload"], f["duration"]),
    ),
    _basic(
        "down_up_ratio",
        "ratio",
        "The server's packets for each of the client's.",
        lambda f: ratio(f["bwd_packets"], f["fwd_packets"]),
    ),
    *_summary("payload", "bytes", "payload of all packets", _both_payloads),  # type: ignore[arg-type]
    *_summary("gap", "s", "time between packets", _field("gaps")),
    *_summary("active", "s", "length of the periods between idle ones", _field("active")),
    *_summary("idle", "s", "length of the silences of over 5 s", _field("idle")),
    _flag_count("fin", _field("fins")),
    _flag_count("syn", _field("syns")),
    _flag_count("rst", _field("resets")),
    _flag_count("psh", lambda r: r["fwd"]["pushes"] + r["bwd"]["pushes"]),
    _flag_count("ack", _field("acks")),
    _flag_count("urg", lambda r: r["fwd"]["urgents"] + r["bwd"]["urgents"]),
    _flag_count("cwr", _field("cwrs")),
    _flag_count("ece", _field("eces")),
    _packet("fwd_header_min", "bytes", "The client's least header.", _field("fwd", "header_min")),
    Feature(
        "began",
        "basic",
        "flag",
        "The client's SYN was seen.",
        lambda r: r["fwd"]["seen"] & SENT_SYN > 0,
    ),
    _packet("fragments", "packets", "IP fragments."),
    _packet("turns", "count", "Runs of data from one side before the other sends any."),
    _packet("server_first", "flag", "The server sent the first data."),
    _packet(
        "fwd_monologue",
        "s",
        "The longest time that the client kept sending data and got none back.",
        _field("fwd", "monologue"),
    ),
    _packet(
        "fwd_zero_windows",
        "packets",
        "Packets in which the client says that it can take no more.",
        _field("fwd", "zero_windows"),
    ),
    _packet("denials", "count", "Refused logins in clear text, such as FTP 530 or HTTP 401."),
    _packet("grants", "count", "FTP and SMTP logins accepted, and HTTP 2xx and 3xx replies."),
    _packet("passwords", "count", "HTTP forms posted with a password field."),
    _packet(
        "guesses",
        "count",
        "Those `denials` that refuse credentials which the client had not tried at the service.",
    ),
    _packet(
        "opaque_denials",
        "count",
        "Those that refuse credentials which cannot be compared, as with Digest, NTLM or SMB.",
    ),
    _packet("form_guesses", "count", "Those `passwords` that the client had not posted there."),
    _packet("logged_in", "flag", "An SSH or Telnet session was seen to get past its login."),
    _packet("dns_queries", "count", "DNS queries, on any port."),
    _packet("dns_answers", "count", "DNS responses, on any port."),
    _packet(
        "dns_name_max",
        "bytes",
        "Length of the longest name asked for.",
        lambda r: np.where(r["dns_queries"] > 0, r["dns_name_max"], np.nan),
    ),
    _packet("dns_name_mean", "bytes, mean", "Mean name length.", _dns_mean("dns_name_total")),
    _packet(
        "dns_entropy", "bits", "Mean entropy of a name's bytes.", _dns_mean("dns_entropy_total")
    ),
    _packet(
        "domain_names_10m",
        "fading",
        "Distinct names that the source asked for under this flow's busiest domain.",
        _field("domain_names"),
    ),
    _packet(
        "domain_bytes_10m",
        "fading",
        "Characters to the left of the domain in those names.",
        _field("domain_bytes"),
    ),
    _packet(
        "domain_unusual_10m",
        "fading",
        "Those of them that were asked for with a type such as TXT, NULL, MX or CNAME.",
        _field("domain_unusual"),
    ),
    _packet("icmp_payload_max", "bytes", "The largest ICMP payload.", _echo_payload),
    _packet("echo_variety", "count", "Distinct echo payloads other than filler. Levels off at 64."),
    _packet("echo_mismatches", "count", "Echo replies that differ from their request."),
    _packet("unprovoked_errors", "packets", "ICMP errors about no open flow."),
)
