"""Bayesian search of architectures by their edit distance, after Jin, Song and Hu (2019)."""

import warnings
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution
from optuna.trial import BaseTrial, FrozenTrial, TrialState
from scipy.stats import norm, rankdata
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern, WhiteKernel

from flowjury.learners.neural.architectures import ACTIVATIONS, Architecture, Space, edit_distance
from flowjury.selection.columns import require_choice

_RANDOM_STARTS, _TPE_STARTS = 5, 10
_LEADERS = 3  # whose neighbours are candidates
_RANDOM_CANDIDATES = 100


def suggest(trial: BaseTrial, space: Space) -> Architecture:
    """The architecture of a trial, under any sampler."""
    widths = space.widths
    depth = trial.suggest_int("depth", 1, space.max_depth)
    sizes = [trial.suggest_int(f"size_{layer}", 0, len(widths) - 1) for layer in range(depth)]
    activation = trial.suggest_categorical("activation", ACTIVATIONS)
    return Architecture(tuple(widths[size] for size in sizes), activation)


class EditDistanceSampler(optuna.samplers.BaseSampler):
    """Proposes the untried architecture with the highest expected improvement.

    It serves a study that maximises, and whose trials call `suggest`. It cannot tell a lucky score
    from a good network, so it gains little where the scores differ by no more than their noise.
    """

    def __init__(self, space: Space, seed: int) -> None:
        self._space = space
        self._random = np.random.RandomState(seed)
        self._independent = optuna.samplers.RandomSampler(seed)

    def infer_relative_search_space(
        self, study: optuna.Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        sizes = IntDistribution(0, len(self._space.widths) - 1)
        return {
            "depth": IntDistribution(1, self._space.max_depth),
            "activation": CategoricalDistribution(ACTIVATIONS),
            **{f"size_{layer}": sizes for layer in range(self._space.max_depth)},
        }

    def sample_relative(
        self, study: optuna.Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        done = study.get_trials(states=[TrialState.COMPLETE])
        scores = {suggest(each, self._space): each.values[0] for each in done}
        if len(done) < _RANDOM_STARTS or not (candidates := self._candidates(scores)):
            return {}
        widths, activation = candidates[int(expected_improvements(scores, candidates).argmax())]
        sizes = {f"size_{n}": self._space.widths.index(width) for n, width in enumerate(widths)}
        return {"depth": len(widths), "activation": activation, **sizes}

    def sample_independent(
        self,
        study: optuna.Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        return self._independent.sample_independent(study, trial, param_name, param_distribution)

    def _candidates(self, scores: dict[Architecture, float]) -> list[Architecture]:
        leaders = sorted(scores, key=scores.__getitem__, reverse=True)[:_LEADERS]
        found = [near for leader in leaders for near in self._space.neighbours(leader)]
        found += [self._space.draw(self._random) for _ in range(_RANDOM_CANDIDATES)]
        return [each for each in dict.fromkeys(found) if each not in scores]


def expected_improvements(
    scores: dict[Architecture, float], candidates: list[Architecture]
) -> np.ndarray:
    """By a Gaussian process over the architectures that have been scored."""
    # A kernel of the edit distance itself need not be positive definite. One of the distances to
    # the scored architectures, taken as coordinates, always is.
    distances = [[edit_distance(a, b) for b in scores] for a in [*scores, *candidates]]
    known, unknown = np.split(np.array(distances) / np.sqrt(len(scores)), [len(scores)])
    # By rank, or one network that failed to learn would flatten the differences among the rest.
    heights = norm.ppf(rankdata(list(scores.values())) / (len(scores) + 1))
    kernel = Matern(1.0, (0.2, 10.0), nu=2.5) + WhiteKernel(0.1, (1e-3, 1.0))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        process = GaussianProcessRegressor(kernel).fit(known, heights)
    mean, deviation = process.predict(unknown, return_std=True)
    lead = (mean - heights.max()) / deviation
    return deviation * (lead * norm.cdf(lead) + norm.pdf(lead))


def blind_trials(sampler: str, trials: int) -> int:
    """How many of the first trials are drawn without regard to any score."""
    return min({"edit-distance": _RANDOM_STARTS, "tpe": _TPE_STARTS}.get(sampler, trials), trials)


def new_study(sampler: str, space: Space, seed: int) -> optuna.Study:
    """A study in memory that maximises, with the sampler "edit-distance", "tpe" or "random"."""
    samplers = {
        "edit-distance": EditDistanceSampler(space, seed),
        "tpe": optuna.samplers.TPESampler(seed=seed, n_startup_trials=_TPE_STARTS),
        "random": optuna.samplers.RandomSampler(seed),
    }
    require_choice("sampler", sampler, samplers)
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=samplers[sampler], direction="maximize")
    optuna.logging.set_verbosity(verbosity)
    return study
