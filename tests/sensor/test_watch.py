"""`flowjury watch` as a process of its own, and what may befall it."""

import contextlib
import gzip
import json
import os
import random
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
import time
import urllib.request
from pathlib import Path

import pytest

from flowjury.store import health
from flowjury.store.database import open_store
from testing.craft import SERVER, START, session, tcp, write
from testing.needs import unavailable
from testing.played import standing, stored
from testing.scenes import scan
from testing.testbed import sealed, wait_for

PATIENCE = 120  # seconds; the first start compiles


class Watch:
    def __init__(self, cleanup, *arguments, start=lambda *c, **o: subprocess.Popen(c, **o)):
        command = map(str, [sys.executable, "-m", "flowjury", "watch", *arguments, "--json"])
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        self.process = start(*command, **pipes)
        cleanup.callback(self.process.kill)
        self._out, self._err = [], []
        pairs = (self._out, self.process.stdout), (self._err, self.process.stderr)
        self._readers = [threading.Thread(target=keep.extend, args=[pipe]) for keep, pipe in pairs]
        for reader in self._readers:
            reader.start()
        self.wait_to_say("Watching")

    @property
    def told(self):
        return [json.loads(line) for line in self._out if line.endswith("\n")]

    @property
    def said(self):
        return "".join(self._err)

    def wait_to_say(self, words):
        wait_for(lambda: words in self.said or self.process.poll() is not None, PATIENCE)
        assert words in self.said

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        for reader in self._readers:
            reader.join(PATIENCE)
        return self.process.wait()


@pytest.fixture
def cleanup():
    with contextlib.ExitStack() as stack:
        yield stack


def log_scan(log, number):
    """Zeek's rows for a scan from a source of its own, in two writes."""
    ends = {"id.orig_h": f"10.1.{number // 250}.{number % 250 + 1}", "id.orig_p": 50000}
    ends |= {"id.resp_h": f"10.2.{number // 250}.{number % 250 + 1}", "proto": "tcp"}
    ends |= {"conn_state": "S0", "history": "S", "orig_pkts": 1, "resp_pkts": 0, "uid": "C"}
    text = "".join(
        json.dumps({"ts": START + 10 * number + port / 100, "id.resp_p": port} | ends) + "\n"
        for port in range(1, 81)
    )
    cut = random.randrange(len(text))
    for part in (text[:cut], text[cut:]):
        with log.open("a") as file:
            file.write(part)
        time.sleep(0.03)


def test_kill_9_at_random_moments_loses_nothing_and_stores_nothing_twice(cleanup, tmp_path):
    log, store, eve = (tmp_path / name for name in ("conn.log", "store.db", "eve.json"))
    told, scans, arguments = [], 0, (log, "--store", store, "--eve", eve)
    for _ in range(5):
        watch = Watch(cleanup, *arguments)
        killer = threading.Timer(random.uniform(0, 2.5), watch.process.kill)
        killer.start()
        while watch.process.poll() is None:
            log_scan(log, scans)
            scans += 1
        watch.stop()
        told += watch.told
        kept = {incident.id: incident.revision for incident in stored(store)}
        assert all(kept[r["id"]] >= r["revision"] for r in standing(told).values())
    watch = Watch(cleanup, *arguments)
    wait_for(lambda: len(stored(store)) >= scans, PATIENCE)
    assert watch.stop() == 0
    told += watch.told
    incidents = stored(store)
    assert len({incident.sources for incident in incidents}) == len(incidents) == scans
    assert max(incident.flows for incident in incidents) == 80
    assert len({(r["id"], r["revision"]) for r in told}) == len(told)
    alerts = [json.loads(line)["alert"] for line in eve.read_text().splitlines()]
    delivered = {(alert["metadata"]["flowjury_id"][0], alert["rev"]) for alert in alerts}
    assert delivered >= {(incident.id, incident.revision) for incident in incidents}
    with contextlib.closing(sqlite3.connect(store)) as db:
        assert db.execute("PRAGMA integrity_check").fetchone() == ("ok",)


@pytest.fixture
def small_disk(cleanup, tmp_path):
    """A folder, its path from outside, and how to start a command that sees it."""
    if os.geteuid():
        unavailable("a small file system needs root")
    (disk := tmp_path / "disk").mkdir()
    script = 'mount -t tmpfs -o size=8m none "$0" && echo && exec cat'
    command = ["unshare", "--mount", "sh", "-c", script, disk]
    holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert cleanup.enter_context(holder).stdout.readline()

    def start(*command, **options):
        return subprocess.Popen(
            ["nsenter", "--mount", f"--target={holder.pid}", *command], **options
        )

    return disk, Path(f"/proc/{holder.pid}/root{disk}"), start


@pytest.mark.parametrize("from_the_start", [False, True])
def test_a_full_disk_silences_nothing_and_the_store_catches_up(
    cleanup, tmp_path, small_disk, from_the_start
):
    disk, there, start = small_disk
    log, eve = tmp_path / "conn.log", tmp_path / "eve.json"
    arguments = log, "--store", disk / "store.db", "--eve", eve

    def fill():
        with pytest.raises(OSError, match="No space"):
            (there / "filler").write_bytes(bytes(9 << 20))

    def alerts():
        found = [json.loads(line)["alert"] for line in eve.read_text().split("\n")[:-1]]
        return [(alert["metadata"]["flowjury_id"][0], alert["rev"]) for alert in found]

    def scans():
        return {
            i: r for i, r in standing(watch.told).items() if r["sources"][0].startswith("10.1.")
        }

    if from_the_start:
        released = Path(__file__).parents[1] / "releases" / "0.1.0" / "store.db.gz"
        (there / "store.db").write_bytes(gzip.decompress(released.read_bytes()))
        fill()
    watch = Watch(cleanup, *arguments, start=start)
    log_scan(log, 0)
    wait_for(scans, 30)
    fill()
    for number in range(1, 20):
        log_scan(log, number)
    watch.wait_to_say("The store cannot be written (the disk is full)")
    wait_for(lambda: len(scans().keys() & dict(alerts())) == 20, 30)
    (there / "filler").unlink()
    watch.wait_to_say("All is well again")
    assert watch.stop() == 0
    assert [incident["flows"] for incident in scans().values()] == [80] * 20
    with open_store(Path(shutil.copy(there / "store.db", tmp_path))) as db:
        kept = dict(db.execute("SELECT id, revision FROM incidents").fetchall())
    printed = {revision["id"]: revision["revision"] for revision in watch.told}
    assert all(dict(alerts())[name] == printed[name] for name in scans())
    assert dict(alerts()).items() <= kept.items()
    assert len(set(alerts())) == len(alerts())


def test_live_traffic_gives_the_incidents_of_its_recording(cleanup, cli, tool, tmp_path):
    net, recording = cleanup.enter_context(sealed()), tmp_path / "recording.pcap"
    watch = Watch(cleanup, "eth0", "--store", tmp_path / "store.db", start=net.sensor.start)
    dump = [
        tool("tcpdump"),
        "-ni",
        "eth0",
        "-Z",
        "root",
        "--immediate-mode",
        "-B",
        65536,
        "-s",
        256,
    ]
    tcpdump = net.sensor.start(*dump, "-w", recording, stderr=subprocess.PIPE)
    assert "listening" in tcpdump.stderr.readline()
    server = net.sensor.socket()
    server.bind(("", 8080))
    server.listen(50)
    for _ in range(5):
        net.client.socket().connect((net.sensor.address, 8080))
    for port in range(8000, 8150):
        net.attacker.socket().connect_ex((net.sensor.address, port))
    flood = [tcp(net.server.address, 5, net.sensor.address, 81, "S", seq=n) for n in range(900)]
    net.server.send(flood, to=net.sensor)
    wait_for(lambda: len(standing(watch.told)) >= 2, PATIENCE)
    tcpdump.terminate()
    assert "\n0 packets dropped by kernel" in tcpdump.communicate()[1]
    assert watch.stop() == 0
    assert "; 0 dropped by the kernel" in watch.said

    def gist(revisions):
        """The kernel stamps a packet anew for each listener, and an id rests on a time."""
        timed = ("id", "first_seen", "last_seen", "reason", "votes", "factors", "folded")
        incidents = standing(revisions).values()
        return sorted(json.dumps({k: v for k, v in i.items() if k not in timed}) for i in incidents)

    detected = list(map(json.loads, cli("detect", recording, "--json").out.splitlines()))
    assert {"port_scan", "syn_flood"} <= {incident["kind"] for incident in detected}
    assert gist(watch.told) == gist(detected)


def test_an_interface_that_goes_down_is_named_and_taken_up_again(cleanup, tmp_path):
    net, store = cleanup.enter_context(sealed()), tmp_path / "store.db"
    watch = Watch(cleanup, "eth0", "--store", store, "--metrics", 9477, start=net.sensor.start)
    net.sensor.run("ip link set eth0 down")
    watch.wait_to_say("is down")
    with open_store(store) as db:
        assert "is down" in health.latest(db).troubles[0]
    net.sensor.run("ip link set eth0 up")
    probes = scan(range(1, 99), src=net.server.address, dst=net.sensor.address)
    wait_for(lambda: net.server.send([p for _, p in probes], to=net.sensor) or watch.told, PATIENCE)
    watch.wait_to_say("All is well again")
    with net.sensor.inside():
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        assert "drops" in direct.open("http://127.0.0.1:9477/metrics").read().decode()
    assert watch.stop() == 0
    assert "port_scan" in {incident.kind for incident in stored(store)}


def test_a_baseline_is_learned_and_seated_with_no_restart(cleanup, tmp_path):
    rng, pipe, store = random.Random(0), tmp_path / "pipe", tmp_path / "store.db"
    usual = [
        packet
        for n in range(900)
        for packet in session(
            5 * n + rng.random() * 5,
            20000 + n,
            talk=[bytes(rng.randrange(200, 300)), bytes(rng.randrange(500, 900))],
            src=f"10.0.1.{rng.randrange(1, 30)}",
            dst=SERVER,
        )
    ]
    os.mkfifo(pipe)
    (tmp_path / "sensor.toml").write_text(f"source = '{pipe}'\nstore = '{store}'\nlearn_hours = 1")
    with os.fdopen(os.open(pipe, os.O_RDWR), "wb") as feed:
        watch = Watch(cleanup, "--config", tmp_path / "sensor.toml")
        watch.wait_to_say("Still learning a baseline, so no anomalies yet: 0.0 of 1 hours")
        feed.write(write(tmp_path / "usual.pcap", usual).read_bytes())
        feed.flush()
        watch.wait_to_say("Loaded new models")
        (tmp_path / "store.db.baseline").unlink()  # which has it learn anew
        wait_for(lambda: watch.said.count("Loaded new models") == 3, PATIENCE)
        odd = [
            p for n in range(60) for p in session(4600 + n, 3000 + n, 99, [bytes(9 * n + 1)] * 40)
        ]
        feed.write(write(tmp_path / "odd.pcap", odd).read_bytes()[24:])
    assert watch.process.wait(PATIENCE) == 0
    assert any("profile" in incident.jurors for incident in stored(store))
    with open_store(store) as db:
        assert not health.latest(db).learning


def test_a_reader_that_leaves_stops_it_in_good_order(cleanup, tmp_path):
    log, store = tmp_path / "conn.log", tmp_path / "store.db"
    log.touch()
    command = [sys.executable, "-m", "flowjury", "watch", log, "--store", store, "--json"]
    watch = cleanup.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
    cleanup.callback(watch.kill)
    watch.stdout.close()
    for number in range(1, 2000):
        if watch.poll() is None:
            log_scan(log, number)
    with open_store(store) as db:
        assert (watch.poll(), health.latest(db).stopped) == (0, True)


def test_one_store_has_one_sensor(cleanup, tmp_path):
    arguments = tmp_path / "conn.log", "--store", tmp_path / "store.db"
    Watch(cleanup, *arguments)
    command = [sys.executable, "-m", "flowjury", "watch", *arguments]
    second = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert (second.returncode, "another sensor is using" in second.stderr) == (2, True)
    assert not any(file.stat().st_mode & 0o007 for file in tmp_path.glob("store.db*"))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("", "name an interface"),
        ("sourse = 'eth0'", "sourse: Extra inputs"),
        ("source = 'a.log'\n[retention]\ndays = 0", "retention days"),
        ("source = 'no-such-interface'", "no such interface"),
    ],
)
def test_bad_settings(cli, tmp_path, monkeypatch, settings, cause):
    monkeypatch.chdir(tmp_path)
    Path("sensor.toml").write_text(settings)
    result = cli("watch", "--config", "sensor.toml")
    assert (result.status, cause in result.err) == (2, True)
    assert not Path("flowjury.db").exists()
