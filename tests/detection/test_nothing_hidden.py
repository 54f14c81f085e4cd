"""From packets to the store: no finding erases another, and no party goes missing."""

import json

import pytest

from flowjury.store import flows, incidents
from flowjury.store.database import open_store
from testing.craft import CLIENT, SERVER, session, tcp, write
from testing.scenes import OUTSIDE, SSH_FAILURE, scan, sessions, spoofed, syn_flood

HOME = "--home", SERVER
MINE = """[[signature]]
kind = "knock"
flows = "dst_port > 0"
scope = ["src"]
rank = 10
[[signature.trigger]]
when = "dst_port == 7"
severity = "{}"
sentence = "{{sources}} knocked."
"""


def alarms(found):
    return sorted((i["kind"], i["severity"]) for i in found if i["severity"] != "low")


def stored(cli, *arguments):
    return [json.loads(line) for line in cli("incidents", *arguments, "--json").out.splitlines()]


def guess(source, count, start):
    return sessions(count, 5, SSH_FAILURE, 22, start=start, src=source)


def break_in(start):
    login = session(start + 200, 45000, 22, SSH_FAILURE + [bytes(40)] * 200, OUTSIDE, step=1)
    return guess(OUTSIDE, 30, start) + login


@pytest.mark.parametrize("start", [0.1, 5], ids=["during", "after"])
@pytest.mark.parametrize(("open_ports", "severity"), [([3], "high"), ([], "medium")])
def test_a_scan_is_told_beside_a_flood(cli, tmp_path, start, open_ports, severity):
    packets = syn_flood(600) + scan(range(1, 60), open_ports=open_ports, start=start)
    store = "--store", tmp_path / "db"
    cli("detect", write(tmp_path / "in", packets), *store)
    found = {i["kind"]: i for i in stored(cli, "list", *store)}
    assert alarms(found.values()) == [("port_scan", severity), ("syn_flood", "medium")]
    assert found["port_scan"]["sources"] == [CLIENT]
    with open_store(store[1]) as db:
        assert len(flows.of_incident(db, incidents.get(db, found["port_scan"]["id"]).number))


def test_a_users_signature_outlives_a_built_in_one_of_higher_rank(cli, detect, tmp_path):
    mine = tmp_path / "mine.toml"
    mine.write_text(MINE.format("high"))
    assert alarms(detect(scan(), "--signatures", mine)) == [
        ("knock", "high"),
        ("port_scan", "medium"),
    ]
    mine.write_text(MINE.format("medium"))
    shown = cli("detect", write(tmp_path / "in", scan()), "--signatures", mine).out
    assert "Also reported as knock." in shown


@pytest.mark.parametrize(
    ("rule", "hidden"),
    [
        (f'target = "{SERVER}"\nport = 22', False),
        (f'address = "{SERVER}"', False),
        ('source = "0.0.0.0/0"', False),
        (f'source = "{OUTSIDE}"', True),
        (f'address = "{OUTSIDE}"', True),
        (f'port = 22\n[[allow]]\nsource = "{OUTSIDE}"', True),
    ],
)
def test_only_a_rule_that_names_the_source_hides_a_success(detect, tmp_path, rule, hidden):
    (tmp_path / "allow").write_text(f'[[allow]]\nkind = "password_guessing"\n{rule}')
    options = *HOME, "--allow", tmp_path / "allow"
    assert alarms(detect(guess(OUTSIDE, 30, 0), *options)) == []
    expected = [] if hidden else [("password_guessing", "high")]
    assert alarms(detect(break_in(0), *options)) == expected


def test_allowing_the_usual_noise_hides_no_break_in(cli, tmp_path):
    store = "--store", tmp_path / "db"
    noise = [p for n in range(40) for p in guess(spoofed(n), 8, 50 * n)]
    cli("detect", write(tmp_path / "noise", noise), *HOME, *store)
    (usual,) = stored(cli, "list", *store)
    cli("detect", write(tmp_path / "before", break_in(200_000)), *HOME, *store)
    allowed = cli("incidents", "dismiss", usual["id"], "--allow", *store)
    assert "any source" in allowed.out + allowed.err
    cli("detect", write(tmp_path / "after", break_in(400_000)), *HOME, *store)
    assert alarms(stored(cli, "list", *store)) == [("password_guessing", "high")] * 2


def test_the_busiest_are_listed_and_any_party_is_found(cli, tmp_path):
    store = "--store", tmp_path / "db"
    late = [(2 + n / 1000, tcp(OUTSIDE, 2000 + n, SERVER, 80, "S")) for n in range(9)]
    early = [(n / 900, tcp(spoofed(n), 999, SERVER, 80, "S")) for n in range(900)]
    cli("detect", write(tmp_path / "in", early + late), *store)
    (flood,) = stored(cli, "list", *store)
    assert (flood["sources"][0], len(flood["sources"]), flood["source_count"]) == (OUTSIDE, 32, 901)
    for host in (0, 31, 32, 899):
        assert stored(cli, "list", "--host", spoofed(host), *store) == [flood]
    assert stored(cli, "list", "--host", spoofed(900), *store) == []


@pytest.mark.parametrize("seconds", [100, 190], ids=["some guesses", "all but the login"])
def test_the_fuller_record_stays(cli, tmp_path, seconds):
    store, packets = ("--store", tmp_path / "db"), break_in(0)
    part = write(tmp_path / "part", [packet for packet in packets if packet[0] < seconds])
    cli("detect", part, *HOME, *store)
    cli("detect", write(tmp_path / "whole", packets), *HOME, *store)
    (whole,) = stored(cli, "list", *store)
    cli("incidents", "confirm", whole["id"], *store)
    cli("detect", part, *HOME, *store)
    assert whole["severity"] == "high"
    assert stored(cli, "list", *store) == [whole | {"status": "confirmed"}]


def test_a_sensor_starts_with_a_rule_for_anomalies_and_still_samples(cli, tmp_path):
    (tmp_path / "allow").write_text('[[allow]]\nkind = "anomaly"')
    capture, store = write(tmp_path / "in", sessions(5, 9, [b"ask", b"reply"])), tmp_path / "db"
    result = cli("watch", capture, "--allow", tmp_path / "allow", "--store", store)
    assert result.status == 0, result.err
    with open_store(store) as db:
        assert len(flows.recent(db))
