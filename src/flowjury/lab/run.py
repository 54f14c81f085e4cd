"""One run of the lab, from the outside: start the runner, check its capture, write the results."""

import csv
import logging
import os
import select
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
from datetime import UTC, datetime
from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from flowjury.core.streams import open_stream
from flowjury.errors import InputError
from flowjury.flows.addresses import address_of
from flowjury.flows.export.files import write_frames
from flowjury.lab import programs
from flowjury.lab.datasheet import datasheet, warnings
from flowjury.lab.runner import Report
from flowjury.lab.scenario import Scenario
from flowjury.lab.testbed import isolation
from flowjury.lab.testbed.hosts import CROWDS, Topology
from flowjury.lab.testbed.machine import FILES
from flowjury.lab.testbed.topology import topology_for
from flowjury.packets.capture import Capture, CaptureReader
from flowjury.pipeline.tabulation import flow_frames
from flowjury.readers.datasets.schedule import read_schedule
from flowjury.readers.datasets.table import NORMAL
from flowjury.readers.traffic import Traffic

RESULTS = ("capture.pcap", "schedule.csv", "flows.parquet", "datasheet.md")
_ISOLATE = (
    "setpriv --pdeathsig KILL --bounding-set -sys_time"
    " unshare --net --pid --uts --ipc --mount-proc --kill-child"
    """ sh -c '"$@" || exit' sh"""  # as the first process, a shell collects the tools' orphans
)

log = logging.getLogger("flowjury")


def run_lab(scenario: Scenario, folder: Path) -> dict[str, int]:
    """Run a scenario, write `RESULTS` to the folder, and return the count of flows by label."""
    _check_ready(scenario, folder)
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    with tempfile.TemporaryFile(dir=existing) as recording:
        log.info("Building the lab, then recording for %g s.", scenario.seconds)
        report = _run_isolated(scenario, recording)
        _check_free(folder)
        folder.mkdir(parents=True, exist_ok=True)
        try:
            return _write(scenario, report, recording, folder)
        except BaseException:
            for name in RESULTS:
                (folder / name).unlink(missing_ok=True)
            raise


def _check_free(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(folder, "is not a folder")
    if taken := [name for name in RESULTS if os.path.lexists(folder / name)]:
        raise InputError(folder, f"already holds {taken[0]}; choose another folder")


def _check_ready(scenario: Scenario, folder: Path) -> None:
    _check_free(folder)
    if os.geteuid():
        raise InputError("lab", "needs root, to make network namespaces")
    programs.require(programs.programs_for(scenario))


def _run_isolated(scenario: Scenario, recording: IO[bytes]) -> Report:
    """The runner has a session of its own, so Ctrl-C ends it only by way of its closed input."""
    command = [*shlex.split(_ISOLATE), sys.executable, "-m", "flowjury.lab.runner"]
    command.append(str(recording.fileno()))
    environment = {"PATH": programs.PATH, "HOME": f"{FILES}/tmp", "LC_ALL": "C", "TERM": "dumb"}
    environment["PYTHONPATH"] = os.pathsep.join(str(Path(path).absolute()) for path in sys.path)
    with (
        tempfile.TemporaryFile("w+", errors="replace") as errors,
        subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            pass_fds=[recording.fileno()],
            env=environment,
            cwd="/",
            start_new_session=True,
        ) as runner,
    ):
        assert runner.stdin and runner.stdout
        try:
            os.write(runner.stdin.fileno(), scenario.model_dump_json().encode() + b"\n")
            # Polars' signal handler restarts a blocked read, which would put off Ctrl-C.
            while not select.select([runner.stdout], [], [], 0.2)[0]:
                pass
            answer = runner.stdout.read()
        finally:
            runner.stdin.close()
            runner.wait()
        if runner.returncode:
            errors.seek(0)
            raise InputError("lab", " ".join(errors.read().split())[-600:] or "was ended early")
    return Report.model_validate_json(answer)


def addresses_in(capture: Path) -> tuple[set[str], int]:
    """Every packet's source and target, and the count of packets."""
    reader, found = CaptureReader(), set()
    for packets, *_ in reader.read([Capture(0, lambda: open_stream(capture))]):
        for end in ("src", "dst"):
            halves = np.column_stack([packets[f"{end}_hi"], packets[f"{end}_lo"]])
            found |= set(map(tuple, np.unique(halves, axis=0).tolist()))
    return {str(address_of(*halves)) for halves in found}, reader.packets


def unscheduled(net: Topology, flows: pl.DataFrame) -> int:
    """The attackers' TCP and UDP flows that are labelled normal, and are not their browsing."""
    hostile = [a for actor in net.actors for a in (actor.host.address, actor.host.address6)]
    sources = flows["src"].cast(pl.String).unique()
    forged = [source for source in sources if ip_address(source) in ip_network(CROWDS)]
    browsed = [net.resolver.address, *(a for site in net.names.values() for a in site)]
    return flows.filter(
        pl.col("src").cast(pl.String).is_in(hostile + forged),
        ~pl.col("dst").cast(pl.String).is_in(browsed),
        pl.col("protocol").is_in([socket.IPPROTO_TCP, socket.IPPROTO_UDP]),
        pl.col("label") == NORMAL,
    ).height


def _write(
    scenario: Scenario, report: Report, recording: IO[bytes], folder: Path
) -> dict[str, int]:
    capture, schedule, flows, sheet = (folder / name for name in RESULTS)
    recording.seek(0)
    with capture.open("wb") as file:
        shutil.copyfileobj(recording, file)
    addresses, packets = addresses_in(capture)
    net = topology_for(scenario)
    isolation.check_addresses(net, addresses)
    _write_schedule(report, schedule)
    rules = read_schedule(schedule)
    traffic = Traffic(capture)
    write_frames(flow_frames(traffic, traffic, rules, snapshots=False), flows.suffix, flows)
    table = pl.read_parquet(flows, columns=["src", "dst", "protocol", "label"])
    counts = dict(table["label"].value_counts(sort=True).iter_rows())
    notes = warnings(scenario, report, unscheduled(net, table)) + traffic.notes() + rules.notes()
    sheet.write_text(datasheet(scenario, report, counts, packets, notes), encoding="utf-8")
    for note in notes:
        log.info("%s", note)
    return counts


def _write_schedule(report: Report, path: Path) -> None:
    def moment(seconds: float) -> str:
        return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="microseconds")

    with path.open("w", newline="", encoding="utf-8") as file:
        rows = csv.writer(file, lineterminator="\n")
        rows.writerow(["label", "start", "end", "protocol", "dst_port", "src", "dst", "note"])
        for mark in reversed(report.marks):  # where two overlap, the later must win
            times = moment(mark.start), moment(mark.end or report.end)
            flow = mark.protocol, mark.dst_port, mark.src, mark.dst
            rows.writerow([mark.label, *times, *flow, mark.note])
        if not report.marks:
            rows.writerow(["normal", *[""] * 6, "no attack"])
