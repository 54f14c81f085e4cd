"""Whether a profile follows a shift in normal traffic, and still objects to a lasting attack.

    python -m benchmarks.drift ../shared/data/tables/nsl-kdd/KDDTrain+.txt.gz

The rows are real, and their hosts and times are simulated. A baseline learns normal rows of all
but three services. For a day the network is as it was. Then 30 hosts take up those services too,
one more host starts a scan that no other juror knows, and 10 start a flood that another juror
flags. All three go on for five days. No row is used twice, except the attacks'.
"""

import sys
from dataclasses import replace

import numpy as np
import polars as pl

from benchmarks.measure import Targets
from flowjury.readers.datasets.table import Dataset
from flowjury.readers.load import read_table
from flowjury.scoring.drift.adaptive_profile import AdaptiveProfile
from flowjury.scoring.drift.settings import Forgetting
from flowjury.training.profile.baseline import baseline

BUDGET, DAYS, HOSTS, SEEDS = 0.01, 6, 30, 3
NEW_SERVICES = ["domain_u", "smtp", "ftp_data"]
ATTACK_ROWS = 15_000


def scenario(table: Dataset, seed: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The baseline's rows, and the stream with its `part`, `host` and `clock`."""
    random = np.random.default_rng(seed)
    rows = table.frame.sample(fraction=1, shuffle=True, seed=seed)
    normal, new = rows.filter(attack="normal"), pl.col("service").is_in(NEW_SERVICES)
    old = normal.filter(~new)

    def part(name: str, frame: pl.DataFrame, hosts: range, first_day: int) -> pl.DataFrame:
        return frame.with_columns(
            part=pl.lit(name),
            host=random.choice(hosts, len(frame)),
            clock=random.uniform(first_day, DAYS, len(frame)) * 86400,
        )

    def attack(name: str) -> pl.DataFrame:
        return rows.filter(attack=name).sample(ATTACK_ROWS, with_replacement=True, seed=seed)

    parts = [
        part("normal", old[len(old) // 2 :], range(HOSTS), 0),
        part("normal", normal.filter(new), range(HOSTS), 1),
        part("scan", attack("satan"), range(100, 101), 1),
        part("flood", attack("neptune"), range(200, 210), 1),
    ]
    return old[: len(old) // 2], pl.concat(parts).sort("clock")


def flagged_by_day(table: Dataset, seed: int) -> dict[bool, dict[tuple[str, int], float]]:
    """With forgetting and without: the share of each part's rows that is flagged on each day."""
    training, stream = scenario(table, seed)
    profile = baseline(replace(table, frame=training), false_alarms=BUDGET, seed=seed).profile
    assert profile is not None
    columns = stream["clock"], stream["host"], stream["part"] == "flood"
    shares = {}
    for forgetting in (Forgetting(), None):
        far = AdaptiveProfile(profile, forgetting).judge(
            profile.embed(stream), *(column.to_numpy() for column in columns)
        )
        days = stream.select("part", day=(pl.col("clock") // 86400).cast(int) + 1, far=far)
        shares[bool(forgetting)] = {
            (p, d): s for p, d, s in days.group_by("part", "day").mean().rows()
        }
    return shares


def main() -> None:
    table, targets = read_table(sys.argv[1]), Targets()
    runs = [flagged_by_day(table, seed) for seed in range(SEEDS)]

    def percent(forgetting: bool, part: str, day: int) -> np.ndarray:
        return np.array([100 * run[forgetting][part, day] for run in runs])

    for part in ("normal", "scan", "flood"):
        for forgetting in (True, False):
            days = [
                percent(forgetting, part, day) for day in range(1 + (part != "normal"), DAYS + 1)
            ]
            cells = (f"{day.mean():.1f} ({day.min():.1f} to {day.max():.1f})" for day in days)
            print(
                f"{part}, forgetting {'on' if forgetting else 'off'}, % flagged:", *cells, sep="  "
            )
    last = percent(True, "normal", DAYS).mean()
    targets.at_most(
        "false alarms on the last day, as a multiple of the budget", last / 100 / BUDGET, 1.5
    )
    for part in ("scan", "flood"):
        lost = (percent(False, part, DAYS) - percent(True, part, DAYS)).mean()
        targets.at_most(f"points of the {part} that forgetting loses by the last day", lost, 1)
    targets.finish()


if __name__ == "__main__":
    main()
