"""`flowjury watch` and nftables themselves, between test hosts."""

import datetime
import os
import re
import shlex
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

import platformdirs
import pytest

import flowjury
from flowjury.console.access import Access
from testing import drill
from testing.console import TOKEN, staged
from testing.drill import PATIENCE, Watch, guess, is_shut_out, log_in, ruleset
from testing.testbed import sealed, wait_for

UNIT = Path(__file__).parents[3] / "deploy" / "flowjury.service"
NOBODY = 65534


@pytest.fixture(autouse=True)
def _nftables(tool):
    tool("nft")


def await_block(host, address):
    wait_for(lambda: address in ruleset(host), PATIENCE)


@pytest.mark.parametrize("layout", ["host", "gateway"])
def test_a_guesser_is_blocked_for_a_time_and_a_client_is_not(tmp_path, layout):
    with sealed(layout, ipv6=True) as net:
        server = net.sensor if layout == "host" else net.server
        drill.serve_logins(server)
        watch = Watch(net.sensor, tmp_path, "on", "seconds = 5")
        both = server.address, server.address6
        assert [log_in(net.client, server.address, word) for word in ("typo", "right")] == [
            530,
            230,
        ]
        guessers = net.attacker.address, net.attacker.address6
        for guesser, address in zip(guessers, both, strict=True):
            guess(net.attacker, address)
            await_block(net.sensor, guesser)
            assert is_shut_out(net.attacker, address)
            assert log_in(net.client, address) == 230
        assert watch.blocks().keys() == set(guessers)
        said = (
            rf"Blocking {net.attacker.address} for 5 s\..* password_guessing: .*guessed passwords"
        )
        assert re.search(said, watch.notes)

        if layout == "host":  # the kernel needs no sensor to end a block
            watch.process.kill()
        else:
            wait_for(lambda: set(watch.blocks().values()) == {"expired"}, PATIENCE)
        wait_for(lambda: not any(guesser in ruleset(net.sensor) for guesser in guessers), PATIENCE)
        assert [log_in(net.attacker, address) for address in both] == [230, 230]


@pytest.mark.parametrize("layout", ["host", "gateway"])
def test_forged_packets_block_nobody(tmp_path, layout):
    with sealed(layout) as net:
        server = net.sensor if layout == "host" else net.server
        drill.serve_logins(server)
        # With home not spared, only the proof of address protects the client.
        watch = Watch(net.sensor, tmp_path, "on", "spare_home = false")
        framed = net.router.address, net.client.address
        assert log_in(net.client, server.address, "typo") == 530
        for named in framed:
            blind = drill.forged_guesses(named, server.address, 2000, both_sides=False)
            whole = drill.forged_guesses(named, server.address, 3000, both_sides=True)
            net.router.send([*blind, *whole], net.sensor, "lan")

        def accused():
            return {
                each for alarm in watch.alarms("password_guessing") for each in alarm["sources"]
            }

        wait_for(lambda: accused() >= set(framed), PATIENCE)  # the forgery is good enough for that
        assert [log_in(net.client, server.address, word) for word in ("typo", "right")] == [
            530,
            230,
        ]
        guess(net.attacker, server.address)  # once it is blocked, all before it has been judged
        await_block(net.sensor, net.attacker.address)
        assert log_in(net.client, server.address) == 230
        watch.stop()
        assert watch.blocks() == {net.attacker.address: "active"}


def test_a_scan_is_reported_at_once_and_a_dry_run_touches_no_rule(tmp_path):
    with sealed() as net:
        drill.serve_logins(net.sensor)
        watch = Watch(net.sensor, tmp_path, "dry-run")
        began = time.time()
        while not watch.alarms("port_scan") and (step := time.time() - began) < PATIENCE:
            first = 100 + int(step * 20)
            drill.scan(net.attacker, net.sensor.address, range(first, first + 2))
            time.sleep(0.1)
        first = watch.alarms("port_scan")[0]
        start, end = (
            datetime.datetime.fromisoformat(first[f"{x}_seen"]) for x in ("first", "last")
        )
        assert first["sources"] == [net.attacker.address]
        assert (end - start).total_seconds() < 5  # the scan went on until it was reported

        guess(net.attacker, net.sensor.address)
        wait_for(lambda: watch.blocks() == {net.attacker.address: "dry-run"}, PATIENCE)
        assert log_in(net.attacker, net.sensor.address) == 230
        watch.stop()
        assert f"Dry run: would block {net.attacker.address}" in watch.notes
        assert ruleset(net.sensor) == ""


def test_the_console_asks_and_the_sensor_blocks_and_lifts(tmp_path):
    with sealed() as net:
        drill.serve_logins(net.sensor)
        watch, scanner = Watch(net.sensor, tmp_path, "on"), net.attacker.address
        drill.scan(net.attacker, net.sensor.address)
        path = f"/incidents/{wait_for(lambda: watch.alarms('port_scan'), PATIENCE)[0]['id']}"
        with staged(watch.store, Access(TOKEN)) as console:

            def answer(words, **form):
                assert console.post(path, **form).status == 303
                wait_for(lambda: f"{form['address']} {words}" in console.get(path).text, PATIENCE)

            answer("Refused: it is", do="block", address=net.sensor.address)
            answer("Blocked", do="block", address=scanner)
            await_block(net.sensor, scanner)
            assert is_shut_out(net.attacker, net.sensor.address)
            assert log_in(net.client, net.sensor.address) == 230
            answer("Lifted", do="unblock", address=scanner)
            assert log_in(net.attacker, net.sensor.address) == 230
        assert watch.stop().troubles == []


def as_the_unit_runs_it(folder):
    """As nobody, with the unit's capabilities. Python may lie in a folder closed to other users,
    so the process gets a view of it, and of the compiled code, in a mount namespace of its own."""
    names = re.search(r"(?m)^AmbientCapabilities=(.*)", UNIT.read_text())[1].lower().split()
    capabilities = "-all," + ",".join(name.replace("cap_", "+") for name in names)
    views = {
        "python": sys.base_prefix,
        "site": sysconfig.get_path("purelib"),
        "source": Path(flowjury.__file__).parents[1],
        "cache": os.environ.get("FLOWJURY_CACHE") or platformdirs.user_cache_dir("flowjury"),
    }
    script = f"cd {folder};"
    for name, path in views.items():
        script += (
            f"mkdir -p {name} {(path := shlex.quote(str(path)))}; mount -r --bind {path} {name};"
        )
    script += f"""export PYTHONPATH=$PWD/source:$PWD/site LD_LIBRARY_PATH=$PWD/python/lib HOME=$PWD
        export FLOWJURY_CACHE=$PWD/cache
        exec setpriv --reuid {NOBODY} --regid {NOBODY} --clear-groups \\
            --no-new-privs --pdeathsig KILL \\
            --bounding-set {capabilities} --inh-caps {capabilities} --ambient-caps {capabilities} \\
            $PWD/python/bin/python3.{sys.version_info.minor} -m flowjury "$@" """
    return "unshare", "--mount", "sh", "-ec", script, "sh"


def test_it_captures_and_blocks_without_root_and_a_lift_needs_no_sensor():
    with tempfile.TemporaryDirectory() as name, sealed() as net:
        os.chown(folder := Path(name), NOBODY, NOBODY)
        drill.serve_logins(net.sensor)
        watch = Watch(net.sensor, folder, "on", flowjury=as_the_unit_runs_it(folder))
        status = Path(f"/proc/{watch.process.pid}/status").read_text()
        assert f"Uid:\t{NOBODY}\t{NOBODY}" in status
        assert "CapEff:\t0000000000003000" in status
        guess(net.attacker, net.sensor.address)
        await_block(net.sensor, net.attacker.address)
        assert watch.stop().troubles == []
        assert is_shut_out(net.attacker, net.sensor.address)

        lifted = drill.flowjury(net.sensor, "blocks", "lift", "--all", "--store", watch.store)
        assert lifted == (0, f"Lifted the block of {net.attacker.address}.\n", "")
        assert log_in(net.attacker, net.sensor.address) == 230
