"""What a report shows of the traffic itself. None of it reaches a learner."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from sklearn.manifold import TSNE
from sklearn.preprocessing import StandardScaler

from flowjury.evaluation.predictions import commonest_first
from flowjury.readers.datasets.table import NORMAL, Dataset
from flowjury.scoring.nodes.votes import compressed
from flowjury.selection.rankers import InformationGain
from flowjury.training.examples import usable_features

_MOST_ROWS = 50_000
_MOST_CORRELATED = 20
_MAP_ROWS, _MAP_LEAST_ROWS, _MAP_FEATURES, _MAP_VALUES = 1_200, 10, 60, 10


@dataclass(frozen=True)
class Survey:
    features: pl.DataFrame  # of a sample of the rows: those that vary, the best first
    categories: pl.Series
    gains: dict[str, float]  # the bits that each feature gives about the target

    @property
    def attack(self) -> np.ndarray:
        return (self.categories != NORMAL).to_numpy()


def survey(table: Dataset, target: str, seed: int, source: str) -> Survey:
    rows = table.frame.sample(min(table.frame.height, _MOST_ROWS), shuffle=True, seed=seed)
    features = usable_features(rows, table.features, source)
    features = pl.DataFrame([column for column in features if column.n_unique() > 1])
    gains = {}
    if features.width and rows[target].n_unique() > 1:
        ranker = InformationGain().fit(features, rows[target].cast(pl.String))
        gains = {features.columns[j]: float(ranker.scores_[j]) for j in ranker.ranking_}
        features = features[:, ranker.ranking_.tolist()]
    return Survey(features, rows["category"].cast(pl.String), gains)


def is_number(column: pl.Series) -> bool:
    return column.dtype.is_numeric() or column.dtype == pl.Boolean


def correlations(found: Survey) -> tuple[list[str], np.ndarray]:
    """Spearman's, between the best numeric features. A missing value takes the middle rank."""
    numbers = [c for c in found.features if is_number(c) and c.drop_nulls().n_unique() > 1]
    numbers = numbers[:_MOST_CORRELATED]
    if len(numbers) < 2:
        return [], np.empty((0, 0))
    ranks = [column.cast(pl.Float64).rank().fill_null(strategy="mean") for column in numbers]
    return [column.name for column in numbers], np.corrcoef([r.to_numpy() for r in ranks])


def traffic_map(found: Survey, seed: int) -> tuple[np.ndarray, pl.Series] | None:
    """t-SNE positions and categories of distinct rows, drawn so that rare categories show."""
    if not found.features.width:
        return None
    features = found.features[:, :_MAP_FEATURES]
    distinct = features.hash_rows().is_first_distinct()
    rows = found.categories.to_frame("category").with_row_index().filter(distinct)
    # Half of the draws go to normal rows, and the attacks take turns at the rest.
    turns = max(rows["category"].n_unique() - 1, 1)
    pace = pl.when(category=NORMAL).then(1).otherwise(turns)
    rows = rows.sort(pl.int_range(pl.len()).over("category") * pace, "index").head(_MAP_ROWS)
    if rows.height < _MAP_LEAST_ROWS:
        return None
    points = np.hstack([_coordinates(column) for column in features[rows["index"]]])
    if points.std(axis=0).max() < 1e-6:  # t-SNE divides by the spread, and crashes on the NaNs
        return None
    perplexity = min(30, rows.height / 4)
    start = "pca" if points.shape[1] > 1 else "random"
    embedding = TSNE(perplexity=perplexity, init=start, max_iter=500, random_state=seed)
    return embedding.fit_transform(points), rows["category"]


def _coordinates(column: pl.Series) -> np.ndarray:
    """A number's standardised logarithm, or a mark for each of a name's commonest values."""
    if not is_number(column):
        text = column.cast(pl.String).fill_null("")
        return np.column_stack([text == value for value in commonest_first(text)[:_MAP_VALUES]])
    values = compressed(column.cast(pl.Float64).fill_null(0).to_numpy(writable=True)[:, None])
    return np.clip(StandardScaler().fit_transform(values), -4, 4)
