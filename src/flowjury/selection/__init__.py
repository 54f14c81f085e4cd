"""Feature selectors, as scikit-learn transformers that understand nominal columns.

Each takes a Polars frame, a pandas frame or an array, and keeps or drops a column as a whole.
`columns` turns any of those into the one matrix that the selectors and the learners share.
"""

from flowjury.core.lazy import lazy_getattr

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
__getattr__ = lazy_getattr(__name__, _MODULES)  # each class loads only the libraries that it needs
