"""The merit of a subset of columns: much in common with the class, and little with each other."""

import numpy as np

from flowjury.selection.columns import Encoded, in_threads
from flowjury.selection.information import as_binned, entropies
from flowjury.selection.mdl import Binned, discretise


class Correlations:
    """Symmetrical uncertainties. Those between columns are worked out when first needed."""

    def __init__(
        self, table: Encoded, target: np.ndarray, weights: np.ndarray, n_jobs: int | None
    ) -> None:
        self._columns = columns = discretise(table, target, weights, n_jobs)
        self._weights, self._n_jobs = weights, n_jobs
        labels = as_binned(target, int(target.max()) + 1)
        self.with_class = self._measure(labels, np.arange(len(columns)))
        self._between = np.full((len(columns), len(columns)), np.nan)
        np.fill_diagonal(self._between, 1.0)

    def _measure(self, other: Binned, columns: np.ndarray) -> np.ndarray:
        def measure(column: int) -> float:
            if min(self._columns[column].size, other.size) < 2:
                return 0.0
            return entropies(self._columns[column], other, self._weights).symmetrical_uncertainty

        cells = len(columns) * len(self._weights)
        return np.array(in_threads(measure, columns, self._n_jobs, cells))

    def between(self, subset: np.ndarray) -> np.ndarray:
        """[member of the subset, any column]. A subset is a mask."""
        for member in np.flatnonzero(subset):
            unknown = np.flatnonzero(np.isnan(self._between[member]))
            found = self._measure(self._columns[member], unknown)
            self._between[member, unknown] = self._between[unknown, member] = found
        return self._between[subset]

    def merit(self, subset: np.ndarray) -> float:
        """Ghiselli's correlation between a sum of standardised parts and an outside variable."""
        if not subset.any():
            return 0.0
        return float(self.with_class[subset].sum() / np.sqrt(self.between(subset)[:, subset].sum()))

    def merits_with_one_more(self, subset: np.ndarray) -> np.ndarray:
        """For each column outside the subset, the merit with that column added."""
        between = self.between(subset)
        redundancy = between[:, subset].sum() + 2 * between.sum(axis=0) + 1
        return (self.with_class[subset].sum() + self.with_class) / np.sqrt(redundancy)
