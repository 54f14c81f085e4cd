"""The edit-distance search against Optuna's default sampler and random search.

    python -m benchmarks.network_search [--trials N] [TABLE] [--samplers NAME...]

Each seed draws distinct rows of the table, to search on and to test on. The samplers get the same
rows, space and number of trials, on one thread. The classes are the attack categories.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.spread import spread
from flowjury.readers.load import read_table
from flowjury.training.build import make_learner
from flowjury.training.examples import examples
from flowjury.training.spec import Spec

TABLE = Path(__file__).parents[2] / "shared/data/tables/nsl-kdd/KDDTrain+.txt.gz"
SAMPLERS = ("edit-distance", "tpe", "random")
TRAINING_ROWS, TEST_ROWS = 8_000, 30_000


def search(rows: pl.DataFrame, sampler: str, trials: int, seed: int) -> list[float]:
    """The best and the median validation accuracy, the test accuracy, and the CPU seconds."""
    rows = rows.sample(fraction=1, shuffle=True, seed=seed)
    training, test = rows[:TRAINING_ROWS], rows[TRAINING_ROWS:][:TEST_ROWS]
    label = rows.columns[-1]
    spec = Spec(learner="network-search", options={"sampler": sampler, "trials": trials})
    start = time.process_time()
    learner = make_learner(spec, seed=seed, threads=1).fit(training.drop(label), training[label])
    seconds = time.process_time() - start
    scores = 100 * np.array(list(learner.estimator_.scores_.values()))
    accuracy = 100 * learner.score(test.drop(label), test[label])
    winner = f"{learner.estimator_.architecture_} of {len(scores)} distinct"
    print(f"seed {seed}, {sampler}: {winner}, test {accuracy:.2f}, {seconds:.0f} s", flush=True)
    return [scores.max(), np.median(scores), accuracy, seconds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", nargs="?", type=Path, default=TABLE)
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--samplers", nargs="+", choices=SAMPLERS, default=SAMPLERS)
    given = parser.parse_args()
    features, labels = examples(read_table(given.table), "category", str(given.table))
    rows = features.with_columns(labels).unique(features.columns, maintain_order=True)
    runs = {
        sampler: np.array([search(rows, sampler, given.trials, seed) for seed in range(3)])
        for sampler in given.samplers
    }
    print("| Sampler | Best trial, % | Median trial, % | Test, % | CPU seconds |")
    for sampler, figures in runs.items():
        cells = [*map(spread, figures.T[:3]), spread(figures.T[3], digits=0)]
        print(f"| `{sampler}` | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
