"""Real runs of the lab. They need root and the programs of the `short` scenario."""

import csv
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from datetime import datetime
from ipaddress import ip_address, ip_network
from pathlib import Path

import polars as pl
import pytest

from flowjury.errors import InputError
from flowjury.lab import programs, run
from flowjury.lab.scenario import Scenario, read_scenario
from flowjury.lab.testbed import isolation
from flowjury.lab.testbed.topology import topology_for
from testing.needs import unavailable

FLOWJURY = Path(sys.executable).with_name("flowjury")
SHORT = read_scenario("short")
NET = topology_for(SHORT)
PROTOCOLS = {"tcp": 6, "udp": 17, "icmp": 1, "arp": None}
SMALL = 'seconds = {}\nmax_packets = {}\nclients = 2\nservers = 1\nattack = [{{ play = "udp_ddos", pace = "fast", start = 0 }}]\n[normal]\nhealth_checks = 1\n'  # noqa: E501

pytestmark = pytest.mark.usefixtures("equipped")


@pytest.fixture(scope="module")
def equipped():
    if os.geteuid():
        unavailable("the lab needs root")
    try:
        programs.require(programs.programs_for(SHORT))
    except InputError as error:
        unavailable(str(error))


def machine():
    """All that the lab could leave changed, but for processes."""
    links = subprocess.run("ip -o link; ip route; ip netns", shell=True, capture_output=True).stdout
    files = ("/proc/self/mounts", "/etc/passwd", "/etc/resolv.conf", "/proc/sys/kernel/hostname")
    return links, [Path(name).read_text() for name in files], Path("/run/lab").exists()


def processes():
    """The parent and the name of each live process, by its id and start time."""
    found = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            name, _, rest = path.read_text().partition("(")[2].rpartition(")")
            state, parent, *fields = rest.split()
            if state != "Z":
                found[int(path.parent.name), fields[17]] = int(parent), name
    return found


def family_when_recording(lab):
    """The lab's descendants, once tcpdump is among them."""
    while lab.poll() is None:
        everyone, family, parents = processes(), {}, {lab.pid}
        while children := {key: n for key, (p, n) in everyone.items() if p in parents}:
            family |= children
            parents = {pid for pid, _ in children}
        if "tcpdump" in family.values():
            return family
        time.sleep(0.2)
    pytest.fail(f"the lab ended early: {lab.communicate()}")


def start(folder, scenario):
    (folder / "tmp").mkdir()
    return subprocess.Popen(
        [FLOWJURY, "lab", "-o", folder / "out", "--scenario", scenario],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"TMPDIR": str(folder / "tmp")},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


def label_from(flow, rows):
    for row in rows:
        ends = (
            any(ip_address(flow[end]) in ip_network(block) for block in row[end].split())
            for end in ("src", "dst")
        )
        if (
            datetime.fromisoformat(row["start"]) <= flow["start"]
            and flow["start"] <= datetime.fromisoformat(row["end"])
            and flow["protocol"] == PROTOCOLS[row["protocol"]]
            and row["dst_port"] in ("", str(flow["dst_port"]))
            and all(ends)
        ):
            return row["label"]
    return "normal"


def test_a_short_run_is_labelled_as_scheduled_and_leaves_only_its_results(tmp_path, cli):
    before = machine()
    with start(tmp_path, "short") as lab:
        family = family_when_recording(lab)
        out, err = lab.communicate()
    assert lab.returncode == 0, err
    assert {"nginx", "vsftpd", "dnsmasq"} <= set(family.values())
    assert not family.keys() & processes().keys()
    assert machine() == before
    assert files_in(tmp_path) == ["out", *sorted(f"out/{name}" for name in run.RESULTS), "tmp"]

    flows = pl.read_parquet(tmp_path / "out/flows.parquet").with_columns(pl.col("label").cast(str))
    rows = list(csv.DictReader((tmp_path / "out/schedule.csv").read_text().splitlines()))
    assert flows["label"].to_list() == [label_from(f, rows) for f in flows.iter_rows(named=True)]

    # What each attacker did, told from the flows and the topology alone.
    scanner, sweeper, flooder, guesser, tunneller, bot = NET.actors
    src, dst, tcp = pl.col("src").cast(str), pl.col("dst").cast(str), pl.col("protocol") == 6
    udp = pl.col("protocol") == 17  # a reply that comes after a tool has ended draws an ICMP error
    honest = [NET.gateway.address, NET.resolver.address]
    at_server = tcp & (dst == NET.servers[0].address)
    deeds = {
        "port_scan": (src.is_in([scanner.host.address, scanner.host.address6]) & at_server, 25),
        "host_sweep": (
            (src == sweeper.host.address) & pl.col("protocol").is_null() & ~dst.is_in(honest),
            50,
        ),
        "syn_flood": (src.str.starts_with("248.") & at_server, 300),
        "password_guessing": ((src == guesser.host.address) & at_server, 2),
        "dns_tunnel": (
            (pl.col("dns_name_max") > 70) | (udp & (dst == tunneller.remote.address)),
            1,
        ),
        "beaconing": (udp & (src == bot.host.address) & (dst == bot.remote.address), 5),
    }
    assert flooder.remote.blocks[0].startswith("248.")
    for label, (deed, least) in deeds.items():
        assert flows.filter(deed)["label"].unique().to_list() == [label]
        assert least <= len(flows.filter(deed)) == len(flows.filter(label=label))
    assert run.unscheduled(NET, flows) == 0
    assert run.unscheduled(NET, flows.with_columns(label=pl.lit("normal"))) > 30
    clients = flows.filter(src.is_in([client.address for client in NET.clients]))
    assert len(clients) > 20
    assert set(clients["label"]) == {"normal"}

    sheet = (tmp_path / "out/datasheet.md").read_text()
    for label, count in flows["label"].value_counts().iter_rows():
        assert f"| {label} | {count:,} |" in sheet
        assert f"{count:,}  {label}" in out
    (tmp_path / "again.toml").write_text(sheet.split("```toml")[1].split("```")[0])
    assert read_scenario(str(tmp_path / "again.toml")) == SHORT

    recipe = cli("reproduce", "gtcs-vote", "--data", tmp_path / "out", "--quick", "--json")
    assert recipe.status == 0, recipe.err
    assert "Vote of J48" in recipe.out


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_nothing_is_left_after_a_signal(tmp_path, ending):
    (tmp_path / "long.toml").write_text(SMALL.format(100, 100_000))
    before = machine()
    with start(tmp_path, tmp_path / "long.toml") as lab:
        family = family_when_recording(lab)
        lab.send_signal(ending)
        err = lab.communicate(timeout=30)[1]
    assert lab.returncode == (-ending if ending == signal.SIGKILL else 128 + ending), err
    patience = time.monotonic() + 10 * (ending == signal.SIGKILL)
    while family.keys() & processes().keys() and time.monotonic() < patience:
        time.sleep(0.1)
    assert "nginx" in family.values()
    assert not family.keys() & processes().keys()
    assert machine() == before
    assert files_in(tmp_path) == ["long.toml", "tmp"]


def test_a_run_ends_at_its_limit_of_packets(tmp_path, cli):
    (tmp_path / "s.toml").write_text(SMALL.format(600, 200))
    result = cli("lab", "-o", tmp_path, "--scenario", tmp_path / "s.toml")
    assert "at its limit of 200 packets" in result.err
    assert run.addresses_in(tmp_path / "capture.pcap")[1] == 200


def test_a_capture_with_a_strange_address_is_refused_and_not_kept(tmp_path, monkeypatch):
    (tmp_path / "s.toml").write_text(SMALL.format(600, 200))
    scenario = read_scenario(str(tmp_path / "s.toml"))
    disowned = topology_for(scenario)
    disowned.actors.clear()
    monkeypatch.setattr(run, "topology_for", lambda _: disowned)
    with pytest.raises(InputError, match=r"not isolated: 248\..* belongs to none of its hosts"):
        run.run_lab(scenario, tmp_path)
    assert files_in(tmp_path) == ["s.toml"]


def test_the_runner_refuses_a_namespace_with_a_link_that_leaves_it():
    """A throw-away namespace stands in for the machine, and keeps one end of the link."""
    runner = f"{sys.executable} -m flowjury.lab.runner 1"
    script = (
        "ip link add kept type veth peer name leak;"
        "exec 3</proc/self/ns/net; exec unshare --net sh -ec '"
        "exec 4</proc/self/ns/net;"
        "nsenter --net=/proc/self/fd/3 ip link set leak netns /proc/self/fd/4;"
        f"""exec unshare --pid --mount-proc --fork sh -c "{runner} || exit"'"""
    )
    with subprocess.Popen(
        ["unshare", "--net", "sh", "-ec", script], stdin=subprocess.PIPE, stderr=subprocess.PIPE
    ) as runner:
        runner.stdin.write(
            Scenario(seconds=5, normal={"vpn": 1}).model_dump_json().encode() + b"\n"
        )
        runner.stdin.flush()
        assert runner.stderr.read() == b"is not isolated: the runner has the link leak\n"
    assert runner.returncode == 2


def test_a_fresh_namespace_passes_the_same_check():
    survey = subprocess.check_output(["unshare", "--net", "sh", "-c", isolation.SURVEY], text=True)
    assert '"lo"' in survey
    isolation.check_links({"fresh": survey})
