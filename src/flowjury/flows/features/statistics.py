"""The features that describe one flow by itself. `fwd` is from the client, `bwd` from the server.

Together they cover CICFlowMeter's statistics; `cic` has the names that it gives them.
"""

import functools
from collections.abc import Iterator
from typing import Any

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

    def mean(r: np.ndarray) -> np.ndarray:
        return ratio((sample := of(r))["total"], sample["count"])

    def bound(end: str) -> Formula:
        return lambda r: np.where((sample := of(r))["count"] > 0, sample[end], np.nan)

    real = "bytes, mean" if unit == "bytes" else unit
    yield _packet(f"{name}_mean", real, f"Mean {what}.", mean)
    yield _packet(f"{name}_std", real, f"Sample deviation of {what}.", lambda r: _spread(of(r)))
    yield _packet(f"{name}_min", unit, f"Least {what}.", bound("low"))
    yield _packet(f"{name}_max", unit, f"Greatest {what}.", bound("high"))


def _both_payloads(records: np.ndarray) -> Any:
    fwd, bwd = records["fwd"]["payload"], records["bwd"]["payload"]
    both = {name: fwd[name] + bwd[name] for name in (SAMPLE.names or ())[:3]}
    both["low"] = np.where(bwd["count"] > 0, np.minimum(fwd["low"], bwd["low"]), fwd["low"])
    both["high"] = np.maximum(fwd["high"], bwd["high"])
    return both


def _basic(name: str, unit: str, meaning: str, derived: Formula) -> Feature:
    return Feature(name, "basic", unit, meaning, derived=derived)


def _per(top: Formula, bottom: Formula) -> Formula:
    return lambda r: ratio(top(r), bottom(r))


def _rate(*totals: str) -> Formula:
    return lambda f: ratio(functools.reduce(np.add, (f[name] for name in totals)), f["duration"])


def _subflows(r: np.ndarray) -> np.ndarray:
    return r["pauses"] + 1


def _one_side(side: str, who: str) -> Iterator[Feature]:
    of = functools.partial(_field, side)

    def own(name: str, unit: str, meaning: str, formula: Formula | None = None) -> Feature:
        return _packet(f"{side}_{name}", unit, meaning, formula or of(name))

    def window(r: np.ndarray) -> np.ndarray:
        sent = (r["protocol"] == layout.TCP) & (r[side]["payload"]["count"] > 0)
        return np.where(sent, r[side]["first_window"], np.nan)

    packets, payload = of("payload", "count"), of("payload", "total")
    yield Feature(f"{side}_packets", "basic", "packets", f"Packets from the {who}.", packets)
    yield Feature(f"{side}_bytes", "basic", "bytes", f"IP bytes from the {who}.", of("bytes"))
    meaning = f"Transport payload from the {who}. In a capture, retransmissions count."
    yield Feature(f"{side}_payload", "basic", "bytes", meaning, payload)
    meaning = f"Packets a second from the {who}."
    yield _basic(f"{side}_packet_rate", "1/s", meaning, _rate(f"{side}_packets"))
    yield from _summary(f"{side}_payload", "bytes", f"payload of a {who}'s packet", of("payload"))
    yield from _summary(f"{side}_gap", "s", f"time between the {who}'s packets", of("gaps"))
    yield own(
        "gap_total", "s", f"Time from the {who}'s first packet to its last.", of("gaps", "total")
    )
    yield own("data_packets", "packets", f"Packets with payload from the {who}.")
    yield own("header_bytes", "bytes", f"Transport header bytes from the {who}.")
    yield own("psh_flags", "packets", f"Packets with PSH from the {who}.", of("pushes"))
    yield own("urg_flags", "packets", f"Packets with URG from the {who}.", of("urgents"))
    yield own("first_window", "bytes", f"TCP window in the {who}'s first packet, unscaled.", window)
    bulk = f"the {who}'s bulks: four or more data packets with no pause over 1 s or data in return."
    size, count, bulks = of("bulk_bytes"), of("bulk_packets"), of("bulks")
    yield own("bulk_bytes", "bytes, mean", f"Mean payload of {bulk}", _per(size, bulks))
    yield own("bulk_packets", "mean", f"Mean packets in {bulk}", _per(count, bulks))
    yield own("bulk_rate", "bytes/s", f"Payload rate in {bulk}", _per(size, of("bulk_seconds")))
    subflow = f"from the {who} in a subflow: a part of the flow with no pause over 1 s."
    yield own("subflow_packets", "mean", f"Mean packets {subflow}", _per(packets, _subflows))
    yield own("subflow_bytes", "bytes, mean", f"Mean payload {subflow}", _per(payload, _subflows))


def _flag_count(flag: str, formula: Formula) -> Feature:
    return _packet(f"{flag}_flags", "packets", f"Packets with {flag.upper()}, both ways.", formula)


def _dns_mean(total: str) -> Formula:
    return _per(_field(total), _field("dns_queries"))


def _domain(name: str, what: str) -> Feature:
    where = "under this flow's busiest domain, in about the last 10 min."
    meaning = f"{what} that the source asked DNS for {where}"
    return _packet(f"{name}_10m", "fading", meaning, _field(name))


def _echo_payload(r: np.ndarray) -> np.ndarray:
    icmp = (r["protocol"] == layout.ICMP) | (r["protocol"] == layout.ICMP6)
    return np.where(icmp, _both_payloads(r)["high"], np.nan)


STATISTICS = (
    Feature(
        "transport",
        "basic",
        "name",
        "The flow's protocol. ICMPv6 counts as `icmp`.",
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
        "packet_rate", "1/s", "Packets a second, both ways.", _rate("fwd_packets", "bwd_packets")
    ),
    _basic(
        "payload_rate",
        "bytes/s",
        "Payload a second, both ways.",
        _rate("fwd_payload", "bwd_payload"),
    ),
    _basic(
        "down_up_ratio",
        "ratio",
        "The server's packets for each of the client's.",
        lambda f: ratio(f["bwd_packets"], f["fwd_packets"]),
    ),
    *_summary("payload", "bytes", "payload of a packet, both ways", _both_payloads),
    *_summary("gap", "s", "time between packets, both ways", _field("gaps")),
    *_summary(
        "active", "s", "length of the periods between silences of over 5 s", _field("active")
    ),
    *_summary("idle", "s", "length of the silences of over 5 s", _field("idle")),
    _flag_count("fin", _field("fins")),
    _flag_count("syn", _field("syns")),
    _flag_count("rst", _field("resets")),
    _flag_count("psh", lambda r: r["fwd"]["pushes"] + r["bwd"]["pushes"]),
    _flag_count("ack", _field("acks")),
    _flag_count("urg", lambda r: r["fwd"]["urgents"] + r["bwd"]["urgents"]),
    _flag_count("cwr", _field("cwrs")),
    _flag_count("ece", _field("eces")),
    _packet(
        "fwd_header_min",
        "bytes",
        "The client's shortest transport header.",
        _field("fwd", "header_min"),
    ),
    Feature(
        "began",
        "basic",
        "flag",
        "The client's SYN was seen.",
        lambda r: r["fwd"]["seen"] & SENT_SYN > 0,
    ),
    _packet("fragments", "packets", "IP fragments, both ways."),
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
        "ACKs in which the client offers a TCP window of 0.",
        _field("fwd", "zero_windows"),
    ),
    _packet("denials", "count", "Refused logins in clear text, such as FTP 530 or HTTP 401."),
    _packet("grants", "count", "FTP and SMTP logins accepted, and HTTP 2xx and 3xx replies."),
    _packet("passwords", "count", "HTTP forms posted with a password field."),
    _packet(
        "guesses", "count", "Refusals of credentials that the client had not tried at the service."
    ),
    _packet(
        "opaque_denials",
        "count",
        "Refusals of credentials that cannot be compared: Digest, NTLM, SMB and the like.",
    ),
    _packet(
        "form_guesses",
        "count",
        "Passwords that the client posts to the service for the first time.",
    ),
    _packet("logged_in", "flag", "An SSH or Telnet session was seen to get past its login."),
    _packet("dns_queries", "count", "DNS queries, on any port."),
    _packet("dns_answers", "count", "DNS responses, on any port."),
    _packet(
        "dns_name_max",
        "bytes",
        "Length of the longest name in a DNS query.",
        lambda r: np.where(r["dns_queries"] > 0, r["dns_name_max"], np.nan),
    ),
    _packet(
        "dns_name_mean",
        "bytes, mean",
        "Mean length of the names in DNS queries.",
        _dns_mean("dns_name_total"),
    ),
    _packet(
        "dns_entropy",
        "bits",
        "Mean entropy of the names in DNS queries.",
        _dns_mean("dns_entropy_total"),
    ),
    _domain("domain_names", "Distinct names"),
    _domain("domain_bytes", "Characters left of the domain in the distinct names"),
    _domain("domain_unusual", "Distinct names of a type such as TXT, NULL, MX or CNAME"),
    _packet("icmp_payload_max", "bytes", "The largest ICMP payload.", _echo_payload),
    _packet("echo_variety", "count", "Distinct ping payloads other than filler. Levels off at 64."),
    _packet("echo_mismatches", "count", "ICMP echo replies that differ from their request."),
    _packet("unprovoked_errors", "packets", "ICMP errors about no open flow."),
)
