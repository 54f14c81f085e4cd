"""What an activity or an attack is given: its host, its random numbers, its clock and its tools."""

import itertools
import os
import signal
import socket
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from flowjury.lab.distributions import Rng
from flowjury.lab.testbed.hosts import Actor, Host, Topology
from flowjury.lab.testbed.machine import Machines

_GRACE = 15.0  # seconds in which an attack's last packets arrive, even on a busy machine


class TimeUp(Exception):
    """The task's time is up."""


@dataclass
class Mark:
    """A row of the schedule. Times are seconds since 1970, and an `end` of 0 is still open."""

    label: str
    src: str
    dst: str
    protocol: str
    dst_port: str
    start: float
    end: float
    note: str


@dataclass
class Lab:
    net: Topology
    machines: Machines
    marks: list[Mark] = field(default_factory=list)
    failures: Counter[str] = field(default_factory=Counter)
    errors: dict[str, str] = field(default_factory=dict)
    locks: dict[tuple[str, int], threading.Lock] = field(default_factory=dict)


@dataclass
class Task:
    lab: Lab
    name: str
    host: Host
    rng: Rng
    deadline: float  # by time.monotonic()

    @property
    def net(self) -> Topology:
        return self.lab.net

    @property
    def left(self) -> float:
        return max(self.deadline - time.monotonic(), 0)

    def pause(self, seconds: float) -> None:
        time.sleep(max(min(seconds, self.left), 0))
        if not self.left:
            raise TimeUp

    def think(self, mean: float) -> None:
        """Pause as people do: mostly for less than the mean, and sometimes for far longer."""
        self.pause(mean * self.rng.lognormvariate(-0.5, 1))

    def now_and_then(self, low: float, high: float) -> Iterator[int]:
        """Turns at irregular times, whose mean gap is drawn once from a range."""
        mean = self.rng.spread(low, high)
        self.pause(self.rng.uniform(0, min(mean, self.left / 3)))
        for turn in itertools.count():
            yield turn
            self.think(mean)

    def every(self, period: float, jitter: float = 0) -> Iterator[int]:
        """Turns by a timer, give or take the share `jitter` of the period."""
        due = time.monotonic()
        for turn in itertools.count():
            yield turn
            due += period * self.rng.uniform(1 - jitter, 1 + jitter)
            due = max(due, time.monotonic() - 0.2)
            self.pause(due - time.monotonic())

    def fail(self, error: str) -> None:
        self.lab.failures[self.name] += 1
        self.lab.errors[self.name] = " ".join(error.split())[-160:]

    @contextmanager
    def running(self, script: str, host: Host | None = None) -> Iterator[subprocess.Popen[str]]:
        """A shell script that runs for the length of the block at most."""
        with self.lab.machines.on(host or self.host):
            process = subprocess.Popen(
                ["sh", "-c", script],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                errors="replace",
                start_new_session=True,
            )
        with process:
            try:
                yield process
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

    def run(self, script: str, host: Host | None = None, fine: tuple[int, ...] = (0,)) -> None:
        """Run a shell script to its end, or to the task's. Other statuses than `fine` count."""
        with self.running(script, host) as process, suppress(subprocess.TimeoutExpired):
            said = process.communicate(timeout=self.left)[1]
            if process.returncode not in fine:
                self.fail(f"status {process.returncode}: {said}")
        self.pause(0)

    def socket(self, kind: int, host: Host, address: str = "", port: int = 0) -> socket.socket:
        """A socket on a host, at its main address unless another of its own is given."""
        with self.lab.machines.on(host):
            made = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, kind)
        made.settimeout(8)
        made.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, bool(port))
        made.bind((address or host.address, port))
        return made


@dataclass
class AttackTask(Task):
    actor: Actor
    fast: bool
    slowdown: float

    def rate(self, slow: tuple[float, float], fast: tuple[float, float]) -> float:
        """Steps a second, from the range for this attack's pace."""
        return self.rng.spread(*(fast if self.fast else slow)) / self.slowdown

    @contextmanager
    def marked(
        self, label: str, route: tuple[str, str], protocol: str, note: str, ports: object = ""
    ) -> Iterator[None]:
        """Label the flows from `route[0]` to `route[1]` that start during the block."""
        note = f"{self.name}: {note}"
        mark = Mark(label, *route, protocol, str(ports), time.time(), 0, note)
        self.lab.marks.append(mark)
        try:
            yield
        finally:
            mark.end = time.time() + _GRACE
