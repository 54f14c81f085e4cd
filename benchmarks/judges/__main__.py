"""The fixed weights against the papers' ensemble, with each publisher left out in turn.

python -m benchmarks.judges ../shared/data [--lab FOLDER] [--cache FOLDER]

`--lab` takes what `flowjury lab --scenario benchmarks/judges/stand_ins.toml` wrote. `--cache` keeps
each file's evidence; empty it when the signs change. See docs/research/cases.md.
"""

import argparse
import csv
from collections.abc import Iterator, Sequence
from pathlib import Path

from joblib import Memory, Parallel, delayed

from benchmarks.intrusions import Sample, samples
from benchmarks.judges.comparison import (
    CANDIDATES,
    FITTED,
    HARMLESS,
    LAB,
    Study,
    is_right,
    leave_out,
    study_of,
    threshold_for,
)
from benchmarks.judges.evidence import read
from flowjury.detection.cases.score import ACCUSES
from flowjury.detection.signs.schema import built_in

# One publisher under several names. NFStream's test captures are nDPI's.
SAME = {"stratosphereips": "stratosphere", "nfstream": "ntop", "lucaderi": "ntop"}


def published(data: Path) -> Iterator[tuple[Sample, str]]:
    with (data / "sources.tsv").open(encoding="utf-8") as file:
        rows = csv.DictReader(file, delimiter="\t")
        owners = {data / row["file"]: row["repository"].split("/")[0] for row in rows}
    for sample in samples(data):
        if sample.group in ("infection", *HARMLESS):
            publisher = sample.truth.get("publisher") or owners[sample.path]
            yield sample, SAME.get(publisher, publisher)


def stand_ins(folder: Path) -> Sample:
    with (folder / "schedule.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    actors, others = (" ".join(row[end] for row in rows) for end in ("src", "dst"))
    return Sample(LAB, folder / "capture.pcap", {"actors": actors, "others": others})


def tally(studies: Sequence[Study], right: Sequence[bool]) -> tuple[int, int]:
    """Infections found, and harmless files with an alarm."""
    pairs = [(s.file.group in HARMLESS, ok) for s, ok in zip(studies, right, strict=True)]
    return pairs.count((False, True)), pairs.count((True, False))


def compare(every: Sequence[Study]) -> None:
    studies = sorted((s for s in every if s.file.group != LAB), key=lambda s: s.file.publisher)
    publishers = sorted({study.file.publisher for study in studies})
    folds = Parallel(-1)(delayed(leave_out)(publisher, every) for publisher in publishers)
    verdicts = [verdict for fold in folds for verdict in fold]
    infections, _ = tally(studies, [True] * len(studies))
    print(f"{len(publishers)} publishers\n")
    print(
        f"| Judge | Found, of {infections} | With an alarm, of {len(studies) - infections} |",
        end="",
    )
    print(" Found in hindsight |\n|---|---|---|---|")
    row = "| {} | {} | {} | {} |".format
    print(row("no judge", *tally(studies, [not s.file.fault_unjudged for s in studies]), ""))
    print(row("fixed, by the detector", *tally(studies, [not s.file.fault for s in studies]), ""))
    fixed = tally(studies, [is_right(study, study.fixed, ACCUSES) for study in studies])
    print(row("fixed", *fixed, ""))
    winners = []
    for at, judge in enumerate(FITTED):
        scores = [verdict.scores[at] for verdict in verdicts]
        thresholds = [verdict.thresholds[at] for verdict in verdicts]
        found, false = tally(studies, list(map(is_right, studies, scores, thresholds)))
        hindsight = [threshold_for(studies, scores)] * len(studies)
        best, _ = tally(studies, list(map(is_right, studies, scores, hindsight)))
        print(row(judge, found, false, best))
        if judge in CANDIDATES and found > fixed[0] and false <= fixed[1]:
            winners.append(judge)
    print(f"\nBy the rule, the judge should be: {' or '.join(winners) or 'the fixed weights'}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--lab", type=Path)
    parser.add_argument("--cache", type=Path)
    options = parser.parse_args()
    chosen = [*published(options.data), *([(stand_ins(options.lab), LAB)] if options.lab else [])]
    cached = Memory(options.cache, verbose=0).cache(read)
    compare([study_of(cached(*pair), built_in().signs) for pair in chosen])


if __name__ == "__main__":
    main()
