"""Every feature, by name."""

from flowjury.flows.features.flags import FLAGS
from flowjury.flows.features.kdd_window import RECENT
from flowjury.flows.features.periodicity import PERIODICITY
from flowjury.flows.features.statistics import STATISTICS
from flowjury.flows.features.windows import WINDOWS

# Raise this when a feature's meaning changes. A model file records it.
FEATURE_VERSION = 1

FEATURES = {
    feature.name: feature for feature in (*STATISTICS, *FLAGS, *WINDOWS, *RECENT, *PERIODICITY)
}


def features_in(*sets: str) -> tuple[str, ...]:
    """The names in the given sets, out of `basic`, `context` and `packet`."""
    return tuple(name for name, feature in FEATURES.items() if feature.set in sets)
