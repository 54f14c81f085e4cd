"""The rows of one experiment: its data sets joined, cut down to its classes, and marked."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from flowjury.errors import InputError
from flowjury.evaluation.reproduction.datasets import DATA_SETS, File, Folder, thinned
from flowjury.evaluation.reproduction.recipe import Experiment
from flowjury.readers.datasets.joining import join, shared_features
from flowjury.readers.datasets.table import LEVELS, NORMAL, Dataset
from flowjury.scoring.manifest import Target
from flowjury.training.examples import usable_features

QUICK_ROWS = 1000  # of each data set
_ORIGIN = "(data set)"


@dataclass(frozen=True)
class Pool:
    table: Dataset
    target: Target
    origins: np.ndarray  # the name of each row's data set
    sample: bool
    source: str  # what to call it in a message

    @property
    def labels(self) -> pl.Series:
        return self.table.frame[self.target]


def gather(experiment: Experiment, folder: Folder, quick: bool = False) -> Pool:
    found = [(name, file) for name in experiment.data for file in folder.find(name)]
    if experiment.commonest or experiment.target != "binary":
        for _, file in found:
            _require_attack_names(file)
    parts = [
        replace(file.part, frame=file.part.frame.with_columns(pl.lit(name).alias(_ORIGIN)))
        for name, file in found
    ]
    frame, source = join(parts), parts[0].name
    sample = quick or frame.height < sum(DATA_SETS[name].rows for name in experiment.data)
    frame = _wanted_classes(frame.cast(dict.fromkeys(LEVELS, pl.String)), experiment)
    if quick and frame.height:
        frame = pl.concat(thinned(part, QUICK_ROWS) for part in frame.partition_by(_ORIGIN))
    if frame["binary"].n_unique() < 2:
        raise InputError(source, f"{experiment.title} needs both normal rows and attacks")
    features = usable_features(frame, shared_features(parts, found[0][1].features), source)
    table = Dataset(features.hstack(frame[LEVELS]), tuple(features.columns), parts[0].family.name)
    return Pool(table, experiment.target, frame[_ORIGIN].to_numpy(), sample, source)


def _require_attack_names(file: File) -> None:
    if file.part.family.name == "kdd" and file.part.frame["attack"].n_unique() <= 2:
        cause = f"says only {NORMAL} or anomaly: add the .txt file, which names the attacks"
        raise InputError(file.part.name, cause)


def _wanted_classes(frame: pl.DataFrame, experiment: Experiment) -> pl.DataFrame:
    left_out = pl.col("category", "attack").is_in(list(experiment.without))
    frame = frame.remove(pl.any_horizontal(left_out))
    if experiment.commonest is None:
        return frame
    counts = frame["attack"].value_counts().sort("count", "attack", descending=True)
    return frame.filter(pl.col("attack").is_in(counts["attack"][: experiment.commonest].implode()))
