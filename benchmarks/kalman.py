"""What the Kalman filter does on traffic with sources and times, and what row order leaks.

    python -m benchmarks.kalman [logs | order]

logs: each case trains on earlier traffic and tests on later traffic. R, the vote's weight and
what to keep are chosen inside the training rows.
order: LightGBM learns a random 70% of the UNSW-NB15 test partition, and each filter runs over the
other rows, in file order and shuffled.
"""

import functools
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.spread import spread
from flowjury.evaluation.frozen import evaluate_model
from flowjury.readers.datasets.table import Dataset
from flowjury.readers.load import read_table
from flowjury.training.kalman.sequence import in_sequence
from flowjury.training.kalman.tuning import NOISES, score_filters, validate, with_filter
from flowjury.training.train import train

DATA = Path(__file__).parents[2] / "shared/data"
SEEDS = range(3)
LEARNERS = {"lightgbm": [0], "mlp": SEEDS, "naive-bayes": [0]}  # only the network is random
TRAINING_SHARE = 0.7


def early_and_late(path: Path) -> tuple[Dataset, Dataset]:
    table = read_table(path)
    frame = in_sequence(table, False, str(path)).frame
    cut = int(TRAINING_SHARE * frame.height)
    return replace(table, frame=frame[:cut]), replace(table, frame=frame[cut:], hashes=())


def cases() -> Iterator[tuple[str, Dataset, Dataset]]:
    zeek = DATA / "logs/zeek"
    days = [read_table(zeek / f"ctu_normal{n}.conn.log.labeled") for n in (40, 42)]
    yield "CTU-Normal 40, then 42", *days
    yield "IoT-23 34-1", *early_and_late(zeek / "iot23_34-1.conn.log.labeled")
    raw = DATA / "tables/unsw-nb15/raw/UNSW-NB15_1.rows0-10k.header.csv.gz"
    yield "UNSW-NB15, 10,000 raw rows", *early_and_late(raw)


def outcome(training: Dataset, test: Dataset, learner: str, seed: int) -> tuple[str, list[float]]:
    """What validation keeps, and the test accuracy of the model, the best filter and the vote."""
    fit = functools.partial(train, learner=learner, seed=seed)
    found, model = validate(training, fit), fit(training)
    names = {None: "model", found.best_filter: "filter", found.vote: "vote"}
    accuracies = [100 * evaluate_model(with_filter(model, each), test).accuracy for each in names]
    return names[found.winner], accuracies


def logs() -> None:
    print("| Data | Learner | Model, % | Filter, % | Vote, % | Validation kept |")
    for name, training, test in cases():
        for learner, seeds in LEARNERS.items():
            kept, runs = zip(*(outcome(training, test, learner, s) for s in seeds), strict=True)
            cells = [spread(c) if len(c) > 1 else f"{c[0]:.2f}" for c in np.transpose(runs)]
            choices = ", ".join(dict.fromkeys(kept))
            print(f"| {name} | `{learner}` | {' | '.join(cells)} | {choices} |", flush=True)


def order() -> None:
    table = read_table(DATA / "tables/unsw-nb15/UNSW_NB15_testing-set.csv.gz")
    accuracies: dict[str, list[list[float]]] = {"File order": [], "Shuffled": []}
    for seed in SEEDS:
        rows = np.random.default_rng(seed).permutation(table.frame.height)
        training, test = np.split(rows, [int(TRAINING_SHARE * len(rows))])
        model = train(replace(table, frame=table.frame[training]), "lightgbm", seed=seed)
        for name, ordered in zip(accuracies, (np.sort(test), test), strict=True):
            sequence = in_sequence(replace(table, frame=table.frame[ordered]), True, "the test")
            found = score_filters(model, sequence, row_order=True)
            accuracies[name].append([found.model, *found.filters.values(), found.voted])
    print(f"| Accuracy, % | {' | '.join(accuracies)} |")
    for row, name in enumerate(["No filter", *(f"R = {r}" for r in NOISES), "Vote with best R"]):
        cells = [spread([100 * run[row] for run in runs]) for runs in accuracies.values()]
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    parts = {"logs": logs, "order": order}
    if not set(sys.argv[1:]) <= set(parts):
        sys.exit(__doc__)
    for part in sys.argv[1:] or parts:
        parts[part]()
