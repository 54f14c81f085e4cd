"""Media, tunnels that are meant to be there, and sessions that mostly wait. All scripted."""

import socket
import struct
from contextlib import ExitStack

from flowjury.lab.scripted_sessions import End, connection, datagrams, peer, start_connect
from flowjury.lab.task import Task

_STUN = b"\x00\x01\x00\x00\x21\x12\xa4\x42"
_RTP_VERSION, _RTP_DYNAMIC = 0x80, 96


def quic(task: Task) -> None:
    """Web traffic over UDP."""
    rng = task.rng
    servers = [peer(task, 443, rng.chance(0.3)) for _ in range(30)]
    for _ in task.now_and_then(2, 10):
        full = rng.choice((1200, 1250, 1350))
        with datagrams(task, servers[rng.rank(30)]) as line:
            line.exchange(b"\xc3\x00\x00\x00\x01" + rng.randbytes(full - 5), full)
            for _ in range(rng.size(1, 8)):
                line.exchange(rng.size(60, 900), rng.size(30, 900))
                for packet in range(rng.rank(120)):
                    line.exchange(0, full)
                    line.exchange(rng.randint(31, 45) if packet % 4 == 3 else 0, 0)
                task.think(0.3)


def _rtp(task: Task, number: int, size: int) -> bytes:
    header = struct.pack("!BBHII", _RTP_VERSION, _RTP_DYNAMIC, number & 0xFFFF, number * 160, 1)
    return header + task.rng.randbytes(size)


def call(task: Task) -> None:
    """NAT traversal over several ports, and then speech, mostly both ways."""
    rng = task.rng
    for _ in task.now_and_then(40, 120):
        far, near = peer(task, rng.port()), End(task.host, port=rng.randint(10000, 30000))
        with datagrams(task, peer(task, rng.choice((3478, 19302, 5060))), near) as line:
            line.exchange(_STUN + rng.randbytes(12), rng.randint(32, 90))
        with task.socket(socket.SOCK_DGRAM, *near) as probe:
            dead = rng.address(task.net.dead.blocks[0])
            for port in [rng.port() for _ in range(rng.rank(10))] * 3:
                probe.sendto(_STUN + rng.randbytes(88), (dead, port))
                task.pause(0.05)
        fixed, both, packets = rng.choice((0, 0, 20, 160)), rng.chance(0.8), rng.size(300, 2000)
        with datagrams(task, far, near) as line:
            for number in task.every(rng.choice((0.02, 0.03))):
                line.exchange(_rtp(task, number, fixed or rng.randint(40, 140)), 0)
                if both:
                    line.exchange(0, _rtp(task, number, fixed or rng.randint(40, 140)))
                if number == packets:
                    break


def video(task: Task) -> None:
    """A one-way stream of frames, in or out, with or without reports coming back."""
    rng = task.rng
    for _ in task.now_and_then(80, 200):
        ends = [End(task.host, port=rng.randint(5000, 30000)), peer(task, rng.port())]
        rng.shuffle(ends)
        cells, reports, frames = rng.chance(0.3), rng.chance(0.5), rng.size(150, 600)
        weight = min(rng.size(2, 60), 12_000 // frames)
        with datagrams(task, *ends) as line:
            for frame in task.every(0.04):
                sizes = [1188] * rng.randrange(weight) + [rng.randint(100, 1188)]
                for size in sizes:
                    line.exchange(_rtp(task, frame, 1316 if cells else size), 0)
                line.exchange(0, 60 if reports and frame % 25 == 24 else 0)
                if frame == frames:
                    break


def vpn(task: Task) -> None:
    """One long UDP flow of mixed sizes, as a tunnel or a game makes."""
    rng = task.rng
    port, most = rng.choice((1194, 4500, 51820, 27015, 3074)), rng.choice((200, 1400))
    with datagrams(task, peer(task, port)) as line:
        for _ in task.now_and_then(0.5, 5):
            for _ in range(rng.size(1, 30)):
                line.exchange(rng.size(40, most), rng.maybe(0.8, rng.size(40, most)))


def push(task: Task) -> None:
    """A long, idle session with keep-alives and a rare message."""
    rng = task.rng
    far = peer(task, rng.choice((443, 443, 993, 1883, 5222, 5223, 5228, 8883)), rng.chance(0.2))
    ping, pong = rng.size(2, 80), rng.maybe(0.8, rng.size(2, 80))
    with connection(task, far) as line:
        line.exchange(rng.size(200, 600), rng.size(200, 5000))
        for _ in task.every(rng.choice((10, 20, 30, 45, 60))):
            line.exchange(ping, pong)
            line.exchange(0, rng.maybe(0.25, rng.size(60, 2000)))


def logging(task: Task) -> None:
    """Log lines or metrics that are never answered, over UDP or TCP."""
    rng = task.rng
    server = End(rng.choice(task.net.servers), port=rng.choice((514, 2003, 2055, 5140, 8125)))
    with rng.choice((datagrams, connection))(task, server) as line:
        for _ in task.now_and_then(0.5, 8):
            for _ in range(1 + rng.rank(12)):
                line.exchange(b"<30>office: " + b"note " * rng.size(5, 60) + b"\n", 0)


def p2p(task: Task) -> None:
    """File sharing: wide fan-out to peers on random ports, many of them gone."""
    rng = task.rng
    near, gone = End(task.host, port=rng.randint(6881, 30000)), rng.uniform(0.3, 0.75)
    with task.socket(socket.SOCK_DGRAM, *near) as table:
        for _ in task.now_and_then(3, 15):
            with ExitStack() as tries:
                for _ in range(rng.size(4, 60)):
                    port = rng.choice((6881, 51413)) if rng.chance(0.25) else rng.port()
                    if not rng.chance(gone):
                        _share(task, peer(task, port), near)
                        continue
                    owner = rng.choice((*[task.net.dead] * 3, task.net.peers))
                    address = rng.address(owner.blocks[0])
                    if rng.chance(0.35):
                        tries.enter_context(start_connect(task, address, port))
                    else:
                        query = b"d1:ad2:id20:" + rng.randbytes(rng.randint(55, 95))
                        table.sendto(query, (address, port))
                    task.think(0.03)
                task.pause(rng.uniform(1, 4))


def _share(task: Task, far: End, near: End) -> None:
    rng = task.rng
    if rng.chance(0.75):
        with datagrams(task, *rng.choice(((far, near), (far, near), (near, far)))) as line:
            line.exchange(rng.randint(65, 110), rng.size(60, 450))
        return
    with connection(task, far) as line:
        line.exchange(b"\x13BitTorrent protocol" + rng.randbytes(48), rng.size(68, 600))
        for _ in range(rng.rank(4)):
            line.exchange(*rng.sample((17, 16397), 2))
