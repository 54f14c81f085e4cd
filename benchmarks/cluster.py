"""`detect --sensors` on two archives: `--cluster local` against plain runs, and a killed worker.

    python -m benchmarks.cluster [--packets N] [--rounds N] [--folder DIR]

Times are processor time over all processes. It needs Linux, GNU time and tcpdump. The archives
are kept in `--folder` for the next run.
"""

import argparse
import contextlib
import ctypes
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.measure import Command, Targets, run

FILE_MEGABYTES = 100
SENSORS = ("north", "south")

_PR_SET_CHILD_SUBREAPER = 36
_DETECT = [sys.executable, "-m", "flowjury", "detect", "--json"]


class Ran(NamedTuple):
    cpu_seconds: float
    seconds: float
    output: tuple[str, ...]  # results, and notes
    killed: int


def _archives(folder: Path, packets: int) -> list[Path]:
    """The second sensor's files are links to the first one's."""
    if not folder.exists():
        scratch = Path(tempfile.mkdtemp(dir=folder.parent))
        first, second = (scratch / name for name in SENSORS)
        first.mkdir()
        generator = [sys.executable, "-m", "benchmarks.generate", "office", str(packets)]
        rotate = ["tcpdump", "-Z", "root", "-r", "-", "-C", str(FILE_MEGABYTES)]
        run([*rotate, "-w", first / "office.pcap"], stdin=generator)
        second.mkdir()
        for file in first.iterdir():
            (second / file.name).hardlink_to(file)
        scratch.rename(folder)
    return [folder / name for name in SENSORS]


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _kill_a_reader(driver: subprocess.Popen, file: Path) -> int:
    """Kill a worker as soon as it has this file open for two looks in a row. Returns how many."""
    before: set[psutil.Process] = set()
    while driver.poll() is None:
        with contextlib.suppress(psutil.Error):
            workers = psutil.Process(driver.pid).children()
            readers = {w for w in workers if any(f.path == str(file) for f in w.open_files())}
            for worker in readers & before:
                worker.kill()
                return 1
            before = readers
        time.sleep(0.01)
    return 0


def _measure(command: Command, kill_at: Path | None = None) -> Ran:
    used, start = _children_seconds(), time.perf_counter()
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        driver = subprocess.Popen(command, stdout=out, stderr=err)
        killed = _kill_a_reader(driver, kill_at) if kill_at else 0
        status, seconds = driver.wait(), time.perf_counter() - start
        with contextlib.suppress(ChildProcessError):
            while True:
                os.wait()  # a process counts only once it is waited for, and orphans come to us
        out.seek(0)
        err.seek(0)
        output = out.read(), err.read()
    if status:
        sys.exit(f"flowjury failed with status {status}: {output[1][-2000:]}")
    return Ran(_children_seconds() - used, seconds, output, killed)


def against_plain_runs(archives: list[Path], rounds: int, targets: Targets) -> None:
    together = [*_DETECT, "--sensors", *archives]
    spread = [*together, "--cluster", "local"]
    _measure([*_DETECT, archives[0]])  # it compiles, and fills the page cache
    wanted = _measure(together)
    plain, cluster = [], []
    for _ in range(rounds):
        plain.append(sum(_measure([*_DETECT, archive]).cpu_seconds for archive in archives))
        cluster.append(_measure(spread))
    files = sorted(archives[0].resolve().iterdir())
    hurt = _measure(spread, kill_at=files[len(files) // 2])
    alone, used = statistics.median(plain), statistics.median(r.cpu_seconds for r in cluster)
    print(f"       {wanted.output[1].splitlines()[1]} That is each of {len(archives)} archives.")
    print(f"       plain runs: {alone:.1f} s of processor time")
    print(f"       --cluster local: {used:.1f} s, in {cluster[-1].seconds:.1f} s")
    print(f"       with a worker killed: {hurt.cpu_seconds:.1f} s, in {hurt.seconds:.1f} s")
    targets.at_most("processor time of --cluster local, over plain runs", used / alone, 1.5)
    targets.at_least("workers killed while reading", hurt.killed, 1)
    differing = sum(each.output != wanted.output for each in (*cluster, hurt))
    targets.at_most("runs whose results or notes differ from one process's", differing, 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--packets", type=int, default=30_000_000, help="in each archive")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--folder", type=Path, default=Path("build/captures"))
    arguments, targets = parser.parse_args(), Targets()
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    folder, packets = arguments.folder, arguments.packets
    folder.mkdir(parents=True, exist_ok=True)
    archives = _archives(folder / f"sensors-{packets}", packets)
    against_plain_runs(archives, arguments.rounds, targets)
    targets.finish()


if __name__ == "__main__":
    main()
