"""Runs of the lab in, a model for captures and one for logs out."""

import collections
import logging
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from flowjury.errors import InputError
from flowjury.flows.export.frames import feature_frame
from flowjury.lab.starter.examples import Examples, examples
from flowjury.lab.starter.fitting import Lesson, features_of, fit
from flowjury.lab.starter.plan import HARMLESS, Random
from flowjury.lab.starter.recipe import VARIANTS, StarterRecipe, Variant, read_recipe
from flowjury.lab.starter.recording import ROUTINE, LabRun, read_recording
from flowjury.lab.starter.scenes import Scene, replay
from flowjury.learners import progress
from flowjury.readers.datasets.table import NORMAL
from flowjury.readers.source import Source
from flowjury.scoring.model import Model
from flowjury.training.freezing import record, usual_values

LEAST_ROWS = 20  # of each answer, for an expert to be fitted

_SNAP_LENGTHS = {1 << 18: 0.7, 128: 0.2, 68: 0.1}  # and their shares of the scenes
_USUAL_ROWS = 300  # from each scene

log = logging.getLogger("flowjury")


def train_starter(runs: Sequence[LabRun], scenes: int, seed: int) -> dict[Variant, Model]:
    """Each run is replayed `scenes` times."""
    recipe, random = read_recipe(), np.random.default_rng(seed)
    sets = {variant: ExampleSet(recipe, variant) for variant in VARIANTS}
    with progress.task("replaying scenes", len(runs) * scenes) as task:
        for run in runs:
            for views in _scenes(run, recipe, scenes, random):
                for variant, scene in views.items():
                    sets[variant].add(scene, random)
                task.advance()
    hashes = [Source(path).sha256 for run in runs for path in run]
    return {variant: each.model(seed, hashes) for variant, each in sets.items()}


def _scenes(
    run: LabRun, recipe: StarterRecipe, count: int, random: Random
) -> Iterator[dict[Variant, Scene]]:
    shares = random.multinomial(count - 1, list(_SNAP_LENGTHS.values())) + np.array([1, 0, 0])
    for snap, share in zip(_SNAP_LENGTHS, shares, strict=True):
        if share:
            recording = read_recording(run, snap)
            if not (recording.attack == ROUTINE).any():
                raise InputError(run.capture, "holds no normal traffic")
            yield from (replay(recording, recipe.kind, random) for _ in range(share))


class ExampleSet:
    """Gathers the examples for one variant's experts, scene by scene."""

    def __init__(self, recipe: StarterRecipe, variant: Variant) -> None:
        self._recipe, self._variant = recipe, variant
        self._features = features_of(recipe, variant)
        self._experts = [(k, expert) for k in recipe.kind for expert in k.experts(variant)]
        self._examples: list[list[Examples]] = [[] for _ in self._experts]
        self._normal: list[pl.DataFrame] = []

    def add(self, scene: Scene, random: Random) -> None:
        labels = [self._recipe.kind.index(kind) for kind, _ in self._experts]
        for label, (_, expert), held in zip(labels, self._experts, self._examples, strict=True):
            held.append(examples(scene, expert, label, labels, self._features, random))
        harmless = np.flatnonzero(scene.kind == HARMLESS)
        one_of_each = harmless[np.unique(scene.actor[harmless], return_index=True)[1]]
        sample = scene.flows.take(random.permutation(one_of_each)[:_USUAL_ROWS])
        self._normal.append(feature_frame(sample, self._features))

    def model(self, seed: int, hashes: Sequence[str]) -> Model:
        lessons, rows = [], collections.Counter[str]()
        for (kind, expert), held in zip(self._experts, self._examples, strict=True):
            whole = Examples(*map(np.concatenate, zip(*held, strict=True)))
            others, attacks = np.bincount(whole.attack, minlength=2).tolist()
            if min(others, attacks) >= LEAST_ROWS:
                lessons.append(Lesson(kind, expert, whole))
                rows.update({NORMAL: others, kind.name: attacks})
        if not lessons:
            raise InputError("the lab's runs", "hold no attack of a kind that the model can learn")
        if missing := dict.fromkeys(
            kind.name for kind, _ in self._experts if kind.name not in rows
        ):
            log.info(f"The model for {self._variant} had too little to learn {', '.join(missing)}.")
        learner = f"vote of {len(self._recipe.members)} panels of {len(lessons)} monotone experts"
        training = record(learner, seed, dict(rows), hashes, None)
        with progress.task(f"fitting the model for {self._variant}"):
            usual = usual_values(pl.concat(self._normal))
            return fit(self._recipe, self._variant, lessons, usual, training)
