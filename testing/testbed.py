"""Test hosts in network namespaces of their own, with no link to this machine's network.

    client    198.51.100.10 ─┐          ┌─ eth0 10.9.0.2  sensor
                             ├─ router ─┤
    attacker  203.0.113.66  ─┘ 10.9.0.1 └─ eth0 10.9.0.20 server

In the gateway layout the server is 10.9.1.20 instead, behind the sensor's eth1 (10.9.1.1).
Nothing filters forged addresses. Hosts share this machine's files and process ids.
"""

import contextlib
import ctypes
import os
import shlex
import shutil
import socket
import struct
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from testing.needs import unavailable

MAX_SECONDS = 900
_ORPHAN_PROOF = ("setpriv", "--pdeathsig", "KILL")
_PREFIXES6 = {"10.9.0": "fd09::", "10.9.1": "fd09:1::"}
_PREFIXES6 |= {"198.51.100": "2001:db8:1::", "203.0.113": "2001:db8:2::"}


def _six(address):
    subnet, _, host = address.rpartition(".")
    return _PREFIXES6[subnet] + host


def _mac(address):
    return b"\2\0" + socket.inet_aton(address)


def _checksum(data):
    total = sum(struct.unpack(f">{(len(data) + 1) // 2}H", data + bytes(len(data) % 2)))
    return struct.pack(">H", 0xFFFF - (total % 0xFFFF or 0xFFFF))


def _with_checksums(packet):
    """The packets of `craft` have none, and a kernel would drop them."""
    packet, version4 = bytearray(packet), packet[0] >> 4 == 4
    protocol, ends, at = (
        (packet[9], packet[12:20], 20) if version4 else (packet[6], packet[8:40], 40)
    )
    if place := {6: 16, 17: 6}.get(protocol):
        pseudo = ends + struct.pack(">HH", protocol, len(packet) - at)
        packet[at + place : at + place + 2] = _checksum(pseudo + packet[at:])
    if version4:
        packet[10:12] = _checksum(packet[:20])
    return bytes(packet)


def _enter(namespace):
    if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), 0):
        raise OSError(ctypes.get_errno(), "cannot enter a network namespace")


def wait_for(condition, seconds=10):
    """The first true value of `condition()`. The test fails if none comes in time."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s in vain"
        time.sleep(0.02)
    return value


class Host:
    def __init__(self, cleanup, address, ipv6):
        self.address, self.address6, self.mac = address, _six(address), _mac(address)
        self._cleanup, self._ipv6 = cleanup, ipv6
        script = f"echo ready; exec sleep {MAX_SECONDS}"
        holder = self._spawn(["unshare", "--net", "sh", "-c", script], stdout=subprocess.PIPE)
        if holder.stdout.readline() != "ready\n":
            unavailable("network namespaces cannot be made")
        self.pid, self.namespace = holder.pid, Path(f"/proc/{holder.pid}/ns/net")
        assert not self.namespace.samefile("/proc/thread-self/ns/net")
        self.run(
            "cd /proc/sys/net; echo 0 | tee ipv4/conf/*/rp_filter ipv6/conf/*/accept_dad;"
            f"echo {int(not ipv6)} >ipv6/conf/default/disable_ipv6; ip link set lo up"
        )

    def _spawn(self, command, **options):
        options = {"stdin": subprocess.DEVNULL, "text": True} | options
        process = self._cleanup.enter_context(
            subprocess.Popen([*_ORPHAN_PROOF, *command], **options)
        )
        self._cleanup.callback(process.kill)
        return process

    def start(self, *command, **options):
        """A `Popen` of the program itself, so signals reach it. It ends with the testbed."""
        return self._spawn(["nsenter", f"--net={self.namespace}", *map(str, command)], **options)

    def run(self, *command, check=True, timeout=60):
        """Run a program, or a shell script given as one string, and return what it printed."""
        command = ("sh", "-ec", command[0]) if len(command) == 1 else command
        process = self.start(*command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        out, err = process.communicate(timeout=timeout)
        assert not (check and process.returncode), f"{shlex.join(map(str, command))}: {err}"
        return out

    @contextlib.contextmanager
    def inside(self):
        """Move the calling thread here. Sockets, threads and processes that it makes stay here."""
        with Path("/proc/thread-self/ns/net").open() as home, self.namespace.open() as here:
            _enter(here)
            try:
                yield self
            finally:
                _enter(home)

    def socket(self, family=socket.AF_INET, kind=socket.SOCK_STREAM, protocol=0):
        with self.inside():
            opened = self._cleanup.enter_context(socket.socket(family, kind, protocol))
        opened.settimeout(5)
        return opened

    def send(self, packets, to, link="eth0"):
        """Hand IP packets, whatever their addresses, to a neighbour. The router's link is `lan`."""
        with self.socket(socket.AF_PACKET, socket.SOCK_DGRAM) as raw:
            for packet in packets:
                kind = 0x0800 if packet[0] >> 4 == 4 else 0x86DD
                raw.sendto(_with_checksums(packet), (link, kind, 0, 0, to.mac))

    def bring_up(self, link, address):
        script = f"ip link set {link} address {_mac(address).hex(':')} up;"
        script += f"ip addr add {address}/24 dev {link};"
        self.run(script + f"ip addr add {_six(address)}/64 dev {link}" * self._ipv6)

    def plug_into(self, other, port):
        """Make eth0, with `port` as its far end and the subnet's first address as its gateway."""
        other.run(f"ip link add {port} type veth peer name eth0 netns {self.pid}")
        self.bring_up("eth0", self.address)
        gateway = self.address.rpartition(".")[0] + ".1"
        script = f"ip route add default via {gateway};"
        self.run(script + f"ip route add default via {_six(gateway)}" * self._ipv6)
        if gateway == other.address:
            other.run(f"ip link set {port} master lan up")
        else:
            other.bring_up(port, gateway)

    def forward(self):
        self.run("cd /proc/sys/net; echo 1 | tee ipv4/ip_forward ipv6/conf/all/forwarding")


@dataclass
class Network:
    router: Host
    sensor: Host
    client: Host
    attacker: Host
    server: Host


@contextlib.contextmanager
def sealed(layout="host", ipv6=False):
    """`with sealed("gateway") as net: net.attacker.run("nmap", net.server.address)`"""
    if os.geteuid() or not all(map(shutil.which, ("ip", "unshare", "nsenter", "setpriv"))):
        unavailable("test hosts need root, iproute2 and util-linux")
    server = {"host": "10.9.0.20", "gateway": "10.9.1.20"}[layout]
    addresses = "10.9.0.1", "10.9.0.2", "198.51.100.10", "203.0.113.66", server
    with contextlib.ExitStack() as cleanup:
        net = Network(*(Host(cleanup, address, ipv6) for address in addresses))
        net.router.forward()
        net.router.run("ip link add lan type bridge mcast_snooping 0")
        net.router.bring_up("lan", net.router.address)
        for name in ("sensor", "client", "attacker"):
            getattr(net, name).plug_into(net.router, f"to-{name}")
        if layout == "host":
            net.server.plug_into(net.router, "to-server")
        else:
            net.server.plug_into(net.sensor, "eth1")
            net.sensor.forward()
            script = "ip route add 10.9.1.0/24 via 10.9.0.2;"
            net.router.run(script + "ip route add fd09:1::/64 via fd09::2" * ipv6)
        wait_for(lambda: net.router.run("ip -brief link show lan").split()[1] == "UP")
        yield net
