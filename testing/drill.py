"""A real `flowjury watch` among the test hosts, a login service, and those who call on it."""

import contextlib
import json
import socket
import subprocess
import sys
import threading
from pathlib import Path

from flowjury.store import blocks, health
from flowjury.store.database import open_store
from testing.craft import tcp
from testing.testbed import wait_for

FLOWJURY = Path(sys.executable).with_name("flowjury")
PATIENCE = 30
PORT = 21

_COMPILING = 400


class Watch:
    def __init__(self, host, folder, mode, settings="", flowjury=(FLOWJURY,)):
        self.store, self._out, self._err = folder / "s.db", folder / "out", folder / "err"
        (folder / "sensor.toml").write_text(f"[blocking]\n{settings}")
        (folder / "sensor.toml").chmod(0o644)
        command = ["watch", "eth0", "--store", self.store, "--block", mode, "--json"]
        with self._out.open("w") as out, self._err.open("w") as err:
            self.process = host.start(
                *flowjury, *command, "--config", folder / "sensor.toml", stdout=out, stderr=err
            )
        wait_for(lambda: "Watching" in self.notes or self.process.poll() is not None, _COMPILING)
        assert self.process.poll() is None, self.notes

    @property
    def notes(self):
        return self._err.read_text()

    def alarms(self, kind):
        lines = map(json.loads, self._out.read_text().split("\n")[:-1])
        return [line for line in lines if line["kind"] == kind and line["severity"] != "low"]

    def blocks(self):
        with open_store(self.store) as db:
            return {block.address: block.state for block in reversed(blocks.find(db))}

    def stop(self):
        self.process.terminate()
        assert self.process.wait(PATIENCE) == 0, self.notes
        with open_store(self.store) as db:
            return health.latest(db)


def serve_logins(host):
    """Like FTP, and the password is `right`. It ends with the host."""
    listener = host.socket(socket.AF_INET6)
    listener.bind(("::", PORT))
    listener.listen(64)
    threading.Thread(target=_answer, args=[listener], daemon=True).start()


def _answer(listener):
    while listener.fileno() >= 0:
        with contextlib.suppress(OSError), listener.accept()[0] as link:
            link.settimeout(1)
            link.sendall(b"220 FTP server ready\r\n")
            known = link.recv(100) == b"PASS right\r\n"
            link.sendall(b"230 Login successful.\r\n" if known else b"530 Login incorrect.\r\n")


def log_in(host, address, password="right", seconds=5.0):
    """The server's code, or None if it cannot be reached."""
    with host.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as link:
        link.settimeout(seconds)
        try:
            link.connect((address, PORT))
            link.recv(100)
            link.sendall(f"PASS {password}\r\n".encode())
            return int(link.recv(100)[:3])
        except TimeoutError:
            return None


def is_shut_out(host, address):
    return log_in(host, address, seconds=0.3) is None


def guess(host, address, tries=10):
    """It gives up when it is shut out."""
    for number in range(tries):
        if log_in(host, address, f"wrong{number}", seconds=1) is None:
            return


def refused(number):
    guess = b"PASS wrong%d\r\n" % number
    return [(False, b"220 FTP ready\r\n"), (True, guess), (False, b"530 Incorrect\r\n")]


def conversation(client, server, talk):
    """A connection with flawless numbers. `talk` and the result say whether the client speaks."""
    steps = [(True, "S", b""), (False, "SA", b""), (True, "A", b"")]
    steps += [(forward, "PA", data) for forward, data in talk]
    ends, sent = {True: (*client, *server), False: (*server, *client)}, {True: 1000, False: 5000}
    for forward, flags, data in [*steps, (True, "FA", b""), (False, "FA", b"")]:
        numbers = {"seq": sent[forward], "ack": sent[not forward] * ("A" in flags)}
        yield forward, tcp(*ends[forward], flags, data, **numbers)
        sent[forward] += len(data) + ("S" in flags or "F" in flags)


def forged_guesses(named, server, first_port, both_sides):
    """Failed logins, with or without the server's part."""
    for port in range(first_port, first_port + 12):
        packets = conversation((named, port), (server, PORT), refused(port))
        yield from (packet for forward, packet in packets if forward or both_sides)


def scan(host, address, ports=range(1, 101)):
    for port in ports:
        with host.socket() as link:
            link.connect_ex((address, port))


def ruleset(host):
    return host.run("nft", "list", "ruleset")


def flowjury(host, *arguments):
    process = host.start(FLOWJURY, *arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    out, err = process.communicate(timeout=PATIENCE)
    return process.returncode, out, err
