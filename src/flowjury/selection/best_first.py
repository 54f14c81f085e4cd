"""Forward best-first search over subsets (Kohavi and John, 1997)."""

import heapq
import itertools

import numpy as np

from flowjury.selection.merit import Correlations

IMPROVEMENT = 1e-5


def best_first(correlations: Correlations, patience: int) -> np.ndarray:
    """Extend the best subset not yet extended, until `patience` in a row improve nothing."""
    best, best_merit = np.zeros(len(correlations.with_class), dtype=bool), 0.0
    arrival = itertools.count()
    waiting, seen, stale = [(0.0, next(arrival), best)], set(), 0
    while waiting and stale < patience:
        *_, subset = heapq.heappop(waiting)
        merits = correlations.merits_with_one_more(subset)
        stale += 1
        for column in np.flatnonzero(~subset):
            larger = subset.copy()
            larger[column] = True
            if larger.tobytes() in seen:
                continue
            seen.add(larger.tobytes())
            heapq.heappush(waiting, (-merits[column], next(arrival), larger))
            if merits[column] > best_merit + IMPROVEMENT:
                best, best_merit, stale = larger, merits[column], 0
    return best
