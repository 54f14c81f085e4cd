"""The features of traffic that a profile may use."""

from collections.abc import Iterable

from flowjury.flows.features.catalog import FEATURES

# These keep growing for as long as a sensor has run, so a restart would look like a new network.
_LONG_WINDOWS = ("_10m", "_1h", "_1d", "_jitter")
_HISTORY = "visit"
# Rates of flows that last microseconds swing by orders of magnitude, and so would any distance.
_RATES = ("1/s", "bytes/s")
# Most packet features restate sizes and times, and would outvote the context.
_PACKET = (
    *("fwd_payload_max", "bwd_payload_max", "turns", "fragments", "urg_flags", "fwd_zero_windows"),
    *("fwd_monologue", "denials", "dns_queries", "dns_name_max", "icmp_payload_max"),
    *("echo_variety", "echo_mismatches", "unprovoked_errors"),
)


def steady_features(names: Iterable[str], family: str) -> list[str]:
    """Those of the names that suit a profile. For a public table, that is all of them.

    >>> steady_features(["duration", "source_flows_1m", "source_flows_1h", "visits"], "flows")
    ['duration', 'source_flows_1m']
    """
    return [name for name in names if family != "flows" or name not in FEATURES or _steady(name)]


def _steady(name: str) -> bool:
    if FEATURES[name].set == "packet":
        return name in _PACKET
    drifts = name.endswith(_LONG_WINDOWS) or name.startswith(_HISTORY)
    return not drifts and FEATURES[name].unit not in _RATES
