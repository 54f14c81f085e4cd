"""What a model file says about how it was made."""

from collections.abc import Iterable
from importlib.metadata import version

from flowjury.scoring.manifest import Training
from flowjury.training.budget import Budget

_PACKAGES = ("flowjury", "lightgbm", "scikit-learn")


def record(
    learner: str, seed: int, rows: dict[str, int], hashes: Iterable[str], budget: Budget | None
) -> Training:
    versions = {package: version(package) for package in _PACKAGES}
    return Training(
        learner=learner,
        seed=seed,
        rows=rows,
        hashes=tuple(hashes),
        versions=versions,
        false_alarms=None if budget is None else str(budget),
    )
