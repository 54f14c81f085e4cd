"""Infected clients that call home. All is scripted: there is no malware and no exploit."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from flowjury.lab.attacks import scans
from flowjury.lab.clients import await_server, open_web, request
from flowjury.lab.scripted_sessions import End, Session, connection, datagrams, start_connect
from flowjury.lab.task import AttackTask, TimeUp
from flowjury.lab.testbed.servers import HTTP_PORTS, TLS_PORTS, nginx

_ODD_PORTS = (1337, 4444, 6667, 7331, 8888, 9001)


@contextmanager
def _calls(task: AttackTask, protocol: str, port: int) -> Iterator[Iterator[int]]:
    """The turns of a beacon's timer, marked."""
    period = 1 / task.rate(slow=(0.12, 0.35), fast=(0.5, 1.2))
    jitter = task.rng.choice((0, 0.02, 0.1, 0.2, 0.3, 0.5))
    route = (task.host.address, task.actor.remote.address)
    with task.marked("beaconing", route, protocol, f"every {period:.1f} s ± {jitter:.0%}", port):
        yield task.every(period, jitter)


def web_beacon(task: AttackTask) -> None:
    """A bot that asks a web server for orders, in the clear or over TLS."""
    rng, remote = task.rng, task.actor.remote
    port, name = rng.choice((80, 443, *HTTP_PORTS, *TLS_PORTS)), task.actor.domain
    path, cookie = rng.choice(("/status", f"/{rng.rank(9)}.html")), rng.word(rng.size(8, 400))
    with task.running(f"{nginx(task.net, remote, rng)} 2>/dev/null", remote):
        await_server(task, remote, port)
        with _calls(task, "tcp", port) as turns:
            for _ in turns:
                with suppress(TimeoutError), open_web(task, (remote.address, port), name) as web:
                    request(web, name, path, cookie)
                    if rng.chance(0.05):
                        request(web, name, "/upload", cookie, rng.randbytes(rng.size(99, 9000)))


def raw_beacon(task: AttackTask) -> None:
    """A bot with a protocol of its own, over TCP or UDP."""
    rng = task.rng
    far = End(task.actor.remote, port=rng.choice((*_ODD_PORTS, 443, rng.port(), rng.port())))
    protocol, call = rng.choice((("tcp", connection), ("tcp", connection), ("udp", datagrams)))
    asked, answered, padding = rng.size(16, 500), rng.size(4, 300), rng.choice((0, 0, 8, 30))
    with _calls(task, protocol, far.port) as turns:
        for _ in turns:
            with suppress(TimeoutError), call(task, far) as line:
                line.exchange(asked + rng.randint(0, padding), answered)


def orphan_bot(task: AttackTask) -> None:
    """A bot whose controller is gone, and which never stops trying it."""
    port, rate = task.rng.choice(_ODD_PORTS), task.rate(slow=(0.15, 0.3), fast=(0.4, 1))
    home = task.rng.choice((task.actor.remote.address, *task.actor.crowd(task.rng, 1)))
    with task.marked("command_channel", (task.host.address, home), "tcp", f"{rate:.2f}/s", port):
        for _ in task.every(1 / rate, 0.1):
            with start_connect(task, home, port):
                task.pause(0.8 / rate)


@contextmanager
def _call_back(task: AttackTask, note: str) -> Iterator[Session]:
    far = End(task.actor.remote, port=task.rng.choice((*_ODD_PORTS, task.rng.port())))
    route = (task.host.address, far.host.address)
    with (
        task.marked("command_channel", route, "tcp", note, far.port),
        connection(task, far) as line,
    ):
        yield line


def _obey(task: AttackTask, line: Session) -> None:
    """Short orders come in, and longer output goes out."""
    for _ in task.every(1 / task.rate(slow=(0.08, 0.2), fast=(0.3, 1)), 0.9):
        line.exchange(0, task.rng.size(4, 80))
        line.exchange(task.rng.size(20, 5000), 0)


def reverse_shell(task: AttackTask) -> None:
    """One long session in which the server gives the orders."""
    with _call_back(task, "call-back") as line:
        _obey(task, line)


@contextmanager
def _step(task: AttackTask, share: float) -> Iterator[None]:
    """Give the block a share of the time that is left."""
    deadline, task.deadline = task.deadline, time.monotonic() + share * task.left
    with suppress(TimeUp):
        yield
    task.deadline = deadline


def infiltration(task: AttackTask) -> None:
    """A call-back, a sweep and a scan inside, and then an upload."""
    with _call_back(task, "call-back") as line:
        with _step(task, 0.2):
            _obey(task, line)
        with _step(task, 0.3):
            scans.arp_sweep(task)
        with _step(task, 0.5):
            scans.syn_scan(task)
        with _call_back(task, "upload") as upload:
            upload.exchange(task.rng.size(200_000, 1_500_000), 16)
        _obey(task, line)
