import fcntl
import os
import signal
import socket
import struct
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from ipaddress import ip_network

import pytest

from flowjury.errors import InputError
from flowjury.readers.traffic import Traffic
from flowjury.sensor.sources import open_source
from flowjury.sensor.sources.interface import Interface
from testing.craft import dns, ethernet, tcp, udp
from testing.testbed import sealed, wait_for

COLUMNS = ("dst_port", "protocol", "state", "all_packets", "all_bytes", "verified")


@pytest.fixture
def net():
    with sealed() as network:
        yield network


@contextmanager
def watching(host, name="eth0", blocks=16):
    with host.inside(), closing(Interface(name, blocks)) as source:
        yield source


def table(batches, columns):
    return [row for f in batches for row in zip(*(f[c].tolist() for c in columns), strict=True)]


def closed(source, port, *columns):
    """The chosen columns of the flows to a port, once the source is finished."""
    rows = table(source.finish(), ("closes", "dst_port", *columns))
    return [row[2:] for row in rows if row[:2] == (True, port)]


def talk(client, server, address, port=2222, size=10):
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    listener, caller = server.socket(family), client.socket(family)
    listener.bind((address, port))
    listener.listen()
    caller.connect((address, port))
    with caller, listener, listener.accept()[0] as answerer:
        caller.sendall(bytes(size))
        answerer.recv(size, socket.MSG_WAITALL)
        answerer.sendall(b"done")
        caller.recv(4)


def forged(client, server, port):
    return [
        tcp(client, 40000, server, port, "S", seq=100),
        tcp(server, port, client, 40000, "SA", seq=500, ack=101),
        tcp(client, 40000, server, port, "A", seq=101, ack=501),
    ]


def test_the_records_are_those_of_a_recording_and_come_unprompted(net, tool, tmp_path):
    recording = tmp_path / "any.pcap"
    command = tool("tcpdump"), "-Zroot", "-i", "any", "--immediate-mode", "-B65536", "-w", recording
    tcpdump = net.sensor.start(*command, stderr=subprocess.PIPE)
    while "listening" not in tcpdump.stderr.readline():
        assert tcpdump.poll() is None
    with watching(net.sensor, "any") as source:
        talk(net.client, net.sensor, net.sensor.address, size=30_000)
        net.attacker.socket(kind=socket.SOCK_DGRAM).sendto(b"?", (net.sensor.address, 9))
        live = wait_for(lambda: source.poll(1))
        assert time.time() >= live[0]["start"][0] // 10**9 + 2
        live += source.finish()
        health = source.health()
    tcpdump.send_signal(signal.SIGINT)
    tcpdump.wait()
    recorded, columns = Traffic(recording), (*COLUMNS, "clock", "opens", "closes")
    assert table(live, columns) == table(list(recorded), columns)
    assert (health.packets, health.drops, health.trouble) == (recorded.packets, 0, "")
    assert (2222, True) in table(live, ("dst_port", "verified"))


def test_events_come_unprompted(net):
    with watching(net.sensor) as source:
        source.events = {"dns"}
        client = net.client.socket(kind=socket.SOCK_DGRAM)
        server = net.sensor.socket(kind=socket.SOCK_DGRAM)
        server.bind((net.sensor.address, 53))
        client.sendto(dns("www.shop.test"), (net.sensor.address, 53))
        server.sendto(dns("www.shop.test", answer="192.0.2.1"), server.recvfrom(99)[1])
        (events,) = wait_for(lambda: [batch for batch in source.poll(1) if batch.event == "dns"])
    assert events.events.frame.select("query", "answers").rows() == [
        ("www.shop.test", ["192.0.2.1"])
    ]


@pytest.mark.parametrize("layout", ["host", "gateway"])
def test_only_real_handshakes_verify(layout):
    with sealed(layout, ipv6=True) as net, watching(net.sensor) as source:
        target = net.sensor if layout == "host" else net.server
        talk(net.client, target, target.address, 1)
        talk(net.client, target, target.address6, 2)
        net.router.send(forged(net.client.address, target.address, 3), net.sensor, "lan")
        net.router.send(forged(net.client.address, "10.9.1.99", 4), net.sensor, "lan")
        rows = table(source.finish(), ("tcp", "dst_port", "verified"))
        assert {row[1:] for row in rows if row[0]} == {(1, True), (2, True), (3, False), (4, False)}
        assert {ip_network("10.9.0.0/24"), ip_network("fd09::/64")} <= {*source.local_networks}
        assert ip_network("10.9.1.0/24") not in source.local_networks


@pytest.mark.parametrize("name", ["lo", "any"])
def test_loopback_packets_count_once(net, name):
    with watching(net.sensor, name) as source:
        net.sensor.socket(kind=socket.SOCK_DGRAM).sendto(bytes(9000), ("127.0.0.1", 9))
        assert closed(source, 9, "all_packets", "all_bytes") == [(1, 9028)]


def test_tagged_frames_for_other_hosts_are_read_and_their_copies_dropped(net):
    with watching(net.sensor) as source:
        assert "promiscuity 1" in net.sensor.run("ip -d link show eth0")
        raw = net.router.socket(socket.AF_PACKET, socket.SOCK_RAW)
        for kind, tags in [(0x0800, ""), (0x8100, "00070800"), (0x88A8, "0007810000080800")]:
            body = udp("1.1.1.1", 1, "2.2.2.2", 9, kind.to_bytes(2))
            raw.sendto(ethernet(bytes.fromhex(tags) + body, kind), ("to-sensor", 0))
        raw.sendto(b"\2" * 12 + ethernet(body)[12:], ("to-sensor", 0))
        assert closed(source, 9, "all_packets", "all_bytes") == [(3, 90)]
    assert "promiscuity 0" in net.sensor.run("ip -d link show eth0")


def test_a_tunnel_has_no_link_header(net):
    with net.sensor.inside(), open("/dev/net/tun", "r+b", buffering=0) as tunnel:  # noqa: PTH123
        fcntl.ioctl(tunnel, 0x400454CA, struct.pack("16sH22x", b"tun0", 0x1001))
        net.sensor.run("ip link set tun0 up")
        with watching(net.sensor, "tun0") as source:
            os.write(tunnel.fileno(), udp("1.1.1.1", 1, "2.2.2.2", 9, b"abc"))
            os.write(tunnel.fileno(), udp("fd01::1", 1, "fd01::2", 9))
            assert closed(source, 9, "all_bytes") == [(31,), (48,)]


def test_every_packet_is_either_read_or_counted_as_dropped(net):
    packets = (udp("1.1.1.1", 1, "2.2.2.2", 9, n.to_bytes(1400, "little")) for n in range(6000))
    raw = net.router.socket(socket.AF_PACKET, socket.SOCK_RAW)
    with watching(net.sensor, blocks=2) as source:
        for _ in range(3):
            for _ in range(2000):
                raw.sendto(ethernet(next(packets)), ("to-sensor", 0))
            assert source.health().lag > 0
            batches = source.poll(0.1)
        last = table([*batches, *source.finish()], ("dst_port", "all_packets"))
        read, health = max(count for port, count in last if port == 9), source.health()
    assert 0 < read < 3000
    assert 6000 <= read + health.drops <= 6010  # the bridge has a little to say too


OUTAGES = {
    "is down": ("ip link set eth0 down", lambda net: net.sensor.run("ip link set eth0 up")),
    "is gone": ("ip link del eth0", lambda net: net.sensor.plug_into(net.router, "to-sensor")),
}


@pytest.mark.parametrize("trouble", OUTAGES)
def test_an_outage_is_told_and_overcome(net, trouble):
    cause, cure = OUTAGES[trouble]
    with watching(net.sensor) as source:

        def has(text):
            source.poll(0.1)
            return source.health().trouble == text

        net.sensor.run(cause)
        wait_for(lambda: has(f"the interface {trouble}"))
        cure(net)
        wait_for(lambda: has(""))
        talk(net.server, net.sensor, net.sensor.address)
        assert closed(source, 2222, "verified") == [(True,)]
        assert "promiscuity 1" in net.sensor.run("ip -d link show eth0")


def test_an_unknown_name_lists_the_interfaces(net):
    with net.sensor.inside(), pytest.raises(InputError, match=r"eht0: no such .* lo, eth0, any"):
        open_source("eht0")


def test_without_the_capability_it_says_so(net):
    code = "from flowjury.sensor.sources import open_source; open_source('eth0')"
    command = "setpriv", "--bounding-set", "-net_raw", sys.executable, "-c", code
    said = net.sensor.start(*command, stderr=subprocess.PIPE).communicate()[1]
    assert said.endswith("eth0: cannot capture: it takes root or the capability CAP_NET_RAW\n")
