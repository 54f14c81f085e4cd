"""Captures from the lab for the repository's own use (Linux, as root).

    python -m tools.lab_captures demo          # src/flowjury/demo.pcap.gz
    python -m tools.lab_captures checks DIR    # one capture for each play and each activity

`checks` writes the folder that `python -m benchmarks.detection DIR` reads.
"""

import argparse
import csv
import gzip
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from flowjury.cli.demo import CAPTURE
from flowjury.lab.catalog import ACTIVITIES, ATTACKS
from flowjury.lab.run import run_lab
from flowjury.lab.scenario import Attack, Scenario, read_scenario
from flowjury.lab.testbed.topology import topology_for

AT_ONCE = 8
SECONDS = 90


def record(scenario: Scenario, capture: Path) -> list[dict[str, str]]:
    """Keep a run's capture, and return its schedule."""
    with tempfile.TemporaryDirectory() as folder:
        run_lab(scenario, Path(folder))
        shutil.move(Path(folder, "capture.pcap"), capture)
        return list(csv.DictReader(Path(folder, "schedule.csv").read_text("utf-8").splitlines()))


def demo() -> None:
    with tempfile.TemporaryDirectory() as folder:
        record(read_scenario("demo"), capture := Path(folder, "demo.pcap"))
        CAPTURE.write_bytes(gzip.compress(capture.read_bytes(), mtime=0))


def _attack(folder: Path, seed: int, play: str) -> list[str]:
    """Record one fast play alone, and return its row of the truth table."""
    seconds = SECONDS if ATTACKS[play].share > 0.2 else 20
    attack = Attack(play=play, pace="fast", start=0, seconds=seconds)
    scenario = Scenario(seconds=seconds, seed=seed, attack=[attack])
    rows = record(scenario, folder / f"{play}.pcap")
    sources = " ".join(dict.fromkeys(row["src"] for row in rows))
    kinds = " ".join(dict.fromkeys(row["label"] for row in rows))
    victim = topology_for(scenario).actors[0].victim.address
    return [f"{play}.pcap", kinds, "*" if "/" in sources else sources, victim, rows[0]["note"]]


def checks(folder: Path) -> None:
    attacks, benign = folder / "attacks", folder / "benign"
    attacks.mkdir(parents=True)
    benign.mkdir()
    with ThreadPoolExecutor(AT_ONCE) as pool:
        truths = [pool.submit(_attack, attacks, *numbered) for numbered in enumerate(ATTACKS)]
        others = [
            pool.submit(
                record, Scenario(seconds=SECONDS, seed=n, normal={name: 1}), benign / f"{name}.pcap"
            )
            for n, name in enumerate(ACTIVITIES)
        ]
    with (attacks / "truth.csv").open("w", newline="", encoding="utf-8") as file:
        head = ["file", "kind", "attackers", "victims", "how_known"]
        csv.writer(file).writerows([head, *(truth.result() for truth in truths)])
    for other in others:
        other.result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("demo")
    commands.add_parser("checks").add_argument("folder", type=Path)
    arguments = parser.parse_args()
    if arguments.command == "demo":
        demo()
    else:
        checks(arguments.folder)


if __name__ == "__main__":
    main()
