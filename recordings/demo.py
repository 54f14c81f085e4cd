"""The bundled capture: an office at work, an intruder inside it, and a DNS tunnel out of it."""

import gzip
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from recordings import scenes, servers
from recordings.network import Host, RecordingError, require, sealed_network

MAX_BYTES = 1_000_000
SITES = ("news.example", "mail.example", "docs.example", "shop.test", "maps.test")


def browse(client: Host, intranet: Host) -> None:
    """Read a page now and then, for a little over a minute."""
    choices = random.Random(client.address)
    moments = sorted(choices.uniform(0, 70) for _ in range(12))
    for before, moment in zip([0, *moments], moments, strict=False):
        client.network.pause(moment - before)
        site = choices.choice([f"http://{intranet.address}", *(f"https://{s}" for s in SITES)])
        client.run(f"curl -fsSk {site}/{choices.randrange(servers.PAGES)}.html")


def intrude(intruder: Host, server: Host) -> None:
    """Find the server, guess at its SSH password, then log in and stay."""
    intruder.network.pause(6)
    intruder.run(f"nmap -n -sn {intruder.subnet}.0/24; sleep 3")
    intruder.run(f"nmap -n -Pn -sS --top-ports 300 {server.address}; sleep 3")
    for attempt in range(18):
        intruder.run(f"{scenes.ssh_login(server, 22, f'summer{attempt}')} true || test $? = 255")
        intruder.network.pause(random.uniform(0.3, 1.2))
    session = "for n in 3 1 4 2 5 1 3 2; do seq $((n * 300)); sleep $n; done"
    intruder.run(f"{scenes.ssh_login(server, 22)} '{session}'")


def leak(client: Host) -> None:
    """Fetch a few pages through the office's resolver."""
    client.network.pause(25)
    scenes.through_iodine(client, client.network.router, "TXT", pages=14)


def record(path: Path) -> None:
    """Record the office and write it, compressed, to `path`."""
    require("curl nmap")
    office = (f"10.20.0.{n}" for n in (10, 66, 37, 21, 22, 23, 24))
    with sealed_network(*office, "203.0.113.80", "198.51.100.53") as network:
        server, intruder, leaker, *clients, website, relay = network.hosts
        for host in (server, website, relay):
            servers.web(host)
        servers.ssh(server)
        servers.iodine(relay)
        servers.dns(network.router, website, relay)
        with network.recording() as capture, ThreadPoolExecutor(8) as pool:
            parts = [pool.submit(browse, client, server) for client in clients]
            parts += [pool.submit(intrude, intruder, server), pool.submit(leak, leaker)]
            for part in parts:
                part.result()
        packets = capture.read_bytes()
    if len(packets) >= MAX_BYTES:
        raise RecordingError(f"the demo capture is too large: {len(packets)} bytes")
    path.write_bytes(gzip.compress(packets, mtime=0))
