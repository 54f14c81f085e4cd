"""Attacks that training never saw, known attacks, and false alarms: the default against its peers.

    python -m benchmarks.unseen PART --data ../shared/data/tables [--seeds 0 1 2] [--keep DIR]

Every figure is a mean over the seeds, with the range. Thresholds come from training rows alone.
"""

import argparse
import json
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.measure import FLOWJURY, Targets, run
from flowjury.evaluation.frozen import evaluate_model
from flowjury.readers.datasets.table import NORMAL, Dataset
from flowjury.readers.load import read_table
from flowjury.scoring.model import Model
from flowjury.scoring.model_file import load_model
from flowjury.training.profile.baseline import baseline
from flowjury.training.spec import DEFAULT, Spec
from flowjury.training.train import train

KDD = "nsl-kdd/KDDTrain+.txt.gz"
# LightGBM's own defaults: flowjury's short name adds a penalty.
PEERS = {"default": DEFAULT, "LightGBM": Spec(learner="lightgbm", options={"reg_lambda": 0.0})}
RATES = (0.002, 0.01, 0.05)
NORMAL_LOGS = ("ctu_normal40", "ctu_normal42")
BEACON = "73.54.23.243"

Figures = dict[str, float]


def part_of(table: Dataset, rows: np.ndarray | pl.Series) -> Dataset:
    return replace(table, frame=table.frame.filter(rows), hashes=())


def split(table: Dataset, seed: int) -> tuple[Dataset, Dataset]:
    """70% and 30% of each type of row, at random."""
    place = pl.int_range(pl.len()).shuffle(seed).over("attack")
    first = table.frame.select(place < 0.7 * pl.len().over("attack")).to_series()
    return part_of(table, first), part_of(table, ~first)


def distinct(table: Dataset) -> Dataset:
    return replace(
        table, frame=table.frame.unique(table.features, keep="first", maintain_order=True)
    )


def cicids(data: Path) -> Dataset:
    table = read_table(data / "cicids2017-improved")
    return replace(table, features=tuple(f for f in table.features if "Port" not in f))


def flagged(model: Model, rows: pl.DataFrame) -> np.ndarray:
    return model.verdicts(rows)[0] != model.classes.index(NORMAL)


def percent_flagged(model: Model, table: Dataset, label: str) -> float:
    return 100 * float(flagged(model, table.frame.filter(binary=label)).mean())


def left_out(table: Dataset, folds: list[list[str]], seed: int) -> Figures:
    learning, test = split(table, seed)
    figures = {}
    for name, learner in PEERS.items():
        missed, false_alarms = {}, []
        for types in folds:
            known = part_of(learning, ~learning.frame["attack"].is_in(types))
            model = train(known, learner, false_alarms="1%", seed=seed)
            false_alarms.append(percent_flagged(model, test, NORMAL))
            for kind in types:
                missed[kind] = 100 - 100 * flagged(model, table.frame.filter(attack=kind)).mean()
        figures[f"{name}, unseen attacks missed, %"] = statistics.mean(missed.values())
        figures[f"{name}, false alarms, %"] = statistics.mean(false_alarms)
        figures |= {f"{name}, {kind} missed, %": missed[kind] for kind in sorted(missed)}
    return figures


def left_out_kdd(data: Path, seed: int) -> Figures:
    table = read_table(data / KDD)
    types = np.random.default_rng(seed).permutation(sorted(set(table.frame["attack"]) - {NORMAL}))
    return left_out(table, [types[fold::5].tolist() for fold in range(5)], seed)


def left_out_cic(data: Path, seed: int) -> Figures:
    table = cicids(data)
    groups = table.frame.remove(binary=NORMAL).group_by("category").agg(pl.col("attack").unique())
    return left_out(table, groups.sort("category")["attack"].to_list(), seed)


def binary_figures(name: str, model: Model, test: Dataset) -> Figures:
    found = evaluate_model(model, test)
    return {
        f"{name}, accuracy, %": 100 * found.accuracy,
        f"{name}, detected, %": 100 * found.detection_rate,
        f"{name}, false alarms, %": 100 * found.false_alarm_rate,
        f"{name}, ROC area": found.roc_auc,
    }


def kdd_test(data: Path, seed: int) -> Figures:
    table, figures = read_table(data / KDD), {}
    for name, learner in PEERS.items():
        model = train(table, learner, false_alarms="1%", seed=seed)
        for file in ("KDDTest+", "KDDTest-21"):
            test = read_table(data / f"nsl-kdd/{file}.txt.gz")
            figures |= binary_figures(f"{file}, {name}", model, test)
    return figures


def known_unsw(data: Path, seed: int) -> Figures:
    table = distinct(read_table(data / "unsw-nb15/UNSW_NB15_testing-set.csv.gz"))
    (learning, test), figures = split(table, seed), {}
    for name, learner in PEERS.items():
        figures |= binary_figures(
            name, train(learning, learner, false_alarms="1%", seed=seed), test
        )
    own = train(learning, PEERS["LightGBM"], seed=seed)
    return figures | binary_figures("LightGBM at 0.5", own, test)


def known_cic(data: Path, seed: int) -> Figures:
    learning, test = split(distinct(cicids(data)), seed)
    figures = {}
    for name, learner in {"default": DEFAULT, "forest": "forest"}.items():
        model = train(learning, learner, target="category", false_alarms="1%", seed=seed)
        for how, threshold in {"0.5": 0.5, "1%": model.manifest.threshold}.items():
            alone = Model(model.manifest.model_copy(update={"threshold": threshold}), model.graph)
            figures[f"{name}, classifiers' macro F1 at {how}"] = evaluate_model(
                alone, test
            ).macro_f1
        figures[f"{name}, false alarms, %"] = percent_flagged(model, test, NORMAL)
    return figures


def budgets(data: Path, seed: int) -> Figures:
    learning, test = split(read_table(data / KDD), seed)
    normal, figures = part_of(learning, learning.frame["binary"] == NORMAL), {}
    for rate in RATES:
        models = {
            "default": train(learning, false_alarms=str(rate), seed=seed),
            "baseline": baseline(normal, false_alarms=rate, seed=seed),
        }
        for name, model in models.items():
            figures[f"{name} at {rate:.1%}, false alarms, %"] = percent_flagged(model, test, NORMAL)
    return figures


def baselines(data: Path, seed: int) -> Figures:
    learning, test = split(read_table(data / KDD), seed)
    normal = (learning.frame["binary"] == NORMAL).to_numpy()
    chance = 0.03 / 0.97 * normal.sum() / (~normal).sum()
    tainted = normal | (np.random.default_rng(seed).random(len(normal)) < chance)
    figures = {}
    for name, rows in {"clean": normal, "3% attacks": tainted}.items():
        for attacks in (0.0, 0.03):
            model = baseline(part_of(learning, rows), attacks=attacks, seed=seed)
            figures |= binary_figures(f"{name}, --attacks {attacks:.0%}", model, test)
    for log in NORMAL_LOGS:
        table = read_table(data.parent / f"logs/zeek/{log}.conn.log.labeled")
        early = np.arange(table.frame.height) < 0.7 * table.frame.height
        model, later = baseline(part_of(table, early), seed=seed), part_of(table, ~early)
        figures[f"{log}, false alarms, %"] = percent_flagged(model, later, NORMAL)
        figures[f"{log}, later normal flows"] = (later.frame["binary"] == NORMAL).sum()
    return figures


def daily(data: Path, seed: int) -> Figures:
    """Learn from two days of a log, all normal but for one beacon, and judge the third."""
    *earlier, third = sorted((data.parent / "logs/zeek/rita_beacon").iterdir())
    figures = {}
    with tempfile.TemporaryDirectory() as folder:
        schedule, model = Path(folder) / "labels.csv", Path(folder) / "model"
        schedule.write_text(f"src,label\n{BEACON},beacon\n*,normal\n")
        for budget in ("1/day", "10/day"):
            options = ["--labels", schedule, "--false-alarms", budget, "--seed", str(seed)]
            run([FLOWJURY, "train", *earlier, "-o", model, *options])
            jurors = ["--model", model, "--jurors", "classifiers,profile"]
            lines = run([FLOWJURY, "detect", third, "--json", *jurors]).out.splitlines()
            others = [found for found in map(json.loads, lines) if BEACON not in found["sources"]]
            figures[f"{budget}, false alarms"] = sum(found["severity"] != "low" for found in others)
            figures[f"{budget}, incidents of the beacon"] = len(lines) - len(others)
    return figures


def speed(data: Path, seed: int) -> Figures:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model"
        done = run([FLOWJURY, "train", data / KDD, "-o", path, "--seed", str(seed)])
        model, size = load_model(path), path.stat().st_size / 1e6
    rows = read_table(data / KDD).frame.sample(1_000_000, with_replacement=True, seed=seed)
    figures = {"training, s": done.seconds, "training, MB": done.megabytes, "model file, MB": size}
    for name, score in {"profile": model.profile.distances, "verdicts": model.verdicts}.items():
        score(rows.head())
        start = time.perf_counter()
        score(rows)
        figures[f"{name} for a million rows, s"] = time.perf_counter() - start
    return figures


def hold_to_budget(
    targets: Targets, means: Figures, name: str = "default", rate: float = 0.01
) -> None:
    ratio = means[f"{name}, false alarms, %"] / (100 * rate)
    targets.at_most(f"{name}, factor off the budget", max(ratio, 1 / ratio), 1.5)


def hold_left_out(targets: Targets, means: Figures) -> None:
    ours, theirs = (means[f"{name}, unseen attacks missed, %"] for name in PEERS)
    targets.at_least("fewer unseen attacks missed than LightGBM, %", 100 * (1 - ours / theirs), 25)
    hold_to_budget(targets, means)


def hold_unsw(targets: Targets, means: Figures) -> None:
    ours, theirs = (means[f"{name}, accuracy, %"] for name in PEERS)
    targets.at_least("accuracy above LightGBM's, points", ours - theirs, 0)
    hold_to_budget(targets, means)


def hold_cic(targets: Targets, means: Figures) -> None:
    for how in ("0.5", "1%"):
        ours, theirs = (
            means[f"{n}, classifiers' macro F1 at {how}"] for n in ("default", "forest")
        )
        targets.at_least(f"macro F1 above a forest's at {how}, points", 100 * (ours - theirs), 0)
    hold_to_budget(targets, means)


def hold_budgets(targets: Targets, means: Figures) -> None:
    for name in ("default", "baseline"):
        for rate in RATES:
            hold_to_budget(targets, means, f"{name} at {rate:.1%}", rate)


def hold_speed(targets: Targets, means: Figures) -> None:
    targets.at_most("training on KDDTrain+, s", means["training, s"], 120)


@dataclass(frozen=True)
class Part:
    measure: Callable[[Path, int], Figures]
    hold: Callable[[Targets, Figures], None] | None = None


PARTS = {
    "left-out-kdd": Part(left_out_kdd, hold_left_out),
    "left-out-cic": Part(left_out_cic, hold_left_out),
    "kdd-test": Part(kdd_test),
    "known-unsw": Part(known_unsw, hold_unsw),
    "known-cic": Part(known_cic, hold_cic),
    "budgets": Part(budgets, hold_budgets),
    "baselines": Part(baselines),
    "daily": Part(daily),
    "speed": Part(speed, hold_speed),
}


def each_seed(arguments: argparse.Namespace) -> Iterator[Figures]:
    for seed in arguments.seeds:
        kept = arguments.keep and arguments.keep / f"{arguments.part}-{seed}.json"
        if kept and kept.exists():
            yield json.loads(kept.read_text())
            continue
        figures = PARTS[arguments.part].measure(arguments.data, seed)
        if kept:
            kept.parent.mkdir(parents=True, exist_ok=True)
            kept.write_text(json.dumps(figures))
        yield figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public tables")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--keep", type=Path, help="keep each seed's figures here, and reuse them")
    arguments = parser.parse_args()
    runs, means, targets = list(each_seed(arguments)), {}, Targets()
    for name in runs[0]:
        values = [figures[name] for figures in runs]
        means[name] = statistics.mean(values)
        print(f"{name}: {means[name]:.4g} ({min(values):.4g} to {max(values):.4g})")
    if hold := PARTS[arguments.part].hold:
        hold(targets, means)
    targets.finish()


if __name__ == "__main__":
    main()
