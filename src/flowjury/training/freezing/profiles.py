"""Freezing a profile of normal traffic."""

import numpy as np

from flowjury.learners.profile import NormalProfile
from flowjury.scoring.manifest import ModelFeature
from flowjury.scoring.profile import Profile


def freeze_profile(estimator: NormalProfile, ladder: np.ndarray | None = None) -> Profile:
    """Without a ladder, the threshold stands for an attack score of 0.5."""
    columns = estimator.columns_
    described = zip(columns.labels, columns.levels, strict=True)
    return Profile(
        inputs=tuple(ModelFeature(name=name, categories=levels) for name, levels in described),
        embedding=estimator.embedding_,
        prototypes=estimator.prototypes_,
        k=estimator.k_,
        threshold=estimator.threshold_,
        rate=estimator.rate_,
        ladder=np.array([[0, 0], [estimator.threshold_, 0.5]]) if ladder is None else ladder,
    )
