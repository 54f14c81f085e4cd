"""What the learners that are made of other learners have in common."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import has_fit_parameter
from threadpoolctl import ThreadpoolController

from flowjury.scoring.nodes.votes import softmax
from flowjury.selection.columns import Encoded, encode


class Composite(ClassifierMixin, BaseEstimator):
    """It encodes its input once. Its members get that table, and class indexes as their labels."""

    classes_: np.ndarray

    def _probabilities(self, table: Encoded) -> np.ndarray:
        raise NotImplementedError

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._probabilities(encode(self, X, reset=False))

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def member_probabilities(member: Any, rows: Any, classes: int) -> np.ndarray:
    """A column for every class, also for those that the member never saw.

    A member without probabilities gives the softmax of its decision values.
    """
    if hasattr(member, "predict_proba"):
        found = member.predict_proba(rows)
    else:
        margins = member.decision_function(rows)
        found = softmax(margins if margins.ndim == 2 else np.outer(margins, [0, 1]))
    probabilities = np.zeros((len(found), classes))
    probabilities[:, member.classes_] = found
    return probabilities


def fit_weighted(
    learner: Any, rows: Any, target: np.ndarray, weights: np.ndarray, **more: Any
) -> Any:
    """Fit with weights. A learner that takes none gets each row in proportion to its weight."""
    if (weights == 1).all():
        return learner.fit(rows, target, **more)
    if has_fit_parameter(learner, "sample_weight"):
        return learner.fit(rows, target, sample_weight=weights, **more)
    if (weights != weights.round()).any():
        weights = np.diff((weights / weights.mean()).cumsum().round(), prepend=0)
    drawn = np.repeat(np.arange(len(target)), weights.astype(np.intp))
    return learner.fit(rows[drawn], target[drawn], **more)


@functools.cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


@contextlib.contextmanager
def repeatable_sums() -> Iterator[None]:
    """Hold BLAS to one thread: it rounds differently for each number of them."""
    with _thread_pools().limit(limits=1, user_api="blas"):
        yield
