"""The learners against Debian's Weka: agreement, fit time, memory, and growth with the rows.

    python -m benchmarks.weka [agreement] [speed] [growth] [--only c45 cfs] [--heap 256m]

Both programs read the same ARFF file, fit, and score the training rows, each in a fresh process.
The time is that of the fit alone: Weka's own report, and our first `fit` with kernels on disk.
The memory is the peak resident size of the whole process.
"""

import argparse
import math
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks import measure
from flowjury.learners.ensembles.adaboost import AdaBoostM1
from flowjury.learners.ensembles.bagging import Bagging
from flowjury.learners.naive_bayes import NaiveBayes
from flowjury.learners.trees.c45 import C45
from flowjury.learners.trees.reptree import REPTree
from flowjury.selection.cfs import CFS
from testing import oracle

TABLES = Path(__file__).parents[2] / "shared" / "data" / "tables"
KDD99 = "kdd99/kddcup.data_10_percent.gz"
NSL_KDD = "nsl-kdd/KDDTrain+.txt.gz"
UNSW = "unsw-nb15/UNSW_NB15_testing-set.csv.gz"
CIC = "cicids2017/mlcve/stratified12k.csv.gz"

J48 = ["-W", "weka.classifiers.trees.J48"]
# Weka times only classifiers, so CFS goes in front of one that takes no time.
TIMED_CFS = [
    *("meta.AttributeSelectedClassifier", "-W", "weka.classifiers.rules.ZeroR"),
    *("-E", "weka.attributeSelection.CfsSubsetEval", "-S", "weka.attributeSelection.BestFirst"),
]
CONTESTS: dict[str, tuple[Callable[[int], Any], list[str]]] = {
    "c45": (lambda jobs: C45(n_jobs=jobs), ["trees.J48"]),
    "bagging": (lambda jobs: Bagging(C45(), n_jobs=jobs, random_state=0), ["meta.Bagging", *J48]),
    "boosting": (lambda jobs: AdaBoostM1(C45(n_jobs=jobs)), ["meta.AdaBoostM1", *J48]),
    "cfs": (lambda jobs: CFS(n_jobs=jobs), TIMED_CFS),
}
SEEDS = range(1, 21)
ABOUT = 1.5  # how far above n log n still counts as growing about so


def timed_fit(estimator: Any, frame: pl.DataFrame) -> float:
    start = time.perf_counter()
    estimator.fit(frame[:, :-1], frame[:, -1])
    return time.perf_counter() - start


def fit_alone(name: str, jobs: str, path: str) -> None:
    """Our side of a contest."""
    frame, estimator = oracle.read(Path(path)), CONTESTS[name][0](int(jobs))
    print(timed_fit(estimator, frame))
    (estimator.transform if name == "cfs" else estimator.predict)(frame[:, :-1])


def speed(options: argparse.Namespace, folder: Path, targets: measure.Targets) -> None:
    frame = oracle.public(options.data / NSL_KDD, "binary")
    table = oracle.write(frame, folder / "train.arff")
    sample = oracle.write(frame[:2000], folder / "sample.arff")
    heap = {"JAVA_TOOL_OPTIONS": f"-Xmx{options.heap}"} if options.heap else {}
    for name in options.only:
        ours = [sys.executable, "-m", "benchmarks.weka", "--fit", name]
        measure.run([*ours, "1", sample])  # compiles the kernels, if need be
        one, every = (measure.run([*ours, jobs, table]) for jobs in ("1", "-1"))
        classifier, *settings = CONTESTS[name][1]
        command = oracle.command(f"classifiers.{classifier}", "-t", table, "-no-cv", *settings)
        weka = measure.run(command, **heap)
        seconds = oracle.figure("Time taken to build model", weka.out)
        print(
            f"{name}, {frame.height:,} rows: Weka {seconds} s and {weka.megabytes:.0f} MB; ours "
            f"{float(every.out):.2f} s and {every.megabytes:.0f} MB, "
            f"{float(one.out):.2f} s on one thread"
        )
        targets.at_least(f"{name}, times Weka's speed", seconds / float(every.out), 10)
        targets.at_most(f"{name}, share of Weka's memory", every.megabytes / weka.megabytes, 0.5)


def growth(options: argparse.Namespace, folder: Path, targets: measure.Targets) -> None:
    for path in (NSL_KDD, KDD99, UNSW):
        large = oracle.public(options.data / path, "binary").sample(
            fraction=1, shuffle=True, seed=0
        )
        small = large[: large.height // 10]
        expected = 10 * math.log(large.height) / math.log(small.height)
        for name in options.only:
            # One thread, since a second helps the larger fit more and would flatter the ratio.
            short, long = (
                min(timed_fit(CONTESTS[name][0](1), frame) for _ in range(rounds))
                for frame, rounds in ((small, 3), (large, 2))
            )
            what = (
                f"{name}, {path.split('/')[0]}, {short:.3f} s to {long:.2f} s at {large.height:,}"
            )
            ratio = f"{what} rows, times as long (n log n gives {expected:.1f})"
            targets.at_most(ratio, long / short, round(ABOUT * expected, 1))


def _splits(data: Path) -> Iterator[tuple[str, pl.DataFrame, pl.DataFrame]]:
    train, test = oracle.nsl_kdd(data)
    yield "NSL-KDD", train, test
    yield "NSL-KDD, a tenth missing", oracle.with_gaps(train, 0.1), oracle.with_gaps(test, 0.1)
    yield "UNSW-NB15", *oracle.split(oracle.public(data / UNSW, "category"))
    yield "CICIDS2017", *oracle.split(oracle.public(data / CIC, "attack"))
    yield "soybean", *oracle.split(oracle.read(oracle.EXAMPLES / "soybean.arff"))


def agreement(options: argparse.Namespace, folder: Path, targets: measure.Targets) -> None:
    for name, train, test in _splits(options.data):
        files = oracle.write(train, folder / "train.arff"), oracle.write(test, folder / "test.arff")
        for ours, theirs in ((C45(), "trees.J48"), (NaiveBayes(), "bayes.NaiveBayes")):
            expected, _ = oracle.predictions(theirs, *files)
            same = ours.fit(train[:, :-1], train[:, -1]).predict(test[:, :-1]) == expected
            what = f"{name}, {same.sum():,} of {len(same):,} answers as {theirs}, in %"
            targets.at_least(what, 100 * same.mean(), 99.9)
    _reptree(*oracle.nsl_kdd(options.data), folder, targets)


def _reptree(
    train: pl.DataFrame, test: pl.DataFrame, folder: Path, targets: measure.Targets
) -> None:
    files = oracle.write(train, folder / "train.arff"), oracle.write(test, folder / "test.arff")
    trees = (REPTree(random_state=seed).fit(train[:, :-1], train[:, -1]) for seed in SEEDS)
    answers = {
        "ours": [tree.predict(test[:, :-1]) for tree in trees],
        "Weka": [oracle.predictions("trees.REPTree", *files, "-S", seed)[0] for seed in SEEDS],
    }
    means = []
    for name, predicted in answers.items():
        accuracy = 100 * (np.array(predicted) == test[:, -1].to_numpy()).mean(axis=1)
        spread = f"from {accuracy.min():.2f} to {accuracy.max():.2f}"
        print(f"REPTree over {len(SEEDS)} seeds, {name}: {accuracy.mean():.2f}%, {spread}")
        means.append(accuracy.mean())
    targets.at_most("REPTree, points from Weka's mean accuracy", abs(means[0] - means[1]), 1)


def main() -> None:
    parts = {"agreement": agreement, "speed": speed, "growth": growth}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="|".join(parts))
    parser.add_argument("--only", nargs="+", choices=CONTESTS, default=list(CONTESTS))
    parser.add_argument("--heap", help="cap Java's heap; by default it may take a quarter of RAM")
    parser.add_argument("--data", type=Path, default=TABLES)
    parser.add_argument("--fit", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.fit:
        return fit_alone(*options.fit)
    if unknown := set(options.parts) - set(parts):
        parser.error(f"no part is called {unknown.pop()}")
    targets = measure.Targets()
    with tempfile.TemporaryDirectory() as folder:
        for part in options.parts or parts:
            parts[part](options, Path(folder), targets)
    targets.finish()


if __name__ == "__main__":
    main()
