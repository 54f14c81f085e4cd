"""A sealed network: test hosts on bridges, around one router that leads nowhere else."""

import ctypes
import json
import shlex
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

MAX_PACKETS = 60_000
MAX_SECONDS = 300
ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/run", "LC_ALL": "C"}
PACKAGES = {
    "dig": "bind9-dnsutils",
    "dns2tcpc": "dns2tcp",
    "dnsmasq": "dnsmasq-base",
    "ip": "iproute2",
    "nginx": "nginx-light",
    "ping": "iputils-ping",
    "sshd": "openssh-server",
    "unshare": "util-linux",
}
interrupted = threading.Event()


class RecordingError(Exception):
    """A recording could not be made, or does not hold what it should."""


def require(tools: str) -> None:
    """Name the apt command for those of the space-separated tools that are missing."""
    missing = [tool for tool in tools.split() if not shutil.which(tool, path=ENVIRONMENT["PATH"])]
    if missing:
        packages = " ".join(PACKAGES.get(tool, tool) for tool in missing)
        raise RecordingError(f"missing {', '.join(missing)}: apt-get install {packages}")


class Host:
    """Network, mount, name and process namespaces, which live as long as one `sleep` does."""

    def __init__(self, network: "Network", name: str, address: str) -> None:
        self.network, self.address = network, address
        self.subnet = address.rpartition(".")[0]
        setup = (
            f"mount --bind {shlex.quote(str(network.files))} /srv; mount -t tmpfs tmpfs /run;"
            "for f in passwd shadow hosts resolv.conf; do mount --bind /srv/$f /etc/$f; done;"
            f"hostname {name}; echo ready; exec sleep {MAX_SECONDS}"
        )
        unshare = "unshare --net --uts --pid --mount-proc --kill-child"
        self.holder = network.spawn(
            [*f"setpriv --pdeathsig KILL {unshare} sh -ec".split(), setup], subprocess.PIPE
        )
        if not self.holder.stdout or (said := self.holder.stdout.readline()) != "ready\n":
            raise RecordingError(f"cannot make namespaces (are you root?): {said.strip()}")
        self.namespaces = Path(f"/proc/{self.holder.pid}/ns")
        if (self.namespaces / "net").samefile("/proc/self/ns/net"):
            raise RecordingError(f"{name} shares this machine's network")

    def start(self, script: str, output: int = subprocess.DEVNULL) -> subprocess.Popen[str]:
        """Start a shell script, which ends with the host at the latest."""
        self.network.pause(0)
        enter = f"nsenter -t {self.holder.pid} -n -m -u --pid={self.namespaces}/pid_for_children"
        return self.network.spawn([*enter.split(), "sh", "-ec", f"cd /run; {script}"], output)

    def run(self, script: str) -> str:
        """Run a shell script to its end and return what it printed."""
        process = self.start(script, subprocess.PIPE)
        output = process.communicate()[0]
        if process.returncode:
            self.network.pause(0.2)  # long enough to learn that a limit was the cause
            raise RecordingError(f"`{script[:80]}` failed: {' '.join(output.split())[-200:]}")
        return output

    def socket(self, kind: int, port: int = 0, address: str = "") -> socket.socket:
        """Open a socket on this host. The kernel refuses an address that is not the host's."""

        def open_inside() -> socket.socket:
            with (self.namespaces / "net").open() as namespace:
                if ctypes.CDLL(None).setns(namespace.fileno(), 0):
                    raise RecordingError("cannot enter a test host's network")
            return socket.socket(type=kind)

        self.network.pause(0)
        with ThreadPoolExecutor(1) as disposable_thread:
            opened = disposable_thread.submit(open_inside).result()
        self.network.cleanup.enter_context(opened)
        opened.settimeout(5)
        opened.bind((address or self.address, port))
        return opened

    def own(self, block: str) -> None:
        """Give this host a whole block of addresses."""
        self.run(f"ip route add local {block} dev lo")
        self.network.router.run(f"ip route add {block} via {self.address}")


class Network:
    """Hosts by address. Each /24 is a bridge, with the router at .1; the first one is recorded."""

    def __init__(self, cleanup: ExitStack, addresses: tuple[str, ...]) -> None:
        self.cleanup = cleanup
        self.ended = threading.Event()
        self.files = Path(cleanup.enter_context(tempfile.TemporaryDirectory())) / "srv"
        self.files.mkdir()
        self.files.chmod(0o755)
        gateway = addresses[0].rpartition(".")[0] + ".1"
        daemons = ("nobody", "sshd", "ftp")
        self.write("passwd", "root:x:0:0::/run:/bin/sh", *(f"{d}:x:99:99::/run:" for d in daemons))
        self.write("shadow")
        self.write("hosts", "127.0.0.1 localhost")
        self.write("resolv.conf", f"nameserver {gateway}")
        self.router = Host(self, "gateway", gateway)
        self.hosts = [Host(self, f"pc{n}", address) for n, address in enumerate(addresses)]
        subnets = dict.fromkeys(host.subnet for host in self.hosts)
        self.bridges = {subnet: f"br{n}" for n, subnet in enumerate(subnets)}
        self._wire()
        self.check_sealed()
        self._switch_on()

    def write(self, name: str, *lines: str) -> None:
        """Add lines to a file that every host sees under /srv."""
        with (self.files / name).open("a") as file:
            file.writelines(f"{line}\n" for line in lines)
        (self.files / name).chmod(0o644)

    def spawn(self, command: list[str], output: int) -> subprocess.Popen[str]:
        """Start a process that is ended, by its id, when the network closes."""
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            env=ENVIRONMENT,
            errors="replace",
        )
        self.cleanup.enter_context(process)
        self.cleanup.callback(process.kill)
        return process

    def pause(self, seconds: float) -> None:
        """Sleep, unless the recording is over."""
        if self.ended.wait(seconds) or interrupted.is_set():
            raise RecordingError(f"interrupted, or past {MAX_PACKETS} packets or {MAX_SECONDS} s")

    def check_sealed(self) -> None:
        """Refuse any route, and any link but a veth pair between a test host and the router."""
        links = {}
        for host in (self.router, *self.hosts):
            if host.run("ip route show table all"):
                raise RecordingError(f"not sealed: {host.address} already has a route")
            found = json.loads(host.run("ip -json link"))
            links[host] = {
                link["ifname"]: (link["ifindex"], link.get("link_index")) for link in found
            }
        ports = {f"port{n}": host for n, host in enumerate(self.hosts)}
        if set(links[self.router]) != {"lo", *ports, *self.bridges.values()}:
            raise RecordingError("not sealed: the router has an unknown link")
        for port, host in ports.items():
            paired = links[host].get("eth0") == links[self.router][port][::-1]
            if set(links[host]) != {"lo", "eth0"} or not paired:
                raise RecordingError(f"not sealed: {host.address} has an unknown link")

    def _wire(self) -> None:
        for bridge in self.bridges.values():
            self.router.run(f"ip link add {bridge} address 02:00:00:00:00:01 type bridge")
        for n, host in enumerate(self.hosts):
            # Process ids mean nothing inside the router, so only its network is entered.
            command = (
                f"nsenter --net={self.router.namespaces}/net ip link add port{n} index {100 + n}"
                f" master {self.bridges[host.subnet]} type veth"
                f" peer name eth0 index {200 + n} netns {host.holder.pid}"
            )
            if error := self.spawn(command.split(), subprocess.PIPE).communicate()[0]:
                raise RecordingError(f"cannot link the test hosts: {error.strip()}")

    def _switch_on(self) -> None:
        for subnet, bridge in self.bridges.items():
            self.router.run(f"ip addr add {subnet}.1/24 brd + dev {bridge}; {_up(bridge)}")
        self.router.run("ip link set lo up; echo 1 >/proc/sys/net/ipv4/ip_forward")
        for n, host in enumerate(self.hosts):
            self.router.run(_up(f"port{n}"))
            host.run(
                f"ip link set lo up; ip addr add {host.address}/24 brd + dev eth0; {_up('eth0')};"
                f"ip route add default via {host.subnet}.1;"
                "tc qdisc add dev eth0 root tbf rate 50mbit burst 64k latency 200ms"
            )

    @contextmanager
    def recording(self) -> Iterator[Path]:
        """Capture the first bridge. When the capture ends, for any reason, so do the hosts."""
        tcpdump = self.router.start(
            f"echo $$ >tcpdump.pid; exec tcpdump -i br0 -nU -Z root -s 1600 -B 32768"
            f" -c {MAX_PACKETS} -w /srv/capture.pcap",
            subprocess.PIPE,
        )
        if not tcpdump.stdout or "listening" not in tcpdump.stdout.readline():
            raise RecordingError("tcpdump did not start")
        threading.Thread(target=self._end_with, args=(tcpdump,), daemon=True).start()
        yield self.files / "capture.pcap"
        self.pause(2)
        self.router.start("kill -INT $(cat tcpdump.pid)").wait()
        if "\n0 packets dropped by kernel" not in tcpdump.stdout.read():
            raise RecordingError("tcpdump dropped packets")

    def _end_with(self, tcpdump: subprocess.Popen[str]) -> None:
        while tcpdump.poll() is None and not interrupted.is_set():
            time.sleep(0.05)
        self.end()

    def end(self) -> None:
        """End every host, and with it every process on it."""
        self.ended.set()
        for host in (*self.hosts, self.router):
            host.holder.kill()


def _up(link: str) -> str:
    """Bring a link up without IPv6 chatter, and with packets of the size a wire would carry."""
    return (
        f"ip link set {link} addrgenmode none; ethtool -K {link} tx off tso off gso off gro off;"
        f"ip link set {link} up"
    )


@contextmanager
def sealed_network(*addresses: str) -> Iterator[Network]:
    """Make test hosts with these addresses, and remove them afterwards."""
    if interrupted.is_set():
        raise RecordingError("interrupted")
    require("ip unshare ethtool tcpdump")
    with ExitStack() as cleanup:
        network = Network(cleanup, addresses)
        try:
            yield network
        finally:
            network.end()
