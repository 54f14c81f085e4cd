"""Feature selectors, as scikit-learn transformers that understand nominal columns.

Each takes a Polars frame, a pandas frame or an array, and keeps or drops a column as a whole.
`columns` turns any of those into the one matrix that the selectors and the learners share.
"""

import pkgutil
from typing import Any

_MODULES = {
    "AnovaF": "anova",
    "ByName": "named",
    "CFS": "cfs",
    "CorrelationFilter": "correlation",
    "GainRatio": "rankers",
    "InformationGain": "rankers",
    "MDLDiscretiser": "mdl",
    "Pearson": "rankers",
    "RecursiveElimination": "elimination",
    "SymmetricalUncertainty": "rankers",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    """Import on first use, so that each class loads only the libraries that it needs."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return pkgutil.resolve_name(f"{__name__}.{_MODULES[name]}:{name}")
