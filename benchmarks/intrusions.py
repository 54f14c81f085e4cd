"""Intrusions found and false alarms, by the rule in the shared data's README.

python -m benchmarks.intrusions ../shared/data [--only WORD...] [--merged] [--part held-out]

`--only` takes families, `ordinary`, `benign`, `logs` or parts of file names. The held-out part is
for scoring a design once it is frozen.
"""

import argparse
import collections
import csv
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.detection import alarms_in, merge
from benchmarks.measure import Targets
from flowjury.detection.incidents.incident import Incident
from flowjury.detection.kinds import CASE
from flowjury.errors import InputError

HELD_OUT_PUBLISHERS = ("deepred_woot", "c2lab", "mta", "id2t", "sbousseaden")
KINDS = {
    "web": {"web_attack", "web_scan", "web_shell", "password_guessing"},
    "windows": {"lateral_movement", "credential_theft", "directory_recon", "password_guessing"},
}
# Long logs, and how many days of traffic each has. The beacon in the first is no false alarm.
LONG_LOGS = {
    "logs/zeek/rita_beacon": 3,
    "logs/zeek/ctu_normal40.conn.log.labeled": 1,
    "logs/zeek/ctu_normal42.conn.log.labeled": 1,
    "ordinary/zeek_m57_2009_11_18": 1,
    "ordinary/zeek_ipv6_2012": 9,
    "ordinary/kaytaka0_eve.json.gz": 8,
}
KNOWN_BEACON = "73.54.23.243"


class Sample(NamedTuple):
    """group: an intrusion's family, or ordinary, benign or logs. truth: its row, if it has one."""

    group: str
    path: Path
    truth: dict[str, str]
    held_out: bool = False

    def words(self, column: str) -> set[str]:
        return set(self.truth.get(column, "").split())


def samples(data: Path) -> Iterator[Sample]:
    for row in _rows(data / "intrusions"):
        held_out = row["family"] == "infection" and row["publisher"] in HELD_OUT_PUBLISHERS
        yield Sample(row["family"], data / "intrusions" / row["file"], row, held_out)
    ordinary = [
        Sample("ordinary", data / "ordinary" / row["file"], row, number % 3 == 0)
        for number, row in enumerate(_rows(data / "ordinary"), 1)
    ]
    yield from ordinary
    yield from (Sample("benign", path, {}) for path in sorted((data / "captures/benign").iterdir()))
    held = {sample.path for sample in ordinary if sample.held_out}
    for name, days in LONG_LOGS.items():
        yield Sample("logs", data / name, {"days": str(days)}, data / name in held)


def _rows(folder: Path) -> list[dict[str, str]]:
    with (folder / "truth.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def fault_of(sample: Sample, alarms: Sequence[Incident]) -> str:
    """Why the alarms are not right for it, or nothing if they are."""
    if "family" not in sample.truth:
        false = [a for a in alarms if a.kind not in sample.words("tolerated")]
        if sample.group == "logs":
            false = [a for a in false if not a.case and KNOWN_BEACON not in a.sources]
            false = false if len(false) > int(sample.truth["days"]) else []
        return ", ".join(f"{n} {k}" for k, n in collections.Counter(a.kind for a in false).items())
    actors = sample.words("actors")
    accused = {alarm.sources[0] for alarm in alarms if alarm.kind == CASE}
    if sample.group == "infection" and accused - actors:
        return f"accuses {' '.join(sorted(accused - actors))}"
    if not any(_tells(sample, alarm) for alarm in alarms):
        return "not found"
    loose = sum(not alarm.case for alarm in alarms)
    return f"{loose} alarms in no case" if loose > len(actors) + 2 else ""


def _tells(sample: Sample, alarm: Incident) -> bool:
    actors, others = sample.words("actors"), sample.words("others")
    sides = collections.defaultdict(set)
    for side, address in alarm.all_parties():
        sides[side].add(address)
    from_actor = bool(actors & sides["source"])
    match sample.group:
        case "infection":
            hostile = not others or bool(others.intersection(alarm.targets[:5]))
            return alarm.kind == CASE and from_actor and hostile
        case "spoofing":
            named = (actors | others) & (sides["source"] | sides["target"])
            return alarm.kind == "spoofing" and bool(named)
        case "classic":
            placed = bool(others & sides["target"]) if "*" in actors else from_actor
            return alarm.kind in sample.words("kinds") and placed
    return alarm.kind in KINDS[sample.group] and from_actor


def merged_alarms(sample: Sample, backgrounds: Sequence[Path]) -> list[Incident]:
    with tempfile.TemporaryDirectory() as scratch:
        return alarms_in(merge(sample.path, backgrounds, Path(scratch)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", default=[])
    parser.add_argument("--part", choices=["open", "held-out", "all"], default="open")
    parser.add_argument("--merged", action="store_true", help="each infection in ordinary captures")
    parser.add_argument("--verbose", action="store_true", help="print every alarm")
    options = parser.parse_args()
    every = list(samples(options.data))
    chosen = [
        sample
        for sample in every
        if options.part == "all" or sample.held_out == (options.part == "held-out")
        if not options.only or any(w == sample.group or w in sample.path.name for w in options.only)
    ]
    faults = collections.defaultdict(list)
    for number, sample in enumerate(chosen):
        runs = {sample.group: lambda: alarms_in(sample.path)}  # noqa: B023
        if options.merged and sample.group == "infection" and sample.path.is_file():
            backgrounds = [each.path for each in every if each.group == "benign"][number % 16 :: 16]
            runs["merged"] = lambda: merged_alarms(sample, backgrounds)  # noqa: B023
        for group, run in runs.items():
            try:
                alarms = run()
                fault = fault_of(sample, alarms)
            except InputError as error:
                alarms, fault = [], f"cannot be read: {error.cause}"
            faults[group].append(bool(fault))
            if fault or options.verbose:
                print(f"{group} {sample.path.name}: {fault or 'right'}", flush=True)
            for alarm in alarms if options.verbose else ():
                print(f"    {alarm.severity} {alarm.kind}: {alarm.reason}")
    _report(faults)


_LEAST_SHARES = {
    "infection": 36 / 42,
    "web": 12 / 13,
    "windows": 14 / 15,
    "spoofing": 1,
    "classic": 22 / 25,
}


def _report(faults: dict[str, list[bool]]) -> None:
    targets, allowed = Targets(), {"ordinary": 2, "benign": 1, "logs": 0}
    for group, wrong in faults.items():
        if group in allowed:
            what = "with over one false alarm a day" if group == "logs" else "with a false alarm"
            targets.at_most(f"{group}: of {len(wrong)}, {what}", sum(wrong), allowed[group])
        else:
            found, share = len(wrong) - sum(wrong), _LEAST_SHARES.get(group, 0.8)
            targets.at_least(f"{group}: of {len(wrong)}, found", found, round(share * len(wrong)))
    targets.finish()


if __name__ == "__main__":
    main()
