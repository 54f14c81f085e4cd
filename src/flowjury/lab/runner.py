"""The process inside the namespaces, which builds the lab and runs the scenario.

It reads the scenario as a line of JSON, writes the capture to the descriptor that it is given, and
answers with a `Report`. It ends as soon as its input closes, and all else ends with it.
"""

import os
import re
import resource
import select
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from http.client import HTTPException
from typing import Any

from pydantic import BaseModel

from flowjury.errors import InputError
from flowjury.lab.catalog import ACTIVITIES, ATTACKS
from flowjury.lab.distributions import Rng
from flowjury.lab.programs import servers_for
from flowjury.lab.scenario import Scenario
from flowjury.lab.task import AttackTask, Lab, Mark, Task, TimeUp
from flowjury.lab.testbed import filesystem, isolation, network, servers
from flowjury.lab.testbed.machine import FILES, shell
from flowjury.lab.testbed.topology import topology_for

SETUP_SECONDS = 240  # the most that a run may take beyond its scenario's time
_WARM_UP = 2  # so that some sessions are older than the capture, as in any real one
_TAIL = 1.5
_FIRST_CHILD = 2  # the id of the runner in a new process namespace
_ALSO_ON_INFECTED = ("browse", "updater")  # what infected clients do too, if the others do


class Report(BaseModel):
    start: float
    end: float
    marks: list[Mark]
    failures: dict[str, tuple[int, str]]  # by activity or attack: how many, and the last
    dropped: int
    cut_short: bool


def _run_task(function: Callable[[Any], None], task: Task, delay: float) -> None:
    """After an error an activity begins again, and an attack is over."""
    with task.lab.machines.on(task.host), suppress(TimeUp):
        task.pause(delay)
        while True:
            try:
                return function(task)
            except (OSError, HTTPException) as error:
                task.fail(repr(error))
            if isinstance(task, AttackTask):
                return None
            task.pause(1)


def _begin(function: Callable[[Any], None], task: Task, delay: float = 0) -> None:
    threading.Thread(target=_run_task, args=(function, task, delay), daemon=True).start()


def _begin_normal(lab: Lab, scenario: Scenario) -> None:
    end = time.monotonic() + _WARM_UP + scenario.seconds + 2 * _TAIL
    infected = dict.fromkeys(actor.host for actor in lab.net.actors if actor.host.inside)
    for name, count in scenario.normal.items():
        rng = Rng(f"{name} {scenario.seed}")
        hosts = rng.choices(lab.net.clients, k=count)
        hosts += [host for host in infected if name in _ALSO_ON_INFECTED and rng.chance(0.2)]
        for number, host in enumerate(hosts):
            own_rng = Rng(f"{name} {number} {scenario.seed}")
            _begin(
                ACTIVITIES[name].function, Task(lab, name, host, own_rng, end), rng.uniform(0, 4)
            )


def _begin_attacks(lab: Lab, scenario: Scenario) -> None:
    for number, (attack, actor) in enumerate(zip(scenario.attack, lab.net.actors, strict=True)):
        kind, rng = ATTACKS[attack.play], Rng(f"attack {number} {scenario.seed}")
        seconds = attack.seconds or min(max(kind.share * scenario.seconds, 4), scenario.seconds)
        latest = scenario.seconds - seconds
        start = rng.uniform(0, latest) if attack.start is None else attack.start
        deadline = time.monotonic() + min(start + seconds, scenario.seconds)
        fast = (attack.pace or rng.choice(("fast", "slow"))) == "fast"
        task = AttackTask(lab, attack.play, actor.host, rng, deadline, actor, fast, scenario.slow)
        _begin(kind.function, task, start)


def _record(lab: Lab, scenario: Scenario, capture: int) -> Report:
    limits = f"-s {scenario.snap_length} -c {scenario.max_packets}"
    command = f"tcpdump -i lan -n -Z root -B 32768 {limits} -w -".split()
    with lab.machines.on(lab.net.gateway):
        tcpdump = subprocess.Popen(command, stdout=capture, stderr=subprocess.PIPE, text=True)
    assert tcpdump.stderr
    if "listening" not in (said := tcpdump.stderr.readline()):
        raise InputError("lab", f"tcpdump did not start: {said.strip()}")
    start = time.time()
    _begin_attacks(lab, scenario)
    with suppress(subprocess.TimeoutExpired):
        tcpdump.wait(scenario.seconds + _TAIL)
    cut_short = tcpdump.poll() is not None
    tcpdump.send_signal(signal.SIGINT)
    dropped = re.search(r"(\d+) packets? dropped by kernel", said := tcpdump.stderr.read())
    if tcpdump.wait() or not dropped:
        raise InputError("lab", f"the capture failed: {said.strip()}")
    return Report(
        start=start,
        end=time.time(),
        marks=sorted(lab.marks, key=lambda mark: mark.start),
        failures={name: (lab.failures[name], last) for name, last in lab.errors.copy().items()},
        dropped=int(dropped[1]),
        cut_short=cut_short,
    )


def _run(scenario: Scenario, capture: int) -> Report:
    if os.getpid() != _FIRST_CHILD:
        raise InputError("lab", "is not isolated: the runner shares the machine's processes")
    isolation.check_links({"the runner": shell(isolation.SURVEY)})
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 16384), most_files))
    net = topology_for(scenario)
    os.environ.pop("PYTHONPATH", None)  # Debian's own Python runs the mail server
    os.umask(0o022)
    filesystem.populate(net, Rng(f"files {scenario.seed}"))
    os.chdir(f"{FILES}/tmp")
    lab = Lab(net, network.build(net, scenario.seed))
    servers.start(servers_for(scenario), net, lab.machines, scenario.seed)
    _begin_normal(lab, scenario)
    time.sleep(_WARM_UP)
    return _record(lab, scenario, capture)


def _watch(patience: float) -> None:
    """End the lab when whoever started it is gone, or its time is up."""
    select.select([sys.stdin], [], [], patience)
    os._exit(1)


def _crash(thread: threading.ExceptHookArgs) -> None:
    threading.__excepthook__(thread)
    os._exit(1)


def main() -> None:
    scenario = Scenario.model_validate_json(sys.stdin.readline())
    threading.excepthook = _crash
    threading.Thread(target=_watch, args=(scenario.seconds + SETUP_SECONDS,), daemon=True).start()
    try:
        print(_run(scenario, int(sys.argv[1])).model_dump_json(), flush=True)
    except InputError as error:
        print(error.cause, file=sys.stderr, flush=True)
        os._exit(2)
    os._exit(0)


if __name__ == "__main__":
    main()
