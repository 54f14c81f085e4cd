"""The members of the ensemble, and the free classifier that has neither prior nor constraint."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from lightgbm import LGBMClassifier
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from flowjury.detection.cases.score import ACCUSES, Evidence, FixedWeights
from flowjury.detection.signs.schema import Sign
from flowjury.learners import AdaBoostM1, Bagging, Numeric
from flowjury.learners.ensembles.composite import Learner
from flowjury.selection import CFS

MEMBERS = ("bagged", "boosted", "forest")
PRIOR_SPREAD = 0.5  # the standard deviation of the factor by which a family's weights may be wrong


def terms_of(evidence: Evidence, signs: Sequence[Sign]) -> np.ndarray:
    """[lead, term]: the fixed score, and then its parts, which add up to it.

    The parts are the context, and each family's weight for guilt and for innocence. No term falls
    with a sign of guilt or rises with one of innocence, so a member that rises with every term is
    monotone in the signs.
    """
    fixed = FixedWeights(signs)
    total, weights = fixed(evidence), evidence.signs * fixed.weights
    terms = [total, total - fixed.alone(evidence.signs)]
    for family in np.unique(fixed.families):
        own = weights[:, fixed.families == family]
        terms += [own.max(axis=1, initial=0), own.min(axis=1, initial=0)]
    return np.column_stack(terms)


class Rescaled(Learner):
    """Logistic regression that starts from the fixed score, the first column, and scales its parts.

    A part's factor is drawn towards 1, and is never negative.
    """

    def fit(self, X: Any, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        terms, weights = np.asarray(X), 1 if sample_weight is None else sample_weight
        parts = np.column_stack([np.ones(len(terms)), terms[:, 1:]])
        precision = np.r_[0, np.full(parts.shape[1] - 1, PRIOR_SPREAD**-2)]

        def loss(change: np.ndarray) -> tuple[float, np.ndarray]:
            odds = terms[:, 0] - ACCUSES + parts @ change
            misfit = (weights * (np.logaddexp(0, odds) - y * odds)).sum()
            slope = (weights * (expit(odds) - y)) @ parts
            return misfit + precision @ change**2 / 2, slope + precision * change

        bounds = [(None, None), *[(-1, None)] * (parts.shape[1] - 1)]
        self.change_ = minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds, tol=1e-5).x
        self.classes_ = np.arange(2)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        terms = np.asarray(X)
        guilt = expit(terms[:, 0] - ACCUSES + self.change_[0] + terms[:, 1:] @ self.change_[1:])
        return np.column_stack([1 - guilt, guilt])


class Members:
    """Fitted on the fixed score and on the parts of it that CFS keeps."""

    def __init__(self, terms: np.ndarray, guilty: np.ndarray) -> None:
        self.kept = np.r_[True, CFS(n_jobs=1).fit(terms[:, 1:], guilty).get_support()]
        rising = {"monotonic_cst": [1] * self.kept.sum(), "random_state": 0}
        forest = RandomForestClassifier(20, min_samples_leaf=2, **rising)
        learners = (
            Bagging(Rescaled(), n_jobs=1, random_state=0),
            AdaBoostM1(DecisionTreeClassifier(max_depth=1, **rising), 20, random_state=0),
            Numeric(forest, impute=None, scale=None),
        )
        self.fitted = [learner.fit(terms[:, self.kept], guilty) for learner in learners]

    def __call__(self, terms: np.ndarray) -> np.ndarray:
        """[member, lead]: the probability of guilt."""
        return np.array([member.predict_proba(terms[:, self.kept])[:, 1] for member in self.fitted])


def free_classifier() -> LGBMClassifier:
    return LGBMClassifier(n_estimators=50, min_child_samples=5, num_leaves=15, n_jobs=1, verbose=-1)
