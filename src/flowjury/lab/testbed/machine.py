"""Running things inside a host's network namespace."""

import ctypes
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from flowjury.errors import InputError
from flowjury.lab.testbed.hosts import Host

FILES = "/run/lab"
_NEW_NETWORK = 0x40000000
_HERE = "/proc/thread-self/ns/net"


def _call(function: str, *arguments: int) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments):
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")


@contextmanager
def _returning() -> Iterator[None]:
    origin = os.open(_HERE, os.O_RDONLY)
    try:
        yield
    finally:
        _call("setns", origin, _NEW_NETWORK)
        os.close(origin)


def shell(script: str) -> str:
    """Run a script that must succeed, and return what it printed."""
    done = subprocess.run(
        ["sh", "-e"], input=script, capture_output=True, text=True, errors="replace", check=False
    )
    if done.returncode:
        raise InputError("lab", f"cannot be set up: {' '.join(done.stderr.split())[-300:]}")
    return done.stdout


class Machines:
    """A new, nameless network namespace for each host."""

    def __init__(self, hosts: list[Host]) -> None:
        self._handles = {}
        for host in hosts:
            with _returning():
                _call("unshare", _NEW_NETWORK)
                self._handles[host.name] = os.open(_HERE, os.O_RDONLY)

    def path(self, host: Host) -> str:
        return f"/proc/{os.getpid()}/fd/{self._handles[host.name]}"

    @contextmanager
    def on(self, host: Host) -> Iterator[None]:
        """Sockets, threads and processes that this thread makes in the block belong to the host."""
        with _returning():
            _call("setns", self._handles[host.name], _NEW_NETWORK)
            yield

    def shell(self, host: Host, *lines: str) -> str:
        with self.on(host):
            return shell("\n".join(lines))
