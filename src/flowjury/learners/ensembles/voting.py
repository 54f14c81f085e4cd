"""Votes among unlike learners, with the voters and their weights given or chosen on the data."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.metrics import f1_score

from flowjury.learners.ensembles.composite import Composite, member_probabilities
from flowjury.learners.folds import assign_folds, fit_each, held_out_probabilities
from flowjury.scoring.nodes.votes import winner
from flowjury.selection.columns import Encoded, encode_training, require_choice

RULES = ("mean", "majority")


class Voting(Composite):
    """A vote among learners.

    rule: "mean" averages the members' probabilities. Under "majority" each member votes for one
        class, and their probabilities together count as half a vote, to break ties.
    weights: None, a number for each member, or "accuracy" for its cross-validated accuracy.

    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> vote = Voting([GaussianNB(), DecisionTreeClassifier()], weights=[1, 3])
    >>> vote.fit([[1], [2], [8], [9]], ["a", "a", "b", "b"]).weights_.tolist()
    [0.25, 0.75]
    """

    def __init__(
        self,
        estimators: list[Any],
        *,
        rule: str = "mean",
        weights: Sequence[float] | str | None = None,
        cv: int = 5,
        random_state: Any = None,
    ) -> None:
        self.estimators = estimators
        self.rule = rule
        self.weights = weights
        self.cv = cv
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Sets `chosen_`, the indexes of the members with any weight, and fits only those."""
        require_choice("rule", self.rule, RULES)
        if not self.estimators:
            raise ValueError("A vote needs at least one member.")
        table, target, _ = encode_training(self, X, y)
        weights = self._weigh(table, target)
        self.chosen_ = np.flatnonzero(weights)
        self.weights_ = weights[self.chosen_] / weights.sum()
        self.estimators_ = fit_each([self.estimators[i] for i in self.chosen_], table, target)
        return self

    @property
    def hard_vote_share(self) -> float:
        """How much of the result comes from the members' single votes, not their probabilities."""
        return 1 - self.weights_.min() / 2 if self.rule == "majority" else 0.0

    def _held_out(self, table: Encoded, target: np.ndarray) -> np.ndarray:
        """Each member's cross-validated prediction for each row."""
        folds = assign_folds(table, target, self.cv, self.random_state)
        return held_out_probabilities(self.estimators, table, target, folds).argmax(axis=2)

    def _weigh(self, table: Encoded, target: np.ndarray) -> np.ndarray:
        if self.weights is None:
            return np.ones(len(self.estimators))
        if isinstance(self.weights, str) and self.weights == "accuracy":
            self.scores_ = (self._held_out(table, target) == target).mean(axis=1)
            return self.scores_ if self.scores_.any() else np.ones(len(self.estimators))
        weights = np.asarray(self.weights)
        usable = weights.dtype.kind in "iuf" and weights.shape == (len(self.estimators),)
        if not (usable and weights.min() >= 0 and 0 < weights.sum() < np.inf):
            raise ValueError('weights must be "accuracy", or one number from 0 up for each member.')
        return weights

    def _probabilities(self, table: Encoded) -> np.ndarray:
        total = np.zeros((len(table), len(self.classes_)))
        for weight, member in zip(self.weights_, self.estimators_, strict=True):
            probabilities = member_probabilities(member, table, len(self.classes_))
            total += weight * (1 - self.hard_vote_share) * probabilities
            if self.hard_vote_share:
                total += weight * self.hard_vote_share * winner(probabilities)
        return total


class BestOf(Voting):
    """The member with the best cross-validated accuracy, alone. `scores_` has each one's."""

    rule = "mean"

    def __init__(self, estimators: list[Any], *, cv: int = 5, random_state: Any = None) -> None:
        self.estimators = estimators
        self.cv = cv
        self.random_state = random_state

    def _weigh(self, table: Encoded, target: np.ndarray) -> np.ndarray:
        self.scores_ = (self._held_out(table, target) == target).mean(axis=1)
        return winner(self.scores_[None])[0]


class BestPerClass(Voting):
    """A vote among the members that have the best cross-validated F1 for at least one class.

    `scores_` has the F1 of each member for each class.
    """

    def __init__(
        self,
        estimators: list[Any],
        *,
        rule: str = "majority",
        cv: int = 5,
        random_state: Any = None,
    ) -> None:
        self.estimators = estimators
        self.rule = rule
        self.cv = cv
        self.random_state = random_state

    def _weigh(self, table: Encoded, target: np.ndarray) -> np.ndarray:
        predictions = self._held_out(table, target)
        self.scores_ = np.array([f1_score(target, row, average=None) for row in predictions])
        found = self.scores_.any(axis=0)  # a class that no member finds chooses nobody
        chosen = np.isin(range(len(self.estimators)), self.scores_.argmax(axis=0)[found])
        return chosen.astype(np.float64) if found.any() else np.ones(len(self.estimators))
