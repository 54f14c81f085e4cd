"""KDD's host-based features, which look back over the last 100 flows of any host."""

from typing import Any

import numpy as np

from flowjury.flows.features.declaration import Feature, ratio
from flowjury.flows.features.windows import PORT, TARGET
from flowjury.flows.meter import records
from flowjury.kernel import kernel

LOOK_BACK = 100

_HOST, _PORT = "to this target", "to this protocol and port"
_COUNTS = {"dst_host_count": _HOST, "dst_host_srv_count": _PORT}
_SHARES = {
    "dst_host_same_srv_rate": (_HOST, _PORT),
    "dst_host_diff_srv_rate": (_HOST, "to other ports"),
    "dst_host_same_src_port_rate": (_HOST, "from this source port"),
    "dst_host_serror_rate": (_HOST, "whose SYN led nowhere"),
    "dst_host_rerror_rate": (_HOST, "that were refused"),
    "dst_host_srv_diff_host_rate": (_PORT, "to other hosts"),
    "dst_host_srv_serror_rate": (_PORT, "whose SYN led nowhere"),
    "dst_host_srv_rerror_rate": (_PORT, "that were refused"),
}
_AMONG = f"among the last {LOOK_BACK} of all hosts"

RECENT = (
    *(Feature(n, "context", "count", f"KDD: flows {to} {_AMONG}.") for n, to in _COUNTS.items()),
    *(
        Feature(name, "context", "share", f"KDD: of the flows {to} {_AMONG}, the share {which}.")
        for name, (to, which) in _SHARES.items()
    ),
)


class RecentFlows:
    names = tuple(feature.name for feature in RECENT)

    def __init__(self) -> None:
        self._history = np.full((5, LOOK_BACK - 1), -1, np.int32)

    def records(self, flows: Any) -> np.ndarray:
        return flows["opens"]

    def add(self, flows: Any, rows: np.ndarray) -> list[np.ndarray]:
        """The values of RECENT for the given opening records."""
        columns = [flows.key(TARGET), flows.key(PORT), flows["src_port"], flows["syn_error"]]
        columns.append(flows["state"] == records.REFUSED)
        new = np.array([column[rows].astype(np.int32) for column in columns])
        history = np.concatenate([self._history, new], axis=1)
        self._history = history[:, len(rows) :].copy()
        counts = np.empty((8, len(rows)), np.float32)
        hosts, ports, sources, errors, refusals = history
        _count(hosts, ports, sources=sources, errors=errors, refusals=refusals, counts=counts)
        host, port, service, same_source, errors, refusals, port_errors, port_refusals = counts
        of_host = [service, host - service, same_source, errors, refusals]
        of_port = [port - service, port_errors, port_refusals]
        return [host, port, *(ratio(n, host) for n in of_host), *(ratio(n, port) for n in of_port)]


@kernel(checked=False)  # bounds checks would keep the inner loop from being vectorised
def _count(
    hosts: np.ndarray,
    ports: np.ndarray,
    sources: np.ndarray,
    errors: np.ndarray,
    refusals: np.ndarray,
    counts: np.ndarray,
) -> None:
    for number in range(len(hosts) - LOOK_BACK + 1):
        own = number + LOOK_BACK - 1
        of_host = of_port = 0  # each packs four counts, one to a byte
        for step in range(LOOK_BACK):
            other = np.uint64(number + step)
            same_host, same_port = hosts[other] == hosts[own], ports[other] == ports[own]
            outcome = 1 | errors[other] << 8 | refusals[other] << 16
            of_host += same_host * (outcome | (sources[other] == sources[own]) << 24)
            of_port += same_port * (outcome | same_host << 24)
        counts[0, number], counts[1, number] = of_host & 0xFF, of_port & 0xFF
        counts[2, number], counts[3, number] = of_port >> 24, of_host >> 24
        counts[4, number], counts[5, number] = of_host >> 8 & 0xFF, of_host >> 16 & 0xFF
        counts[6, number], counts[7, number] = of_port >> 8 & 0xFF, of_port >> 16 & 0xFF
