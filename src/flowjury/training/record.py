"""What a model file says about how it was made."""

from collections.abc import Iterable
from importlib.metadata import version

from flowjury.scoring.manifest import Training

_PACKAGES = ("flowjury", "lightgbm", "scikit-learn")


def record(learner: str, seed: int, rows: dict[str, int], hashes: Iterable[str]) -> Training:
    versions = {package: version(package) for package in _PACKAGES}
    return Training(learner=learner, seed=seed, rows=rows, hashes=tuple(hashes), versions=versions)
