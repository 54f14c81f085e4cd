"""The signatures alone, the starter model alone, and both.

    python -m benchmarks.starter public ../shared/data
    python -m benchmarks.starter lab LABDIR...

`public` judges captures as `benchmarks.detection` does, and day-long logs as `benchmarks.alarms`
does. `lab` takes runs of `flowjury lab` that the model has not seen: a row of a schedule is found
if an alarm of its kind holds one of its flows, and an alarm is false if it holds none of any row's.
"""

import argparse
import collections
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from benchmarks import alarms, detection
from benchmarks.measure import Targets
from flowjury.lab.starter.recording import LabRun, run_in
from flowjury.pipeline.jury import Jury
from flowjury.readers.datasets.schedule import read_schedule
from flowjury.readers.traffic import Traffic

JURIES = {"signatures": ["signatures"], "model": ["classifiers"], "both": []}
UNLABELLED = "rita_beacon"

FOUND, NOISY, FALSE = "attacks found", "benign captures with an alarm", "false alarms"

Figures = Mapping[str, float]


def on_captures(folder: Path, jurors: Sequence[str]) -> Figures:
    attacks = list(detection.attacks(folder, jurors=jurors))
    benign = list(detection.benign(folder, jurors))
    for outcome in (*attacks, *benign):
        if not outcome.right:
            kinds = ", ".join(alarm.kind for alarm in outcome.alarms) or "no alarm"
            print(f"{'+'.join(jurors) or 'both'} on {outcome.name}: {kinds}")
    return {
        "attack captures": len(attacks),
        FOUND: sum(outcome.right for outcome in attacks),
        "attacks named by an alarm of any kind": sum(outcome.noticed for outcome in attacks),
        "benign captures": len(benign),
        NOISY: sum(not outcome.right for outcome in benign),
    }


def on_logs(folder: Path, jurors: Sequence[str]) -> Figures:
    """Alarms a day that hold a benign flow. In the log that has no labels, every alarm counts."""
    rates = {}
    for name in (*alarms.QUIET_LOGS, *alarms.CHANNELS):
        found = alarms.review(folder / name, jurors)
        count = len(found.alarms) if name == UNLABELLED else found.on_benign
        rates[f"alarms a day, {name.partition('.')[0]}"] = count / found.days
    return rates


def on_run(run: LabRun, jurors: Sequence[str]) -> collections.Counter[str]:
    traffic, rules = Traffic(run.capture), read_schedule(run.schedule).rules
    batches, detector = list(traffic), Jury(jurors).detector(traffic, trace=True)
    raised = [(i.kind, detector.flow_ids(i.id)) for i in detector.run(batches) if i.is_alarm]
    attacks = [np.concatenate([b["flow_id"][rule.matches(b)] for b in batches]) for rule in rules]
    counts = collections.Counter({"attacks": len(rules), FOUND: 0, "alarms": len(raised)})
    counts[FALSE] = sum(not np.isin(ids, np.concatenate(attacks)).any() for _, ids in raised)
    for rule, own in zip(rules, attacks, strict=True):
        found = any(kind == rule.label and np.isin(ids, own).any() for kind, ids in raised)
        counts.update({FOUND: int(found), f"  {rule.label}": int(found)})
    return counts


def _show(table: Mapping[str, Figures]) -> None:
    print(f"{'':40}" + "".join(f"{jury:>12}" for jury in table))
    for row in table["both"]:
        print(f"{row:40}" + "".join(f"{round(each[row], 1):>12g}" for each in table.values()))


def public(folder: Path, targets: Targets) -> None:
    captures = {name: on_captures(folder / "captures", jury) for name, jury in JURIES.items()}
    logs = {name: on_logs(folder / "logs" / "zeek", jury) for name, jury in JURIES.items()}
    _show({name: {**captures[name], **logs[name]} for name in JURIES})
    for name, least, most in (("model", 18, 4), ("both", 22, 2)):
        targets.at_least(f"{name}: {FOUND}", captures[name][FOUND], least)
        targets.at_most(f"{name}: {NOISY}", captures[name][NOISY], most)
    targets.at_most("both: alarms a day on the worst log", max(logs["both"].values()), 5)


def lab(runs: Sequence[LabRun], targets: Targets) -> None:
    table = {name: collections.Counter[str]() for name in JURIES}
    for run in runs:
        for name, jury in JURIES.items():
            table[name].update(on_run(run, jury))
    _show(table)
    gain = table["both"][FOUND] - table["signatures"][FOUND]
    targets.at_least("attacks that the model adds to the signatures", gain, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["public", "lab"])
    parser.add_argument("folders", type=Path, nargs="+")
    arguments, targets = parser.parse_args(), Targets()
    if arguments.part == "lab":
        lab([run_in(folder) for folder in arguments.folders], targets)
    else:
        for folder in arguments.folders:
            public(folder, targets)
    targets.finish()


if __name__ == "__main__":
    main()
