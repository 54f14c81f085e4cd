"""Fitting a `fused` learner's profile, and settling how much say each juror has."""

import logging
from typing import NamedTuple

import numpy as np
import polars as pl

from flowjury.learners.profile import NormalProfile
from flowjury.readers.datasets.table import NORMAL
from flowjury.selection.columns import Encoded
from flowjury.training.budget import Budget
from flowjury.training.build import make_learner
from flowjury.training.fused.member_weights import can_weigh, even_weights, weigh
from flowjury.training.profile.features import steady_features
from flowjury.training.spec import Spec

log = logging.getLogger("flowjury")


class Fusion(NamedTuple):
    vote: Spec  # of the members that have any weight
    profile: NormalProfile | None = None
    profile_share: float = 0.0


def fuse(
    spec: Spec, table: Encoded, attacks: pl.Series, family: str, budget: Budget, seed: int
) -> Fusion:
    """`attacks` names each row's type of attack, or says that it is normal."""
    types = attacks.set(attacks == NORMAL, None).rank("dense").fill_null(0).cast(int).to_numpy()
    names = table.columns.labels
    columns = [names.index(name) for name in steady_features(names, family)]
    if not columns:
        log.info("No feature suits a profile of normal traffic, so the model has none.")
        return Fusion(spec)
    profile = NormalProfile(budget.share, ordered=family == "flows", random_state=seed)
    profile.fit(table.select(columns)[types == 0])
    if can_weigh(types):
        members = [make_learner(member, seed=seed) for member in spec.members]
        weights = weigh(members, table, types, profile, budget, seed)
        how = f"Chosen by leaving out each of {types.max()} attack types"
    else:
        weights = even_weights(len(spec.members))
        how = "Too few attack types or rows to choose weights by"
    kept = {member: weight for member, weight in enumerate(weights.members) if weight}
    said = ", ".join(f"{spec.members[member]} {weight:.2g}" for member, weight in kept.items())
    log.info(f"{how}: {said}; the profile gets {weights.profile_share:.0%} of the false alarms.")
    vote = {
        "members": tuple(spec.members[member] for member in kept),
        "options": {"weights": np.round(list(kept.values()), 6).tolist()},
    }
    return Fusion(spec.model_copy(update=vote), profile, weights.profile_share)
