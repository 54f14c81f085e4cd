"""The BPF filter that picks an incident's traffic out of a capture."""

from collections.abc import Sequence

import numpy as np

from flowjury.flows.features.statistics import PROTOCOLS
from flowjury.packets.layout import TCP, UDP

_MAX_TERMS = 8


def capture_filter(
    entry: np.void, sources: Sequence[str], targets: Sequence[str], ports: Sequence[int]
) -> str:
    """A side with too many values is left out, so the filter matches at least the incident."""
    protocol = int(entry["protocol"])
    terms = [PROTOCOLS[protocol]] if protocol in PROTOCOLS else []
    sides: list[tuple[str, Sequence[object], int]] = [
        ("host", sources, entry["sources"]),
        ("host", targets, entry["targets"]),
    ]
    if protocol in (TCP, UDP) and not entry["fragmented"]:  # later fragments have no ports
        sides.append(("port", ports, entry["ports"]))
    for word, values, count in sides:
        if 0 < count <= _MAX_TERMS:
            either = " or ".join(f"{word} {value}" for value in values)
            terms.append(either if count == 1 else f"({either})")
    return " and ".join(terms) or "ip or ip6 or arp"
