"""Scripted conversations, for protocols that are only a pattern of sizes and times.

One thread holds both ends, so no server is needed.
"""

import socket
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from flowjury.lab.actor import Part
from flowjury.lab.testbed import wan_link
from flowjury.lab.testbed.hosts import Host

_CHUNK = 60_000


class End(NamedTuple):
    host: Host
    address: str = ""
    port: int = 0


def peer(part: Part, port: int = 0, version6: bool = False) -> End:
    """A new address outside."""
    return End(part.cast.peers, part.draw.address(part.cast.peers.blocks[version6]), port)


@dataclass
class Line:
    part: Part
    near: socket.socket
    far: socket.socket
    lag: float = 0.0

    def _bytes(self, message: int | bytes) -> bytes:
        return self.part.draw.randbytes(message) if isinstance(message, int) else message

    def exchange(self, asked: int | bytes, answered: int | bytes) -> None:
        """Send a request and its answer: bytes, or a count of random ones. Either may be none."""
        self._send(self.near, self.far, self._bytes(asked))
        if asked and answered:
            self.part.pause(self.lag)
        self._send(self.far, self.near, self._bytes(answered))

    def _send(self, sender: socket.socket, receiver: socket.socket, message: bytes) -> None:
        if sender.type == socket.SOCK_DGRAM:
            if message:
                sender.sendto(message, receiver.getsockname())
            return
        for start in range(0, len(message), _CHUNK):
            sender.sendall(chunk := message[start : start + _CHUNK])
            missing = len(chunk)
            while missing and (received := receiver.recv(missing)):
                missing -= len(received)


def _near(part: Part, kind: int, near: End | None, far: End) -> socket.socket:
    return part.socket(kind, *(near or End(part.host, part.host.address6 * (":" in far.address))))


@contextmanager
def datagrams(part: Part, far: End, near: End | None = None) -> Iterator[Line]:
    with (
        _near(part, socket.SOCK_DGRAM, near, far) as client,
        part.socket(socket.SOCK_DGRAM, *far) as server,
    ):
        lag = 0.0005 if far.host.inside else wan_link.round_trip(server.getsockname()[0]) / 2
        yield Line(part, client, server, lag)
        part.pause(2 * lag + 0.005)  # a packet that finds its socket closed draws an ICMP error


@contextmanager
def connection(part: Part, far: End, near: End | None = None) -> Iterator[Line]:
    turn = part.world.locks.setdefault(
        (far.address or far.host.address, far.port), threading.Lock()
    )
    with _near(part, socket.SOCK_STREAM, near, far) as client:
        client.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2 * _CHUNK)
        with turn, part.socket(socket.SOCK_STREAM, *far) as listener:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2 * _CHUNK)
            listener.listen()
            client.connect(listener.getsockname())
            server, caller = listener.accept()
            while caller[:2] != client.getsockname()[:2]:  # a scanner got in first
                server.close()
                server, caller = listener.accept()
        with server:
            server.settimeout(8)
            yield Line(part, client, server)
            if part.draw.chance(0.15):
                client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            if part.draw.chance(0.7):
                client.close()


def knock(part: Part, address: str, port: int) -> socket.socket:
    """Begin a connection, which the kernel keeps trying until the socket is closed."""
    client = part.socket(socket.SOCK_STREAM, part.host)
    client.setblocking(False)
    client.connect_ex((address, port))
    return client


def dns_message(
    number: int, name: str, kind: int = 1, answers: tuple[bytes, ...] | None = None
) -> bytes:
    """A query or, with `answers`, its response."""
    flags = 0x0100 if answers is None else 0x8180
    labels = b"".join(bytes([len(label)]) + label.encode() for label in name.split("."))
    records = (struct.pack("!3HIH", 0xC00C, kind, 1, 60, len(a)) + a for a in answers or ())
    header = struct.pack("!6H", number & 0xFFFF, flags, 1, len(answers or ()), 0, 0)
    return header + labels + struct.pack("!BHH", 0, kind, 1) + b"".join(records)
