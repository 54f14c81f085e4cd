"""The process inside the namespaces, which builds the lab and acts out the scenario.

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
from flowjury.lab.actor import Mark, Over, Part, Raid, World
from flowjury.lab.catalog import ACTIVITIES, PLAYS
from flowjury.lab.distributions import Draw
from flowjury.lab.programs import servers_for
from flowjury.lab.scenario import Scenario
from flowjury.lab.testbed import filesystem, isolation, network, servers
from flowjury.lab.testbed.machine import FILES, shell
from flowjury.lab.testbed.topology import cast_for

SETUP_SECONDS = 240  # the most that a run may take beyond its scenario's time
_WARM_UP = 2  # so that some sessions are older than the capture, as in any real one
_TAIL = 1.5
_FIRST_CHILD = 2  # the id of the stage in a new process namespace
_COVER = ("browse", "updater")  # what infected clients do too, if the others do


class Report(BaseModel):
    start: float
    end: float
    marks: list[Mark]
    failures: dict[str, tuple[int, str]]  # by activity or play: how many, and the last
    dropped: int
    cut_short: bool


def _perform(act: Callable[[Any], None], part: Part, delay: float) -> None:
    """Act out a part. After a mishap an activity begins again, and an attack is over."""
    with part.world.machines.on(part.host), suppress(Over):
        part.pause(delay)
        while True:
            try:
                return act(part)
            except (OSError, HTTPException) as error:
                part.fail(repr(error))
            if isinstance(part, Raid):
                return None
            part.pause(1)


def _begin(act: Callable[[Any], None], part: Part, delay: float = 0) -> None:
    threading.Thread(target=_perform, args=(act, part, delay), daemon=True).start()


def _begin_normal(world: World, scenario: Scenario) -> None:
    end = time.monotonic() + _WARM_UP + scenario.seconds + 2 * _TAIL
    infected = dict.fromkeys(actor.host for actor in world.cast.actors if actor.host.inside)
    for name, count in scenario.normal.items():
        draw = Draw(f"{name} {scenario.seed}")
        hosts = draw.choices(world.cast.clients, k=count)
        hosts += [host for host in infected if name in _COVER and draw.chance(0.2)]
        for number, host in enumerate(hosts):
            dice = Draw(f"{name} {number} {scenario.seed}")
            _begin(ACTIVITIES[name].act, Part(world, name, host, dice, end), draw.uniform(0, 4))


def _begin_attacks(world: World, scenario: Scenario) -> None:
    for number, (attack, actor) in enumerate(zip(scenario.attack, world.cast.actors, strict=True)):
        play, draw = PLAYS[attack.play], Draw(f"attack {number} {scenario.seed}")
        seconds = attack.seconds or min(max(play.share * scenario.seconds, 4), scenario.seconds)
        start = (
            draw.uniform(0, scenario.seconds - seconds) if attack.start is None else attack.start
        )
        deadline = time.monotonic() + min(start + seconds, scenario.seconds)
        fast = (attack.pace or draw.choice(("fast", "slow"))) == "fast"
        raid = Raid(world, attack.play, actor.host, draw, deadline, actor, fast, scenario.slow)
        _begin(play.act, raid, start)


def _record(world: World, scenario: Scenario, capture: int) -> Report:
    limits = f"-s {scenario.snap_length} -c {scenario.max_packets}"
    command = f"tcpdump -i lan -n -Z root -B 32768 {limits} -w -".split()
    with world.machines.on(world.cast.gateway):
        tcpdump = subprocess.Popen(command, stdout=capture, stderr=subprocess.PIPE, text=True)
    assert tcpdump.stderr
    if "listening" not in (said := tcpdump.stderr.readline()):
        raise InputError("lab", f"tcpdump did not start: {said.strip()}")
    start = time.time()
    _begin_attacks(world, scenario)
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
        marks=sorted(world.marks, key=lambda mark: mark.start),
        failures={
            name: (world.failures[name], last) for name, last in world.complaints.copy().items()
        },
        dropped=int(dropped[1]),
        cut_short=cut_short,
    )


def _play(scenario: Scenario, capture: int) -> Report:
    if os.getpid() != _FIRST_CHILD:
        raise InputError("lab", "is not sealed: the stage shares the machine's processes")
    isolation.check_links({"the stage": shell(isolation.SURVEY)})
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 16384), most_files))
    cast = cast_for(scenario)
    os.environ.pop("PYTHONPATH", None)  # Debian's own Python runs the mail server
    os.umask(0o022)
    filesystem.furnish(cast, Draw(f"files {scenario.seed}"))
    os.chdir(f"{FILES}/tmp")
    world = World(cast, network.build(cast, scenario.seed))
    servers.start(servers_for(scenario), cast, world.machines, scenario.seed)
    _begin_normal(world, scenario)
    time.sleep(_WARM_UP)
    return _record(world, scenario, capture)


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
        print(_play(scenario, int(sys.argv[1])).model_dump_json(), flush=True)
    except InputError as error:
        print(error.cause, file=sys.stderr, flush=True)
        os._exit(2)
    os._exit(0)


if __name__ == "__main__":
    main()
