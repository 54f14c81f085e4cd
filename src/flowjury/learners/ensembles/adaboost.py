"""AdaBoost.M1 (Freund and Schapire, 1996)."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.validation import has_fit_parameter

from flowjury.learners import progress
from flowjury.learners.ensembles.composite import Composite, member_probabilities, repeatable_sums
from flowjury.learners.trees.stump import DecisionStump
from flowjury.scoring.nodes.votes import softmax, winner
from flowjury.selection.columns import Encoded, encode_training

NO_BETTER_THAN_A_COIN = 0.5 - 1e-12  # a member that repeats the last errs by 1/2, but for rounding


class AdaBoostM1(Composite):
    """Fit a learner again and again, each time giving half the weight to the last one's errors.

    Each of `estimators_` votes for one class with its entry in `estimator_weights_`, and the
    probabilities are the softmax of the votes. A lone member gives its own probabilities.

    Boosting stops at a member that makes no error, or that errs on half the weight. That member is
    kept only if it is the first. So with many classes a stump, the default, may not get started.
    A learner that takes no weights is fitted to a weighted random sample.

    >>> rows, labels = [[1], [2], [3], [4], [5], [6]], ["a", "a", "b", "b", "a", "a"]
    >>> AdaBoostM1().fit(rows, labels).predict([[1], [3.5], [6]]).tolist()
    ['a', 'b', 'a']
    """

    def __init__(
        self, estimator: Any = None, n_estimators: int = 10, *, random_state: Any = None
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        check_scalar(self.n_estimators, "n_estimators", Integral, min_val=1)
        table, target, weights = encode_training(self, X, y, sample_weight)
        random = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        members: list[Any] = []
        votes: list[float] = []
        with progress.task("boosting", self.n_estimators) as task, repeatable_sums():
            while len(members) < self.n_estimators:
                member = self._fit_member(table, target, weights, random)
                wrong = self._ask(member, table).argmax(axis=1) != target
                error = weights[wrong].sum() / weights.sum()
                if not 0 < error < NO_BETTER_THAN_A_COIN:
                    break
                members.append(member)
                votes.append(np.log((1 - error) / error))
                weights = weights / np.where(wrong, 2 * error, 2 * (1 - error))
                task.done += 1
        self.estimators_ = members or [member]
        self.estimator_weights_ = np.array(votes or [1.0])
        return self

    def _fit_member(
        self, table: Encoded, target: np.ndarray, weights: np.ndarray, random: np.random.Generator
    ) -> Any:
        member = DecisionStump() if self.estimator is None else clone(self.estimator)
        seeded = sorted(name for name in member.get_params() if name.endswith("random_state"))
        member.set_params(**{name: int(random.integers(2**31)) for name in seeded})
        if has_fit_parameter(member, "sample_weight"):
            return member.fit(table, target, sample_weight=weights)
        if (weights == weights[0]).all():
            return member.fit(table, target)
        drawn = np.sort(random.choice(len(target), len(target), p=weights / weights.sum()))
        return member.fit(table[drawn], target[drawn])

    def _ask(self, member: Any, table: Encoded) -> np.ndarray:
        return member_probabilities(member, table, len(self.classes_))

    def _probabilities(self, table: Encoded) -> np.ndarray:
        if len(self.estimators_) == 1:
            return self._ask(self.estimators_[0], table)
        votes = np.zeros((len(table), len(self.classes_)))
        for member, weight in zip(self.estimators_, self.estimator_weights_, strict=True):
            votes += weight * winner(self._ask(member, table))
        return softmax(votes)
