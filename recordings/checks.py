"""A labelled set of small attacks and benign look-alikes, each confirmed with tshark."""

# ruff: noqa: E501 (the table reads best with one check a line)
import csv
import random
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

from recordings import scenes
from recordings.network import RecordingError, require, sealed_network

PARALLEL = 10


class Proof(NamedTuple):
    """What tshark counts: the distinct values of a field, among the packets that fit a filter."""

    noun: str
    display_filter: str
    field: str = "frame.number"


class Check(NamedTuple):
    """One capture: a scene, its arguments, and the least count that proves it took place."""

    name: str
    layout: str
    scene: Callable[..., None]
    arguments: tuple[object, ...]
    at_least: int
    proof: Proof


PORTS = Proof("TCP ports probed", "ip.src == CLIENT && tcp", "tcp.dstport")
UDP_PORTS = Proof("UDP ports probed", "ip.src == CLIENT && udp && !icmp", "udp.dstport")
ARPED = Proof("addresses asked for", "arp.src.proto_ipv4 == CLIENT", "arp.dst.proto_ipv4")
PROBED = Proof("addresses probed", "ip.src#1 == CLIENT", "ip.dst")
SYNS = Proof("SYNs", "tcp.flags == 2 && !icmp")
DATAGRAMS = Proof("datagrams", "ip.dst == SERVER && udp && !icmp")
ECHOES = Proof("echo requests", "icmp.type == 8")
SOURCES = Proof("sources", f"ip.src#1 == {scenes.CROWD}", "ip.src")
HELD = Proof("connections alive after 20 s", "tcp.time_relative > 20", "tcp.stream")
CALLS = Proof("connections answered", "ip.src == SERVER && tcp.len > 0", "tcp.stream")
REFUSALS = Proof("refusals", 'tcp contains "530 Login" || tcp contains "401 Unauthorized"')
FORMS = Proof("passwords posted", 'tcp contains "&pass="')
ANSWERS = Proof("DNS answers", "dns.flags.response == 1 && !icmp")
CARRIED = Proof("ptunnel packets", "icmp contains de:ad:c0:de")
SEGMENTS = Proof("data segments", "tcp.len > 1000")

NMAP = "nmap -n -Pn SERVER"
SLOW = "slowhttptest -l 60 -p 20 -u http://SERVER:8080"
CURL = "curl -fsSk https://SERVER:8443"

# fmt: off
CHECKS = {
    "beaconing": [
        Check("beacon_http_steady", "out", scenes.beacon, ("http", 80, 60, 2, 0), 60, CALLS),
        Check("beacon_http_jitter50", "out", scenes.beacon, ("http", 8088, 100, 1, 0.5), 100, CALLS),
        Check("beacon_tls_jitter10", "out", scenes.beacon, ("https", 443, 40, 3, 0.1), 40, CALLS),
        Check("beacon_tls_jitter30", "out", scenes.beacon, ("https", 9443, 70, 2, 0.3), 70, CALLS),
        Check("beacon_tcp_jitter20", "out", scenes.beacon, ("tcp", 7331, 50, 1.5, 0.2), 50, CALLS),
    ],
    "slow_http": [
        Check("slow_headers", "in", scenes.command, (f"{SLOW}/ -H -c 60 -r 10 -i 10",), 60, HELD),
        Check("slow_body", "lan", scenes.command, (f"{SLOW}/upload -B -c 120 -r 20 -i 5",), 120, HELD),
        Check("slow_read", "in", scenes.command, (f"{SLOW}/archive.bin -X -c 80 -w 10 -y 200",), 80, HELD),
    ],
    "password_guessing": [
        Check("guess_ssh", "in", scenes.guess, ("ssh", 2222, 80, 4), 12, CALLS),
        Check("guess_ftp", "lan", scenes.guess, ("ftp", 2121, 40, 4), 40, REFUSALS),
        Check("guess_http_basic", "in", scenes.guess, ("http-get", 8081, 60, 2), 60, REFUSALS),
        Check("guess_http_form", "routed", scenes.guess, ("http-post-form", 80, 100, 4), 100, FORMS),
    ],
    "dns_tunnel": [
        Check("dns_iodine_null", "out", scenes.iodine, ("NULL", True), 80, ANSWERS),
        Check("dns_iodine_cname", "out", scenes.iodine, ("CNAME",), 80, ANSWERS),
        Check("dns_iodine_srv", "out", scenes.iodine, ("SRV",), 80, ANSWERS),
        Check("dns_dns2tcp_txt", "out", scenes.dns2tcp, ("TXT",), 80, ANSWERS),
        Check("dns_dns2tcp_key", "out", scenes.dns2tcp, ("KEY",), 80, ANSWERS),
    ],
    "icmp_tunnel": [
        Check("icmp_ptunnel_light", "out", scenes.ptunnel, (3,), 50, CARRIED),
        Check("icmp_ptunnel_bulk", "out", scenes.ptunnel, (2000,), 200, CARRIED),
    ],
    "port_scan": [
        Check("scan_connect", "lan", scenes.command, (f"{NMAP} -sT -p 7900-8500",), 601, PORTS),
        Check("scan_syn_top100", "in", scenes.command, (f"{NMAP} -sS -F",), 100, PORTS),
        Check("scan_syn_25", "routed", scenes.command, (f"{NMAP} -sS --top-ports 25",), 25, PORTS),
        Check("scan_fin", "in", scenes.command, (f"{NMAP} -sF --top-ports 200",), 200, PORTS),
        Check("scan_xmas", "lan", scenes.command, (f"{NMAP} -sX -F",), 100, PORTS),
        Check("scan_udp", "routed", scenes.command, (f"{NMAP} -sU --top-ports 50",), 50, UDP_PORTS),
        Check("scan_version", "lan", scenes.command, (f"{NMAP} -sV -F",), 100, PORTS),
        Check("scan_polite", "in", scenes.command, (f"{NMAP} -sS -T2 -F",), 100, PORTS),
    ],
    "host_sweep": [
        Check("sweep_arp", "lan", scenes.sweep, ("-sn -PR",), 250, ARPED),
        Check("sweep_icmp", "routed", scenes.sweep, ("-sn -PE",), 250, PROBED),
        Check("sweep_tcp", "routed", scenes.sweep, ("-sn -PS5985",), 250, PROBED),
    ],
    "syn_flood": [
        Check("flood_syn", "in", scenes.flood, ("-S -p 8080 -i u1000", 3000), 2700, SYNS),
        Check("flood_syn_fixed_port", "lan", scenes.flood, ("-S -p 25565 -s 4000 -k -i u500", 1500), 1300, SYNS),
        Check("flood_syn_many", "in", scenes.flood, ("-S -p 8443 -i u20000", 2000, 200), 200, SOURCES),
    ],
    "udp_flood": [
        Check("flood_udp_fixed_port", "in", scenes.flood, ("-2 -p 7777 -s 5000 -k -d 900 -i u500", 5000), 4500, DATAGRAMS),
        Check("flood_udp", "lan", scenes.flood, ("-2 -p 3074 -d 64 -i u1000", 2000), 1800, DATAGRAMS),
        Check("flood_udp_many", "in", scenes.flood, ("-2 -p 9987 -d 400 -i u20000", 3000, 100), 100, SOURCES),
    ],
    "icmp_flood": [
        Check("flood_icmp", "routed", scenes.flood, ("-1 -d 56 -i u1000", 2000), 1800, ECHOES),
        Check("flood_icmp_many", "in", scenes.flood, ("-1 -d 1000 -i u30000", 3000, 60), 60, SOURCES),
    ],
    "reflection_ddos": [
        Check("reflect_dns", "in", scenes.reflect, (53, 150, 2500), 145, SOURCES),
        Check("reflect_ntp", "in", scenes.reflect, (123, 40, 1500), 40, SOURCES),
    ],
    "benign": [
        Check("crawler", "in", scenes.command, ("wget -q -r -l inf --no-http-keep-alive -w 0.2 --random-wait http://SERVER:8080/0.html",), 150, CALLS),
        Check("mistyped_password", "lan", scenes.mistype, (), 3, CALLS),
        Check("traceroute", "out", scenes.command, ("traceroute -n SERVER",), 6, UDP_PORTS),
        Check("ping_long", "out", scenes.command, ("ping -nq -c 100 SERVER",), 100, ECHOES),
        Check("ping_large", "routed", scenes.command, ("ping -nq -c 100 -i 0.2 -s 4000 SERVER",), 100, ECHOES),
        Check("bulk_transfer", "out", scenes.command, (f"{CURL}/archive.bin -o /dev/null",), 13_000, SEGMENTS),
        Check("ftp_many_files", "routed", scenes.fetch_by_ftp, (), 140, PORTS),
        Check("connection_pool", "lan", scenes.pool, (), 40, HELD),
        Check("dns_lookups", "lan", scenes.look_up, (), 600, ANSWERS),
        Check("udp_media", "out", scenes.media, (), 6000, DATAGRAMS),
    ],
}
# fmt: on


def cast(check: Check) -> tuple[str, str]:
    """The client's and the server's address: the same on every run, and different by check."""
    draw = random.Random(check.name)
    inside = draw.choice(("10.4", "10.130", "172.22", "192.168")) + f".{draw.randrange(250)}"
    outside = draw.choice(("192.0.2", "198.51.100", "203.0.113"))
    client, server = {
        "lan": (inside, inside),
        "routed": (inside, f"10.60.{draw.randrange(250)}"),
        "out": (inside, outside),
        "in": (outside, inside),
    }[check.layout]
    return f"{client}.{draw.randrange(100, 200)}", f"{server}.{draw.randrange(2, 100)}"


def confirm(check: Check, path: Path) -> str:
    """Say what tshark finds in a capture, or refuse it."""
    client, server = cast(check)
    wanted = check.proof.display_filter.replace("CLIENT", client).replace("SERVER", server)
    command = ["tshark", "-nr", str(path), "-Y", wanted, "-T", "fields", "-e", check.proof.field]
    count = len(set(subprocess.run(command, capture_output=True, check=True).stdout.split()))
    if count < check.at_least:
        raise RecordingError(f"only {count} of {check.at_least} {check.proof.noun}")
    return f"recorded: {check.scene.__name__}{check.arguments}; tshark: {count} {check.proof.noun}"


def record_one(kind: str, check: Check, folder: Path) -> list[str]:
    """Record and confirm one capture, and return its row of the truth table."""
    path = folder / ("benign" if kind == "benign" else "attacks") / f"{check.name}.pcap"
    attacker, victim = cast(check)
    order = -1 if check.layout == "in" else 1
    with sealed_network(*(attacker, victim)[::order]) as network:
        client, server = network.hosts[::order]
        with network.recording() as capture:
            check.scene(client, server, *check.arguments)
        how_known = confirm(check, capture)
        path.write_bytes(capture.read_bytes())
    print(f"{check.name}: {how_known}", file=sys.stderr)
    if check.proof is SOURCES:
        attacker = "*"
    if kind == "host_sweep":
        victim = f"{server.subnet}.0/24"
    if kind == "dns_tunnel" and True not in check.arguments:
        victim = network.router.address
    return [path.name, kind, attacker, victim, how_known]


def record(folder: Path, pattern: str = "*") -> None:
    """Record the checks whose names fit `pattern`; rows of earlier captures are kept."""
    require("curl tshark")
    chosen = [
        (kind, c) for kind, group in CHECKS.items() for c in group if fnmatch(c.name, pattern)
    ]
    if not chosen:
        raise RecordingError(f"no check is named {pattern}")
    for part in ("attacks", "benign"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    truth = folder / "attacks/truth.csv"
    rows = {"file": ["file", "kind", "attackers", "victims", "how_known"]}
    if truth.exists():
        rows |= {row[0]: row for row in csv.reader(truth.read_text().splitlines())}
    failed = []
    # A flood that shares the processor falls far below its rate, so floods go one at a time.
    floods = [(kind, c) for kind, c in chosen if c.scene in (scenes.flood, scenes.reflect)]
    for batch, width in ((floods, 1), ([c for c in chosen if c not in floods], PARALLEL)):
        with ThreadPoolExecutor(width) as pool:
            jobs = {c.name: pool.submit(record_one, kind, c, folder) for kind, c in batch}
        for name, job in jobs.items():
            try:
                row = job.result()
            except (RecordingError, OSError, subprocess.CalledProcessError) as error:
                failed.append(name)
                print(f"{name}: SKIPPED, {error}", file=sys.stderr)
                continue
            if row[1] != "benign":
                rows[row[0]] = row
    with truth.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows.values())
    if failed:
        raise RecordingError(f"not recorded: {', '.join(failed)}")
