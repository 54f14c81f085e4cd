"""Times `detect` over an archive of rotated captures, with and without `--cluster local`.

    python -m benchmarks.cluster [--packets N] [--folder DIR]

It needs GNU time and tcpdump. The archive is kept in `--folder` for the next run.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import FLOWJURY, Command, Targets, race, run

FILE_MEGABYTES = 100

_ROUNDS = 3


def _archive(folder: Path, packets: int) -> Path:
    if not folder.exists():
        scratch = Path(tempfile.mkdtemp(dir=folder.parent))
        generator = [sys.executable, "-m", "benchmarks.generate", "office", str(packets)]
        rotate = ["tcpdump", "-Z", "root", "-r", "-", "-C", str(FILE_MEGABYTES)]
        run([*rotate, "-w", scratch / "office.pcap"], stdin=generator)
        scratch.rename(folder)
    return folder


def against_one_process(archive: Path, targets: Targets) -> None:
    alone: Command = [FLOWJURY, "detect", archive, "--json"]
    commands = {"one process": alone, "--cluster local": [*alone, "--cluster", "local"]}
    race(commands, rounds=1)
    runs = race(commands, _ROUNDS)
    for name, done in runs.items():
        print(
            f"       {name}: {done.seconds:.2f} s, {done.megabytes:.0f} MB in its largest process"
        )
    one, spread = runs.values()
    print(f"       {one.err.splitlines()[0]} {spread.seconds / one.seconds:.1f} times as long.")
    targets.at_most("outputs that differ", (one.out != spread.out) + (one.err != spread.err), 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--packets", type=int, default=15_000_000)
    parser.add_argument("--folder", type=Path, default=Path("build/captures"))
    arguments, targets = parser.parse_args(), Targets()
    folder, packets = arguments.folder, arguments.packets
    folder.mkdir(parents=True, exist_ok=True)
    against_one_process(_archive(folder / f"office-{packets}", packets), targets)
    targets.finish()


if __name__ == "__main__":
    main()
