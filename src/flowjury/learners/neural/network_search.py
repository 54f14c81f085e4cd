"""A multilayer perceptron whose depth, widths and activation are found by search."""

import math
import time
import warnings
from numbers import Integral, Real
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.neural_network import MLPClassifier
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from flowjury.learners import jobs, progress
from flowjury.learners.ensembles.composite import Learner, repeatable_sums
from flowjury.learners.folds import assign_folds
from flowjury.learners.neural.architectures import MIN_WIDTH, Architecture, Space
from flowjury.selection.columns import as_encoded, encode_target, whole_rows

_FOLDS = 5  # one of which validates
_MARGIN = 1.5  # on the time that the final fit is expected to take
_BATCHES, _BATCH_ROWS = 50, (16, 256)  # in an epoch, as far as the size of a batch allows


class Rows(NamedTuple):
    values: np.ndarray
    target: np.ndarray

    def take(self, rows: np.ndarray) -> "Rows":
        return Rows(self.values[rows], self.target[rows])


class _Deadline:
    """A moment. It travels to another machine as the seconds that are left."""

    def __init__(self, seconds: float) -> None:
        self.at = time.monotonic() + seconds

    def __reduce__(self) -> tuple[Any, ...]:
        return _Deadline, (self.at - time.monotonic(),)


class NetworkSearch(Learner):
    """Fits architectures to four fifths of the rows, scores them on the rest, and refits the best.

    It wants complete, scaled numbers. The seed decides the result unless the time runs out.

    trials: how many architectures to try.
    seconds: the budget for the search and the final fit. It is checked after each epoch.
    sampler: "edit-distance" for a Gaussian process, or Optuna's "tpe" or "random".
    max_depth, max_width: the most hidden layers, and the most units in one.
    epochs, learning_rate: of Adam, for each network.
    search_rows: a trial learns from at most this many rows.

    `scores_` has the validation accuracy of each architecture in the order tried.

    >>> rows, labels = [[n / 20 - 1] for n in range(40)], ["low"] * 20 + ["high"] * 20
    >>> search = NetworkSearch(trials=3, learning_rate=0.02, random_state=0).fit(rows, labels)
    >>> search.predict([[-0.9], [0.9]]).tolist()
    ['low', 'high']
    """

    def __init__(
        self,
        *,
        trials: int = 20,
        seconds: float = 600.0,
        sampler: str = "edit-distance",
        max_depth: int = 5,
        max_width: int = 256,
        epochs: int = 20,
        learning_rate: float = 0.001,
        search_rows: int = 20_000,
        random_state: Any = None,
    ) -> None:
        self.trials = trials
        self.seconds = seconds
        self.sampler = sampler
        self.max_depth = max_depth
        self.max_width = max_width
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.search_rows = search_rows
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        self._check_options()
        deadline = _Deadline(self.seconds)
        values, y = validate_data(self, X, y, dtype=np.float32, order="C")
        self.classes_, target = encode_target(y)
        rows = _in_own_order(Rows(values, target))
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        with repeatable_sums():
            winner, finished = self._search(rows, seed, deadline)
            final, whole = self._train(self.architecture_, rows, seed, deadline.at)
        self.network_ = final if whole else winner
        if not (finished and whole):
            warnings.warn(
                f"The network search reached its limit of {self.seconds:g} s with "
                f"{len(self.scores_)} tried, so another run may give another model.",
                stacklevel=2,
            )
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=np.float64, reset=False)
        return self.network_.predict_proba(rows)[:, : len(self.classes_)]

    def _check_options(self) -> None:
        for name in ("trials", "epochs", "search_rows"):
            check_scalar(getattr(self, name), name, Integral, min_val=1)
        for name in ("seconds", "learning_rate"):
            check_scalar(getattr(self, name), name, Real, min_val=0, include_boundaries="neither")
        check_scalar(self.max_depth, "max_depth", Integral, min_val=1, max_val=20)
        check_scalar(self.max_width, "max_width", Integral, min_val=MIN_WIDTH, max_val=4096)

    def _search(self, rows: Rows, seed: int, deadline: _Deadline) -> tuple[MLPClassifier, bool]:
        """The best trial's network, and whether there was time for every trial."""
        # Optuna is slow to load.
        from flowjury.learners.neural.edit_sampler import blind_trials, new_study, suggest

        space = Space(self.max_depth, self.max_width)
        study = new_study(self.sampler, space, seed)
        learning, validation = _split(rows, self.search_rows, seed)
        self.scores_: dict[Architecture, float] = {}
        growth = _MARGIN * len(rows.target) / len(learning.target)
        best, reserve = -math.inf, 0.0  # seconds kept back for the final fit

        def attempt(architecture: Architecture) -> tuple[MLPClassifier, bool, float]:
            start = time.monotonic()
            network, whole = self._train(architecture, learning, seed, deadline.at - reserve)
            return network, whole, time.monotonic() - start

        # Only the blind trials can run at once: each later one is chosen by the scores before it.
        blind = blind_trials(self.sampler, self.trials)
        with progress.task("networks", self.trials) as task:
            for count in (blind, *[1] * (self.trials - blind)):
                asked = [(trial := study.ask(), suggest(trial, space)) for _ in range(count)]
                new = list(dict.fromkeys(each for _, each in asked if each not in self.scores_))
                tried = zip(new, jobs.each("trials", attempt, new), strict=True)
                for architecture, (network, whole, seconds) in tried:
                    if whole or not self.scores_:
                        self.scores_[architecture] = network.score(*validation)
                    if self.scores_.get(architecture, best) > best:
                        best, winner = self.scores_[architecture], network
                        self.architecture_ = architecture
                        reserve = min(seconds * growth, self.seconds / 2)
                    if not whole:
                        return winner, False
                for trial, architecture in asked:
                    study.tell(trial, self.scores_[architecture])
                    task.advance()
        return winner, True

    def _train(
        self, architecture: Architecture, rows: Rows, seed: int, deadline: float
    ) -> tuple[MLPClassifier, bool]:
        """A network, and whether it had all its epochs before the deadline."""
        count = len(rows.target)
        network = MLPClassifier(
            architecture.widths,
            architecture.activation,
            batch_size=min(int(np.clip(count // _BATCHES, *_BATCH_ROWS)), count),
            learning_rate_init=self.learning_rate,
            # A bare seed would shuffle every epoch alike.
            random_state=np.random.RandomState(seed),
        )
        with progress.task(f"{architecture}, epochs", self.epochs) as task:
            while not task.done or (task.done < self.epochs and time.monotonic() < deadline):
                network.partial_fit(*rows, classes=np.arange(len(self.classes_)))
                task.advance()
        return network, task.done == self.epochs and time.monotonic() < deadline


def _in_own_order(rows: Rows) -> Rows:
    """Sorted by content, so that the order of the table does not reach the model."""
    return rows.take(np.lexsort((rows.target, whole_rows(rows.values))))


def _split(rows: Rows, most: int, seed: int) -> tuple[Rows, Rows]:
    """Up to `most` rows to learn from, and as many others to validate on."""
    held = assign_folds(as_encoded(rows.values), rows.target, _FOLDS, seed) == 0
    order = np.random.RandomState(seed).permutation(len(held))
    return rows.take(order[~held[order]][:most]), rows.take(order[held[order]][:most])
