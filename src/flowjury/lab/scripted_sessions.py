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

from flowjury.lab.task import Task
from flowjury.lab.testbed import wan_link
from flowjury.lab.testbed.hosts import Host

_CHUNK = 60_000
DNS_A, DNS_CNAME, DNS_PTR, DNS_MX, DNS_TXT, DNS_NETBIOS = 1, 5, 12, 15, 16, 32
_DNS_QUERY, _DNS_RESPONSE, _FIRST_NAME = 0x0100, 0x8180, 0xC00C  # two sets of flags, a pointer


class End(NamedTuple):
    host: Host
    address: str = ""
    port: int = 0


def peer(task: Task, port: int = 0, version6: bool = False) -> End:
    """A new address outside."""
    return End(task.net.peers, task.rng.address(task.net.peers.blocks[1 if version6 else 0]), port)


@dataclass
class Session:
    task: Task
    near: socket.socket
    far: socket.socket
    lag: float = 0.0

    def _bytes(self, message: int | bytes) -> bytes:
        return self.task.rng.randbytes(message) if isinstance(message, int) else message

    def exchange(self, asked: int | bytes, answered: int | bytes) -> None:
        """Send a request and its answer: bytes, or a count of random ones. Either may be none."""
        self._send(self.near, self.far, self._bytes(asked))
        if asked and answered:
            self.task.pause(self.lag)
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


def _near(task: Task, kind: int, near: End | None, far: End) -> socket.socket:
    own = End(task.host, task.host.address6 if ":" in far.address else "")
    return task.socket(kind, *(near or own))


@contextmanager
def datagrams(task: Task, far: End, near: End | None = None) -> Iterator[Session]:
    with (
        _near(task, socket.SOCK_DGRAM, near, far) as client,
        task.socket(socket.SOCK_DGRAM, *far) as server,
    ):
        lag = 0.0005 if far.host.inside else wan_link.round_trip(server.getsockname()[0]) / 2
        yield Session(task, client, server, lag)
        task.pause(2 * lag + 0.005)  # a packet that finds its socket closed draws an ICMP error


@contextmanager
def connection(task: Task, far: End, near: End | None = None) -> Iterator[Session]:
    service = far.address or far.host.address, far.port
    turn = task.lab.locks.setdefault(service, threading.Lock())
    with _near(task, socket.SOCK_STREAM, near, far) as client:
        client.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2 * _CHUNK)
        with turn, task.socket(socket.SOCK_STREAM, *far) as listener:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2 * _CHUNK)
            listener.listen()
            client.connect(listener.getsockname())
            server, caller = listener.accept()
            while caller[:2] != client.getsockname()[:2]:  # a scanner got in first
                server.close()
                server, caller = listener.accept()
        with server:
            server.settimeout(8)
            yield Session(task, client, server)
            if task.rng.chance(0.15):
                client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            if task.rng.chance(0.7):
                client.close()


def start_connect(task: Task, address: str, port: int) -> socket.socket:
    """Begin a connection, which the kernel keeps trying until the socket is closed."""
    client = task.socket(socket.SOCK_STREAM, task.host)
    client.setblocking(False)
    client.connect_ex((address, port))
    return client


def dns_message(
    number: int, name: str, kind: int = DNS_A, answers: tuple[bytes, ...] | None = None
) -> bytes:
    """A query or, with `answers`, its response."""
    flags = _DNS_QUERY if answers is None else _DNS_RESPONSE
    labels = b"".join(bytes([len(label)]) + label.encode() for label in name.split("."))
    records = (struct.pack("!3HIH", _FIRST_NAME, kind, 1, 60, len(a)) + a for a in answers or ())
    header = struct.pack("!6H", number & 0xFFFF, flags, 1, len(answers or ()), 0, 0)
    return header + labels + struct.pack("!BHH", 0, kind, 1) + b"".join(records)
