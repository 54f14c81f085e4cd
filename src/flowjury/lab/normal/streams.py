"""Media, tunnels that are meant to be there, and sessions that mostly wait. All scripted."""

import socket
import struct
from contextlib import ExitStack

from flowjury.lab.actor import Part
from flowjury.lab.scripted_sessions import End, connection, datagrams, knock, peer

_STUN = b"\x00\x01\x00\x00\x21\x12\xa4\x42"


def quic(part: Part) -> None:
    """Web traffic over UDP."""
    draw = part.draw
    servers = [peer(part, 443, draw.chance(0.3)) for _ in range(30)]
    for _ in part.now_and_then(2, 10):
        full = draw.choice((1200, 1250, 1350))
        with datagrams(part, servers[draw.rank(30)]) as line:
            line.exchange(b"\xc3\x00\x00\x00\x01" + draw.randbytes(full - 5), full)
            for _ in range(draw.size(1, 8)):
                line.exchange(draw.size(60, 900), draw.size(30, 900))
                for packet in range(draw.rank(120)):
                    line.exchange(0, full)
                    line.exchange(draw.randint(31, 45) * (packet % 4 == 3), 0)
                part.think(0.3)


def _rtp(part: Part, number: int, size: int) -> bytes:
    return struct.pack("!BBHII", 0x80, 96, number & 0xFFFF, number * 160, 1) + part.draw.randbytes(
        size
    )


def call(part: Part) -> None:
    """NAT traversal over several ports, and then speech, mostly both ways."""
    draw = part.draw
    for _ in part.now_and_then(40, 120):
        far, near = peer(part, draw.port()), End(part.host, port=draw.randint(10000, 30000))
        with datagrams(part, peer(part, draw.choice((3478, 19302, 5060))), near) as line:
            line.exchange(_STUN + draw.randbytes(12), draw.randint(32, 90))
        with part.socket(socket.SOCK_DGRAM, *near) as probe:
            dead = draw.address(part.cast.dead.blocks[0])
            for port in [draw.port() for _ in range(draw.rank(10))] * 3:
                probe.sendto(_STUN + draw.randbytes(88), (dead, port))
                part.pause(0.05)
        fixed, both, packets = draw.choice((0, 0, 20, 160)), draw.chance(0.8), draw.size(300, 2000)
        with datagrams(part, far, near) as line:
            for number in part.every(draw.choice((0.02, 0.03))):
                line.exchange(_rtp(part, number, fixed or draw.randint(40, 140)), 0)
                line.exchange(0, _rtp(part, number, fixed or draw.randint(40, 140)) * both)
                if number == packets:
                    break


def video(part: Part) -> None:
    """A one-way stream of frames, in or out, with or without reports coming back."""
    draw = part.draw
    for _ in part.now_and_then(80, 200):
        ends = [End(part.host, port=draw.randint(5000, 30000)), peer(part, draw.port())]
        draw.shuffle(ends)
        cells, reports, frames = draw.chance(0.3), draw.chance(0.5), draw.size(150, 600)
        weight = min(draw.size(2, 60), 12_000 // frames)
        with datagrams(part, *ends) as line:
            for frame in part.every(0.04):
                sizes = [1188] * draw.randrange(weight) + [draw.randint(100, 1188)]
                for size in sizes:
                    line.exchange(_rtp(part, frame, 1316 if cells else size), 0)
                line.exchange(0, 60 * (reports and frame % 25 == 24))
                if frame == frames:
                    break


def vpn(part: Part) -> None:
    """One long UDP flow of mixed sizes, as a tunnel or a game makes."""
    draw = part.draw
    port, most = draw.choice((1194, 4500, 51820, 27015, 3074)), draw.choice((200, 1400))
    with datagrams(part, peer(part, port)) as line:
        for _ in part.now_and_then(0.5, 5):
            for _ in range(draw.size(1, 30)):
                line.exchange(draw.size(40, most), draw.size(40, most) * draw.chance(0.8))


def push(part: Part) -> None:
    """A long, idle session with keep-alives and a rare message."""
    draw = part.draw
    far = peer(part, draw.choice((443, 443, 993, 1883, 5222, 5223, 5228, 8883)), draw.chance(0.2))
    ping, pong = draw.size(2, 80), draw.size(2, 80) * draw.chance(0.8)
    with connection(part, far) as line:
        line.exchange(draw.size(200, 600), draw.size(200, 5000))
        for _ in part.every(draw.choice((10, 20, 30, 45, 60))):
            line.exchange(ping, pong)
            line.exchange(0, draw.size(60, 2000) * draw.chance(0.25))


def logging(part: Part) -> None:
    """Log lines or metrics that are never answered, over UDP or TCP."""
    draw = part.draw
    server = End(draw.choice(part.cast.servers), port=draw.choice((514, 2003, 2055, 5140, 8125)))
    with draw.choice((datagrams, connection))(part, server) as line:
        for _ in part.now_and_then(0.5, 8):
            for _ in range(1 + draw.rank(12)):
                line.exchange(b"<30>office: " + b"note " * draw.size(5, 60) + b"\n", 0)


def p2p(part: Part) -> None:
    """File sharing: wide fan-out to peers on random ports, many of them gone."""
    draw = part.draw
    near, gone = End(part.host, port=draw.randint(6881, 30000)), draw.uniform(0.3, 0.75)
    with part.socket(socket.SOCK_DGRAM, *near) as table:
        for _ in part.now_and_then(3, 15):
            with ExitStack() as tries:
                for _ in range(draw.size(4, 60)):
                    port = draw.choice((6881, 51413)) if draw.chance(0.25) else draw.port()
                    if not draw.chance(gone):
                        _share(part, peer(part, port), near)
                        continue
                    address = draw.address(
                        draw.choice((*[part.cast.dead] * 3, part.cast.peers)).blocks[0]
                    )
                    if draw.chance(0.35):
                        tries.enter_context(knock(part, address, port))
                    else:
                        table.sendto(
                            b"d1:ad2:id20:" + draw.randbytes(draw.randint(55, 95)), (address, port)
                        )
                    part.think(0.03)
                part.pause(draw.uniform(1, 4))


def _share(part: Part, far: End, near: End) -> None:
    draw = part.draw
    if draw.chance(0.75):
        with datagrams(part, *draw.choice(((far, near), (far, near), (near, far)))) as line:
            line.exchange(draw.randint(65, 110), draw.size(60, 450))
        return
    with connection(part, far) as line:
        line.exchange(b"\x13BitTorrent protocol" + draw.randbytes(48), draw.size(68, 600))
        for _ in range(draw.rank(4)):
            line.exchange(*draw.sample((17, 16397), 2))
