"""Infected clients that call home. All is scripted: there is no malware and no exploit."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from flowjury.lab.actor import Over, Raid
from flowjury.lab.attacks import scans
from flowjury.lab.clients import open_web, request
from flowjury.lab.scripted_sessions import End, Line, connection, datagrams, knock
from flowjury.lab.testbed.servers import HTTP_PORTS, TLS_PORTS, is_listening, nginx

_ODD_PORTS = (1337, 4444, 6667, 7331, 8888, 9001)


@contextmanager
def _calls(raid: Raid, protocol: str, port: int) -> Iterator[Iterator[int]]:
    """The turns of a beacon's timer, marked."""
    period = 1 / raid.rate(slow=(0.12, 0.35), fast=(0.5, 1.2))
    jitter = raid.draw.choice((0, 0.02, 0.1, 0.2, 0.3, 0.5))
    route = (raid.host.address, raid.actor.remote.address)
    with raid.marked("beaconing", route, protocol, f"every {period:.1f} s ± {jitter:.0%}", port):
        yield raid.every(period, jitter)


def web_beacon(raid: Raid) -> None:
    """A bot that asks a web server for orders, in the clear or over TLS."""
    draw, remote = raid.draw, raid.actor.remote
    port, name = draw.choice((80, 443, *HTTP_PORTS, *TLS_PORTS)), raid.actor.domain
    path, cookie = draw.choice(("/status", f"/{draw.rank(9)}.html")), draw.word(draw.size(8, 400))
    with raid.running(f"{nginx(raid.cast, remote, draw)} 2>/dev/null", remote):
        with raid.world.machines.on(remote):
            while not is_listening(port):
                raid.pause(0.1)
        with _calls(raid, "tcp", port) as turns:
            for _ in turns:
                with suppress(TimeoutError), open_web(raid, (remote.address, port), name) as web:
                    request(web, name, path, cookie)
                    if draw.chance(0.05):
                        request(web, name, "/upload", cookie, draw.randbytes(draw.size(99, 9000)))


def raw_beacon(raid: Raid) -> None:
    """A bot with a protocol of its own, over TCP or UDP."""
    draw = raid.draw
    far = End(raid.actor.remote, port=draw.choice((*_ODD_PORTS, 443, draw.port(), draw.port())))
    protocol, call = draw.choice((("tcp", connection), ("tcp", connection), ("udp", datagrams)))
    asked, answered, padding = draw.size(16, 500), draw.size(4, 300), draw.choice((0, 0, 8, 30))
    with _calls(raid, protocol, far.port) as turns:
        for _ in turns:
            with suppress(TimeoutError), call(raid, far) as line:
                line.exchange(asked + draw.randint(0, padding), answered)


def orphan_bot(raid: Raid) -> None:
    """A bot whose controller is gone, and which never stops trying it."""
    port, rate = raid.draw.choice(_ODD_PORTS), raid.rate(slow=(0.15, 0.3), fast=(0.4, 1))
    home = raid.draw.choice((raid.actor.remote.address, *raid.actor.crowd(raid.draw, 1)))
    with raid.marked("command_channel", (raid.host.address, home), "tcp", f"{rate:.2f}/s", port):
        for _ in raid.every(1 / rate, 0.1):
            with knock(raid, home, port):
                raid.pause(0.8 / rate)


@contextmanager
def _call_back(raid: Raid, note: str) -> Iterator[Line]:
    far = End(raid.actor.remote, port=raid.draw.choice((*_ODD_PORTS, raid.draw.port())))
    route = (raid.host.address, far.host.address)
    with (
        raid.marked("command_channel", route, "tcp", note, far.port),
        connection(raid, far) as line,
    ):
        yield line


def _obey(raid: Raid, line: Line) -> None:
    """Short orders come in, and longer output goes out."""
    for _ in raid.every(1 / raid.rate(slow=(0.08, 0.2), fast=(0.3, 1)), 0.9):
        line.exchange(0, raid.draw.size(4, 80))
        line.exchange(raid.draw.size(20, 5000), 0)


def reverse_shell(raid: Raid) -> None:
    """One long session in which the server gives the orders."""
    with _call_back(raid, "call-back") as line:
        _obey(raid, line)


@contextmanager
def _step(raid: Raid, share: float) -> Iterator[None]:
    """Give the block a share of the time that is left."""
    deadline, raid.deadline = raid.deadline, time.monotonic() + share * raid.left
    with suppress(Over):
        yield
    raid.deadline = deadline


def infiltration(raid: Raid) -> None:
    """A call-back, a sweep and a scan inside, and then an upload."""
    with _call_back(raid, "call-back") as line:
        with _step(raid, 0.2):
            _obey(raid, line)
        with _step(raid, 0.3):
            scans.arp_sweep(raid)
        with _step(raid, 0.5):
            scans.syn_scan(raid)
        with _call_back(raid, "upload") as upload:
            upload.exchange(raid.draw.size(200_000, 1_500_000), 16)
        _obey(raid, line)
