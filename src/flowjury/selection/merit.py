"""The merit of a subset of columns: much in common with the class, and little with each other."""

import numpy as np

from flowjury.selection.information import entropies
from flowjury.selection.mdl import Binned
from flowjury.selection.threads import Threads


class Correlations:
    """Symmetrical uncertainties. Those between columns are worked out when first needed."""

    def __init__(
        self, columns: list[Binned], target: Binned, weights: np.ndarray, threads: Threads
    ) -> None:
        self._columns, self._weights, self._threads = columns, weights, threads
        self.with_class = self._measure(target, np.arange(len(columns)))
        self._between = np.full((len(columns), len(columns)), np.nan)
        np.fill_diagonal(self._between, 1.0)

    def _measure(self, other: Binned, columns: np.ndarray) -> np.ndarray:
        def measure(column: int) -> float:
            if min(self._columns[column].size, other.size) < 2:
                return 0.0
            return entropies(self._columns[column], other, self._weights).symmetrical_uncertainty

        return np.array(self._threads.map(measure, columns, len(columns) * len(self._weights)))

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
