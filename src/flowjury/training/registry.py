"""The short names of learners and selectors, with their defaults."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from lightgbm import LGBMClassifier
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC, LinearSVC

from flowjury.learners.centroids import Centroids
from flowjury.learners.ensembles.adaboost import AdaBoostM1
from flowjury.learners.ensembles.bagging import Bagging
from flowjury.learners.ensembles.stacking import Stacking
from flowjury.learners.ensembles.voting import BestOf, BestPerClass, Voting
from flowjury.learners.naive_bayes import NaiveBayes
from flowjury.learners.neighbours import NearestNeighbours
from flowjury.learners.neural.network_search import NetworkSearch
from flowjury.learners.trees.c45 import C45
from flowjury.learners.trees.cluster_tree import ClusterTree
from flowjury.learners.trees.reptree import REPTree
from flowjury.learners.trees.stump import DecisionStump
from flowjury.selection.anova import AnovaF
from flowjury.selection.cfs import CFS
from flowjury.selection.correlation import CorrelationFilter
from flowjury.selection.elimination import RecursiveElimination
from flowjury.selection.named import ByName
from flowjury.selection.rankers import GainRatio, InformationGain, Pearson, SymmetricalUncertainty


@dataclass(frozen=True)
class Learner:
    make: Callable[..., Any]  # given its member, or the list of them, if it has any
    members: Literal["none", "one", "many"] = "none"
    numeric: dict[str, str | None] | None = None  # settings of `Numeric`, if it needs one


@dataclass(frozen=True)
class Selector:
    make: Callable[..., Any]
    takes: tuple[str, ...] = ()  # the options that `NAME:ARGUMENT` can set

    def read_argument(self, name: str, argument: str) -> dict[str, Any]:
        """The option that the argument's form stands for: 21, 30%, 0.1, or a list of names."""
        for option in self.takes:
            with contextlib.suppress(ValueError):
                return {option: _ARGUMENTS[option][0](argument)}
        forms = " or ".join(_ARGUMENTS[option][1] for option in self.takes) or "no argument"
        raise ValueError(f"{name} takes {forms}, not {argument!r}")


def _percent(text: str) -> float:
    number, sign, rest = text.partition("%")
    return float(number if sign and not rest else "")


_ARGUMENTS: dict[str, tuple[Callable[[str], Any], str]] = {
    "k": (int, "a number of features"),
    "percentile": (_percent, "a percentage"),
    "threshold": (float, "a threshold"),
    "names": (lambda text: [name.strip() for name in text.split(",")], "a list of names"),
}

_AS_IS: dict[str, str | None] = {"impute": None, "scale": None}
_Z_SCORE: dict[str, str | None] = {"impute": "mean", "scale": "zscore"}
_MIN_MAX: dict[str, str | None] = {"impute": "mean", "scale": "minmax"}

# Without a penalty, the leaves for a rare class have almost no curvature and boosting diverges.
# Column-wise histograms are summed in the same order at any number of threads.
_LIGHTGBM = partial(
    LGBMClassifier, reg_lambda=1.0, deterministic=True, force_col_wise=True, verbose=-1
)
_DEEP_LIGHTGBM = partial(
    _LIGHTGBM, n_estimators=150, num_leaves=63, min_child_samples=5, colsample_bytree=0.5
)


def _unweighed(estimators: list[Any]) -> Voting:
    """The classifiers of `fused`. Its weights and its profile come from `training.fusing`."""
    return Voting(estimators)


LEARNERS = {
    "c45": Learner(C45),
    "reptree": Learner(REPTree),
    "stump": Learner(DecisionStump),
    "naive-bayes": Learner(NaiveBayes),
    "forest": Learner(RandomForestClassifier, numeric=_AS_IS),
    "extra-trees": Learner(ExtraTreesClassifier, numeric=_AS_IS),
    "lightgbm": Learner(_LIGHTGBM, numeric=_AS_IS),
    "log-trees": Learner(ExtraTreesClassifier, numeric={"impute": None, "scale": "log"}),
    "deep-lightgbm": Learner(_DEEP_LIGHTGBM, numeric=_AS_IS),
    "logistic": Learner(partial(LogisticRegression, max_iter=1000), numeric=_Z_SCORE),
    "sgd": Learner(SGDClassifier, numeric=_Z_SCORE),
    "svm": Learner(partial(SVC, break_ties=True), numeric=_Z_SCORE),
    "linear-svm": Learner(LinearSVC, numeric=_MIN_MAX),
    "knn": Learner(NearestNeighbours, numeric=_MIN_MAX),
    "mlp": Learner(MLPClassifier, numeric=_Z_SCORE),
    "network-search": Learner(NetworkSearch, numeric=_Z_SCORE),
    "cluster-tree": Learner(ClusterTree, numeric=_MIN_MAX),
    "centroid": Learner(Centroids, numeric=_MIN_MAX),
    "prior": Learner(DummyClassifier, numeric=_AS_IS),
    "bagging": Learner(Bagging, "one"),
    "adaboost": Learner(AdaBoostM1, "one"),
    "vote": Learner(Voting, "many"),
    "fused": Learner(_unweighed, "many"),
    "majority": Learner(partial(Voting, rule="majority"), "many"),
    "weighted": Learner(partial(Voting, weights="accuracy"), "many"),
    "best": Learner(BestOf, "many"),
    "best-per-class": Learner(BestPerClass, "many"),
    "stacking": Learner(Stacking, "many"),
}

_RANKS = ("k", "threshold")

SELECTORS = {
    "cfs": Selector(CFS),
    "cfs-pso": Selector(partial(CFS, "swarm")),
    "info-gain": Selector(InformationGain, _RANKS),
    "gain-ratio": Selector(GainRatio, _RANKS),
    "su": Selector(SymmetricalUncertainty, _RANKS),
    "pearson": Selector(Pearson, _RANKS),
    "anova": Selector(AnovaF, ("k", "percentile")),
    "rfe": Selector(RecursiveElimination, ("k",)),
    "correlation": Selector(CorrelationFilter, ("threshold",)),
    "keep": Selector(ByName, ("names",)),
    "drop": Selector(partial(ByName, drop=True), ("names",)),
}
