"""The frozen scorer against each library's own predict_proba, on the same trees and rows.

    python -m benchmarks.scorer [TABLE]

The trees are fitted to half of the table and score the other half. Each side gets one-hot encoded
rows in the precision that its library prefers, so that neither pays for a conversion that the other
is spared. A time is the best of five, the two sides taking turns.
"""

import functools
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from sklearn.model_selection import train_test_split

from benchmarks.measure import Targets
from flowjury.readers.load import read_table
from flowjury.scoring.graph import available_threads
from flowjury.selection.columns import as_encoded, encode_target, indicators
from flowjury.training.build import make_learner
from flowjury.training.examples import examples
from flowjury.training.freezing import freeze_graph

TABLE = Path(__file__).parents[2] / "shared/data/tables/nsl-kdd/KDDTrain+.txt.gz"
PEERS = {"forest": (3.0, np.float32), "lightgbm": (1.0, np.float64)}  # least speed-up, precision


def best_times(*runs: Callable[[], np.ndarray]) -> np.ndarray:
    times = np.empty((5, len(runs)))
    for turn, side in np.ndindex(times.shape):
        start = time.perf_counter()
        runs[side]()
        times[turn, side] = time.perf_counter() - start
    return times.min(axis=0)


def compare(name: str, rows: np.ndarray, labels: np.ndarray, targets: Targets) -> None:
    goal, precision = PEERS[name]
    training, test, known, _ = train_test_split(rows, labels, test_size=0.5, random_state=0)
    test = np.ascontiguousarray(test, precision)
    peer = make_learner(name).estimator.fit(training, known)
    graph = freeze_graph(peer)
    np.testing.assert_allclose(graph.run(test), peer.predict_proba(test), atol=1e-12)
    for threads in sorted({1, available_threads()}):
        peer.set_params(n_jobs=threads)
        theirs, ours = best_times(
            functools.partial(peer.predict_proba, test), functools.partial(graph.run, test, threads)
        )
        rates = f"{len(test) / ours:,.0f} rows/s against {len(test) / theirs:,.0f}"
        case = f"{name}, {len(peer.classes_)} classes, threads {threads}"
        targets.at_least(f"{case}, {rates}", theirs / ours, goal)


def main(path: Path) -> None:
    table, targets = read_table(path), Targets()
    for level in ("binary", "category"):
        features, labels = examples(table, level, str(path))
        encoded = as_encoded(features)
        rows = indicators(encoded).apply([encoded.values])
        for name in PEERS:
            compare(name, rows, encode_target(labels)[1], targets)
    targets.finish()


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else TABLE)
