"""The blocker with a real store and real nftables, inside a test host."""

import json
import logging
import time
from ipaddress import ip_address, ip_network
from types import SimpleNamespace

import pytest

from flowjury.core.config import parse_settings
from flowjury.errors import InputError
from flowjury.sensor.blocking import Blocker, BlockSettings, nftables, protected_addresses
from flowjury.sensor.blocking.blocker import CHECK_SECONDS
from flowjury.sensor.blocking.commands import CommandError
from flowjury.store import blocks
from flowjury.store.database import open_store
from testing.alarms import ATTACKER, dismiss, stored_alarm
from testing.drill import ruleset
from testing.testbed import sealed

OTHER, SIX = "203.0.113.67", "2001:db8:2::66"
LOGS = SimpleNamespace(is_capture=False, ended=False, local_networks=[ip_network("192.0.2.0/28")])


@pytest.fixture(scope="module")
def hosts(tool):
    tool("nft")
    with sealed(ipv6=True) as net:
        net.sensor.run(
            "ip addr add 192.0.2.130/25 dev eth0; ip addr add 2001:db8:9::2/64 dev eth0;"
            "ip route add 198.18.0.0/24 via 192.0.2.131 table 7;"
            "ip route add 198.18.1.0/24 nexthop via 192.0.2.132 nexthop via 192.0.2.133;"
            "ip route add 2001:db8:8::/64 via 2001:db8:9::1;"
            "ip addr add 192.0.2.40 peer 192.0.2.41 dev eth0"
        )
        yield net


@pytest.fixture
def host(hosts, tmp_path, monkeypatch):
    stub, behind = tmp_path / "resolv.conf", tmp_path / "resolved.conf"
    stub.write_text("# nameserver 203.0.113.66\nnameserver 127.0.0.53\n")
    behind.write_text("nameserver 198.51.100.53\r\nnameserver 2001:db8:5::53%eth0\n")
    monkeypatch.setattr(protected_addresses, "RESOLVER_FILES", (stub, behind, tmp_path / "absent"))
    monkeypatch.setattr(protected_addresses, "RESOLVED", tmp_path / "absent")
    hosts.sensor.run("nft", "flush", "ruleset")
    with hosts.sensor.inside():
        yield hosts.sensor


@pytest.fixture
def db(host, tmp_path):
    with open_store(tmp_path / "s.db", create=True) as db:
        yield db


def blocker(mode="on", **settings):
    return Blocker(BlockSettings(mode=mode, **settings), LOGS)


def ask(db, *addresses, **changes):
    incident = stored_alarm(db, **{"sources": addresses} | changes)
    for address in addresses:
        blocks.request(db, address, incident.id, time.time())
    return incident


def blocked(db, *addresses, **settings):
    ask(db, *addresses)
    (made := blocker(**settings)).act(db, time.time())
    return made


def outcomes(db):
    return {b.address: (b.state, b.remark) for b in reversed(blocks.find(db))}


def later():
    return time.time() + CHECK_SECONDS


def test_requests_are_carried_out_logged_and_capped(db, host, caplog):
    with caplog.at_level(logging.INFO, "flowjury"):
        made = blocked(db, ATTACKER, SIX, OTHER, cap=2, seconds=30 * 86400)
    assert outcomes(db) == {
        ATTACKER: ("active", ""),
        SIX: ("active", ""),
        OTHER: ("refused", "the cap of 2 is reached"),
    }
    assert f"{ATTACKER} timeout 30d" in ruleset(host) and f"{SIX} timeout 30d" in ruleset(host)
    assert OTHER not in ruleset(host)
    assert caplog.text.count("password_guessing: It guessed passwords.") == 3
    made.act(db, later())
    assert made.troubles() == ["Blocking: the cap of 2 is reached."]


@pytest.mark.parametrize(
    ("address", "why"),
    [
        ("198.51.100.200", "never-block list"),
        ("192.0.2.130", "own address"),
        ("2001:db8:9::2", "own address"),
        ("10.9.0.1", "gateway"),
        ("192.0.2.131", "gateway"),
        ("192.0.2.133", "gateway"),
        ("192.0.2.41", "gateway"),
        ("2001:db8:9::1", "gateway"),
        ("198.51.100.53", "resolver"),
        ("2001:db8:5::53", "resolver"),
        ("127.0.0.9", "no address of a remote host"),
        ("224.0.0.251", "no address of a remote host"),
        ("255.255.255.255", "no address of a remote host"),
        ("fe80::1", "no address of a remote host"),
    ],
)
def test_what_is_never_blocked(db, host, address, why):
    blocked(db, address, never=["198.51.100.192/26"], spare_home=False)
    state, remark = outcomes(db)[address]
    assert state == "refused" and why in remark
    assert ruleset(host) == ""


@pytest.mark.parametrize(
    ("address", "incident", "settings", "why"),
    [
        ("192.168.1.5", {}, {}, "it is a home host"),
        ("192.0.2.5", {}, {}, "it is a home host"),
        (ATTACKER, {"kind": "reflection_ddos"}, {}, "reflectors are bystanders"),
        (ATTACKER, {"sources": (OTHER,)}, {}, "it has no part in the incident"),
        (ATTACKER, {}, {"mode": "off"}, "blocking is off"),
    ],
)
def test_refusals(db, host, address, incident, settings, why):
    ask(db, address, **incident)
    blocker(**settings).act(db, time.time())
    assert (outcomes(db), ruleset(host)) == ({address: ("refused", why)}, "")


def test_a_request_that_waited_for_days_is_refused(db):
    ask(db, ATTACKER)
    blocker().act(db, time.time() + 86400)
    assert outcomes(db) == {ATTACKER: ("refused", "no sensor took it up in time")}


def test_servers_behind_systemd_resolved(host, tmp_path, monkeypatch):
    said = "Global: 9.9.9.9#dns.example\nLink 2 (eth0): 192.0.2.53:853 [2001:db8::53]:853%2"
    real = protected_addresses.run
    monkeypatch.setattr(
        protected_addresses, "run", lambda *a: said if a[0] == "resolvectl" else real(*a)
    )
    monkeypatch.setattr(protected_addresses, "RESOLVED", tmp_path)
    assert protected_addresses.find_protected().keys() >= set(
        map(ip_address, ["9.9.9.9", "192.0.2.53", "2001:db8::53"])
    )


def test_a_blocked_address_that_becomes_a_resolver_is_let_go(db, host, tmp_path):
    made = blocked(db, ATTACKER)
    (tmp_path / "resolv.conf").write_text(f"nameserver {ATTACKER}\n")
    made.act(db, later())
    assert outcomes(db) == {ATTACKER: ("lifted", "it is a resolver of this machine")}
    assert ATTACKER not in ruleset(host)


def allow(db, _):
    db.execute("INSERT INTO allow_rules (rule, made) VALUES ('{}', 0)")
    db.execute("UPDATE incidents SET hidden_by = 1")


@pytest.mark.parametrize(
    ("change", "why"),
    [
        (dismiss, "its incident is dismissed"),
        (allow, "its incident is allowed"),
        (lambda db, _: blocks.ask_to_lift(db, None, time.time()), "an analyst lifted it"),
    ],
)
def test_an_analysts_word_lifts_a_block_at_once(db, host, change, why):
    made = blocked(db, ATTACKER)
    change(db, blocks.find(db)[0].origin)
    made.act(db, time.time())
    assert outcomes(db) == {ATTACKER: ("lifted", why)}
    assert ATTACKER not in ruleset(host)


@pytest.mark.parametrize("mode", ["off", "dry-run"])
def test_turning_it_off_lifts_what_is_left(db, host, mode):
    blocked(db, ATTACKER)
    blocker(mode).act(db, time.time())
    assert outcomes(db) == {ATTACKER: ("lifted", f"blocking is now {mode}")}
    assert ATTACKER not in ruleset(host)


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("damage", ["flush ruleset", "flush table inet flowjury"])
def test_the_firewall_is_put_back_with_the_time_that_is_left(db, host, damage, restart):
    made = blocked(db, ATTACKER, seconds=700)
    host.run("nft", *damage.split())
    (blocker(seconds=700) if restart else made).act(db, blocks.find(db)[0].until - 60)
    assert f"{ATTACKER} timeout 1m " in ruleset(host)
    assert ruleset(host).count(" drop") == 4


def test_other_tables_and_other_sensors_are_left_alone(db, host, tmp_path):
    host.run("nft", "add", "table", "inet", "mine")
    first = blocked(db, ATTACKER)
    with open_store(tmp_path / "other.db", create=True) as other:
        blocked(other, OTHER)
    blocks.ask_to_lift(db, None, time.time())
    first.act(db, time.time())
    assert [text in ruleset(host) for text in ("mine", OTHER, ATTACKER)] == [True, True, False]


@pytest.mark.parametrize("state", ["requested", "active"])
@pytest.mark.parametrize(
    "address", ["0.0.0.0/0", "10.9.0.1", "::ffff:10.9.0.1", "2001:db8::1%x }; add table ip t", ""]
)
def test_rows_that_no_sensor_wrote_are_checked(db, host, state, address):
    asked = ask(db, ATTACKER)
    now = time.time()
    blocks.add(db, blocks.Block(0, address, asked.id, "sensor", "", state, "", now, now + 60))
    db.execute("INSERT INTO state VALUES ('nftables', ?)", [json.dumps("x; add table ip t")])
    blocker().act(db, now)
    assert outcomes(db)[address][0] in ("refused", "lifted")
    assert ruleset(host).count("table") == ruleset(host).count("expires") == 1
    assert ATTACKER in ruleset(host)


def test_no_row_blocks_for_longer_than_the_settings_say(db, host):
    now = time.time()
    blocks.add(db, blocks.Block(0, ATTACKER, "", "sensor", "", "active", "", now, float("inf")))
    blocker(seconds=60).act(db, now)
    assert f"{ATTACKER} timeout 1m " in ruleset(host)


def fail(*_, **__):
    raise CommandError("`nft` needs root or CAP_NET_ADMIN")


def test_a_block_is_not_called_lifted_until_it_is(db, host, monkeypatch):
    made = blocked(db, ATTACKER)
    blocks.ask_to_lift(db, ATTACKER, time.time())
    with monkeypatch.context() as broken:
        broken.setattr(nftables, "run", fail)
        made.act(db, time.time())
        with pytest.raises(InputError, match="needs root or CAP_NET_ADMIN"):
            blocker()
    assert outcomes(db)[ATTACKER][0] == "lifting" and "CAP_NET_ADMIN" in made.troubles()[0]
    made.act(db, later())
    assert (outcomes(db)[ATTACKER][0], made.troubles()) == ("lifted", [])


def test_nothing_is_blocked_while_the_gateways_are_unknown(db, host, monkeypatch):
    made = blocker()
    ask(db, ATTACKER)
    monkeypatch.setattr(protected_addresses, "run", fail)
    made.act(db, time.time())
    assert (outcomes(db), ruleset(host)) == ({ATTACKER: ("requested", "")}, "")
    assert "no new blocks" in made.troubles()[0]


def test_a_store_that_cannot_be_written_lets_go_but_takes_nobody(db, host, tmp_path):
    made = blocked(db, ATTACKER)
    ask(db, OTHER, number=2)
    (tmp_path / "resolv.conf").write_text(f"nameserver {ATTACKER}\n")
    db.execute("PRAGMA query_only = ON")
    made.act(db, time.time())
    assert "expires" not in ruleset(host) and "the store cannot be used" in made.troubles()[0]
    db.execute("PRAGMA query_only = OFF")
    made.act(db, time.time())
    assert OTHER in ruleset(host) and not made.troubles()


def test_an_idle_blocker_runs_no_program(db, monkeypatch):
    (made := blocker()).act(db, time.time())
    for module in (nftables, protected_addresses):
        monkeypatch.setattr(module, "run", fail)
    made.act(db, later())
    assert made.troubles() == []


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('kinds = ["reflection_ddos"]', "bystanders"),
        ('never = ["example.org"]', "never: 'example.org' does not appear"),
        ("seconds = 0", "seconds: "),
        ('mode = "yes"', "mode: "),
    ],
)
def test_bad_settings(text, said):
    with pytest.raises(InputError, match=said):
        parse_settings(text.encode(), "f", BlockSettings)


def test_the_commands_list_and_lift(db, host, cli, tmp_path):
    blocked(db, ATTACKER, SIX, "10.1.1.1")
    ask(db, OTHER, number=2, reason="[red]\x1b[2J")
    store = "--store", tmp_path / "s.db"
    listed = cli("blocks", "list", *store)
    assert "3 blocks. 1 ended" in listed.out and r"[red]\x1b[2J" in listed.out
    assert "No sensor is running" in listed.err
    rows = map(json.loads, cli("blocks", "list", "--all", "--json", *store).out.splitlines())
    assert [row["state"] for row in rows] == ["requested", "active", "active", "refused"]

    assert cli("blocks", "lift", SIX.upper(), *store).out == f"Lifted the block of {SIX}.\n"
    assert SIX not in ruleset(host) and ATTACKER in ruleset(host)
    assert cli("blocks", "lift", SIX, *store).err == f"{SIX} is not blocked.\n"
    rows = map(json.loads, cli("blocks", "lift", "--all", "--json", *store).out.splitlines())
    assert {r["address"]: r["outcome"] for r in rows} == {ATTACKER: "lifted", OTHER: "cancelled"}
    assert "expires" not in ruleset(host)
    for wrong in ([], ["--all", SIX], ["10.0.0.0/8"]):
        assert cli("blocks", "lift", *wrong, *store).status == 2


def test_a_lift_without_the_right_says_that_it_waits(db, host, cli, tmp_path, monkeypatch):
    blocked(db, ATTACKER)
    monkeypatch.setattr(nftables, "run", fail)
    done = cli("blocks", "lift", ATTACKER, "--store", tmp_path / "s.db")
    assert (done.status, done.out) == (2, f"{ATTACKER} is still blocked.\n")
    assert "CAP_NET_ADMIN" in done.err and outcomes(db)[ATTACKER][0] == "lifting"
