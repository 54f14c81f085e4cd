"""What a cluster costs for each packet and each flow, and what a day of a fast link would need.

    python -m benchmarks.cluster [cost] [race] [--packets N] [--folder DIR]

With no part named, both run. They need GNU time and tcpdump. The archives take 2.2 GB in
`--folder`, and are kept for the next run.

`cost` runs `detect` on a local cluster over two archives with the same flows: the generated office,
and the same without most packets of each session. The difference gives the cost of a packet, and
the rest that of a flow. `race` times whole processes, with and without `--cluster local`.
"""

import argparse
import gzip
import math
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from benchmarks.generate import SNAP_BYTES
from benchmarks.measure import FLOWJURY, Command, Targets, race, run
from flowjury.cluster.connection import connect
from flowjury.cluster.traffic import SpreadTraffic
from flowjury.flows.meter import MAX_FLOWS
from flowjury.pipeline.jury import Jury
from flowjury.readers.traffic import Traffic
from flowjury.streams import open_stream

PARTS = ("cost", "race")
FILE_MEGABYTES = 100
DAY = 86_400
LINK_BITS, PACKET_BYTES = 10e9, 800  # a full link, and a mean packet on the wire
PACKETS_A_FLOW = (30, 100)

_THIN = "port 53 or icmp or tcp[13] & 7 != 0 or (udp and len < 1000)"
_ROUNDS = 3


class Usage(NamedTuple):
    packets: int
    flows: int
    seconds: np.ndarray  # of processor time: this process's, then its children's


def _archive(folder: Path, packets: int, kept: str = "") -> Path:
    if not folder.exists():
        scratch = Path(tempfile.mkdtemp(dir=folder.parent))
        generator = [sys.executable, "-m", "benchmarks.generate", "office", str(packets)]
        rotate = ["tcpdump", "-Z", "root", "-r", "-", "-C", str(FILE_MEGABYTES)]
        run([*rotate, "-w", scratch / "office.pcap", kept], stdin=generator)
        scratch.rename(folder)
    return folder


def _seconds() -> np.ndarray:
    me = psutil.Process()
    children = [sum(child.cpu_times()[:2]) for child in me.children(recursive=True)]
    return np.array([sum(me.cpu_times()[:2]), sum(children)])


def _detect(traffic: Traffic) -> Usage:
    before = _seconds()
    Jury().detector(traffic).run(traffic)
    return Usage(traffic.packets or 0, traffic.flows, _seconds() - before)


def _unit_costs(read: Callable[[list[Path]], Traffic], archives: list[Path]) -> np.ndarray:
    """Seconds as [packet or flow, this process or its children]."""
    _detect(read([archives[1]]))  # loads the kernels
    rounds = [[_detect(read([archive])) for archive in archives] for _ in range(_ROUNDS)]
    amounts = [(usage.packets, usage.flows) for usage in rounds[0]]
    seconds = np.median([[usage.seconds for usage in each] for each in rounds], axis=0)
    return np.linalg.solve(amounts, seconds)


def _most_open(archive: Path) -> float:
    """The peak of open flows, in seconds' worth of new flows."""
    traffic, slots, starts = Traffic([archive]), 0, []
    for flows in traffic:
        slots = max(slots, int(flows["slot"].max()) + 1)
        starts.append(flows["start_clock"].max())
    return slots / (traffic.flows / max(starts))


def _byte_costs(file: Path) -> dict[str, float]:
    """Seconds to read a byte of a capture from the page cache, as it is and through gzip."""
    costs, buffer = {}, memoryview(bytearray(1 << 20))
    with tempfile.NamedTemporaryFile(dir=file.parents[1]) as squeezed:
        Path(squeezed.name).write_bytes(gzip.compress(file.read_bytes(), 1))
        for name, path in {"plain": file, "gzip": squeezed.name}.items():
            start = time.process_time()
            with open_stream(path) as stream:
                size = sum(iter(lambda stream=stream: stream.fill(buffer), 0))
            costs[name] = (time.process_time() - start) / size
    return costs


def cost(archives: list[Path]) -> None:
    alone = _unit_costs(Traffic, archives)[:, 0]
    with connect("local") as workers:
        driver, working = _unit_costs(lambda paths: SpreadTraffic(paths, workers), archives).T
    roles = {"one process": alone, "driver and scheduler": driver, "workers": working}
    for role, (packet, flow) in roles.items():
        print(f"       {role}: {packet * 1e9:.0f} ns a packet, {flow * 1e6:.1f} us a flow")
    reading = _byte_costs(min(archives[0].iterdir()))
    for name, byte in reading.items():
        print(f"       reading, {name}: {byte * 1e9:.2f} ns a byte")
    held, packets = _most_open(archives[0]), LINK_BITS / 8 / PACKET_BYTES * DAY
    print(f"       The table holds {held:.0f} s of new flows: {MAX_FLOWS / held:,.0f} a second fit")
    for length in PACKETS_A_FLOW:
        flows = packets / length
        print(f"Estimate for a day of {packets:.3g} packets in {flows:.3g} flows:")
        for role, costs in roles.items():
            print(f"       {role}: {costs @ (packets, flows) / 3600:.1f} core-hours")
        sensors = math.ceil(flows / DAY * held / MAX_FLOWS)
        print(f"       archives to split it into, so that no table fills: {sensors}")
    whole = {"plain": PACKET_BYTES - SNAP_BYTES, "gzip": PACKET_BYTES}
    for name, size in whole.items():
        hours = packets * size * reading[name] / 3600
        print(f"Whole packets, {name}, add for one process or the workers: {hours:.0f} core-hours")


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
    parser.add_argument("parts", nargs="*", metavar="|".join(PARTS), default=PARTS)
    parser.add_argument("--packets", type=int, default=15_000_000)
    parser.add_argument("--folder", type=Path, default=Path("build/captures"))
    arguments, targets = parser.parse_args(), Targets()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no part is named {unknown.pop()}")
    folder, packets = arguments.folder, arguments.packets
    folder.mkdir(parents=True, exist_ok=True)
    office = _archive(folder / f"office-{packets}", packets)
    if "cost" in arguments.parts:
        cost([office, _archive(folder / f"thin-{packets}", packets, _THIN)])
    if "race" in arguments.parts:
        against_one_process(office, targets)
    targets.finish()


if __name__ == "__main__":
    main()
