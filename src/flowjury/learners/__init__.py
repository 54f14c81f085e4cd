"""Classifiers, as scikit-learn estimators that understand nominal columns and missing values.

C4.5, REPTree, stumps and naive Bayes work on such tables as they are. `Numeric` gives the same
ability to a library's learner. The rest are made of other learners, any inside any: they encode
their input once and hand the one table down.
"""

import pkgutil
from typing import Any

_MODULES = {
    "AdaBoostM1": "adaboost",
    "Bagging": "bagging",
    "Balanced": "balanced",
    "BestOf": "voting",
    "BestPerClass": "voting",
    "C45": "c45",
    "Centroids": "centroids",
    "ClusterTree": "cluster_tree",
    "DecisionStump": "stump",
    "NaiveBayes": "naive_bayes",
    "NearestNeighbours": "neighbours",
    "NetworkSearch": "network_search",
    "NormalProfile": "profile",
    "Numeric": "numeric",
    "REPTree": "reptree",
    "Selected": "selected",
    "Stacking": "stacking",
    "Voting": "voting",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    """Import on first use, so that each class loads only the libraries that it needs."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return pkgutil.resolve_name(f"{__name__}.{_MODULES[name]}:{name}")
