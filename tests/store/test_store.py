import json
import sqlite3
from dataclasses import replace

import pytest

from flowjury.detection.samples import ALARM_FLOWS, ATTACK, NORMAL
from flowjury.errors import InputError
from flowjury.store import database, flows, incidents, outbox
from flowjury.store.database import open_store, transaction
from flowjury.store.incidents import Filter
from flowjury.store.retention import Retention, prune
from testing.craft import CLIENT, START, write
from testing.scenes import beacon, scan, sessions

DAY = 86400
PACKETS = scan(range(1, 200)) + beacon(start=100) + sessions(5, 9, [b"a", b"b"], src="10.0.0.7")


@pytest.fixture
def printed(cli, tmp_path):
    capture = write(tmp_path / "in.pcap", PACKETS)
    result = cli("detect", capture, "--store", tmp_path / "store.db", "--json")
    return [json.loads(line) for line in result.out.splitlines()]


@pytest.fixture
def store(printed, tmp_path):
    return tmp_path / "store.db"


def dump(path):
    with open_store(path) as db:
        tables = ("incidents", "bodies", "flows", "recent", "revisions")
        rows = [list(map(tuple, db.execute(f"SELECT * FROM {table}"))) for table in tables]
        return rows, list(map(tuple, db.execute("SELECT minute, flows, packets FROM traffic")))


def test_detect_stores_what_it_prints(store, printed):
    with open_store(store) as db:
        found = [stored.incident.as_json() for stored in incidents.find(db, Filter(severity="low"))]
        assert db.execute("SELECT sum(packets) FROM traffic").fetchone()[0] == len(PACKETS)
    assert sorted(map(json.dumps, found)) == sorted(map(json.dumps, printed))
    assert not store.stat().st_mode & 0o007


def test_reading_a_capture_twice_changes_nothing(cli, store):
    before = dump(store)
    assert cli("detect", store.with_name("in.pcap"), "--store", store).status == 0
    assert dump(store) == before


def test_samples_are_bounded_and_keep_features_and_names(store):
    with open_store(store) as db:
        scanned, calls = (
            flows.of_incident(db, incidents.find(db, Filter(kind=kind))[0].number)
            for kind in ("port_scan", "beaconing")
        )
        recent = flows.recent(db)
    assert len(set(scanned["dst_port"])) == len(scanned) == ALARM_FLOWS
    assert set(scanned["fwd_packets"]) == {1}
    assert {calls.spell(name) for name in calls["name"]} == {"c2.example.co.uk"}
    assert set(recent["judged"][recent["dst_port"] == 2222]) == {NORMAL}
    assert set(recent["judged"][recent["dst_port"] < 200]) >= {ATTACK}


@pytest.mark.parametrize(
    ("wanted", "kinds"),
    [
        (Filter(host=CLIENT), {"port_scan", "beaconing", "compromised_host"}),
        (Filter(host="203.0.113.9"), {"beaconing", "compromised_host"}),
        (Filter(host="' OR 1 --"), set()),
        (Filter(since=START + 50), {"beaconing", "compromised_host"}),
        (Filter(until=START + 50), {"port_scan", "compromised_host"}),
        (Filter(host=CLIENT, grouped=True), {"compromised_host"}),
        (Filter(kind="port_scan", grouped=True), {"port_scan"}),
        (Filter(statuses=("dismissed",)), set()),
    ],
)
def test_filters(store, wanted, kinds):
    with open_store(store) as db:
        assert {stored.incident.kind for stored in incidents.find(db, wanted)} == kinds
        assert incidents.count(db, wanted) == len(kinds)


def test_retention_spares_verdicts_and_what_an_output_is_owed(store):
    with open_store(store) as db, transaction(db):
        model = incidents.find(db, Filter(kind="port_scan"))[0].incident
        db.execute("DELETE FROM incidents")
        ages = {"new": 1, "old": 91, "judged": 91, "owed": 91, "unwanted": 91, "low": 8}
        numbers = {}
        for name, age in ages.items():
            incident = replace(model, id=name, severity="low" if name == "low" else "high")
            numbers[name], _ = incidents.save(db, incident, (100 - age) * DAY)
        db.execute("INSERT INTO verdicts VALUES (NULL, ?, 1, '', '', 0)", [numbers["judged"]])
        outbox.add(db, numbers["owed"], ["webhook"])
        outbox.add(db, numbers["unwanted"], ["syslog"])
        prune(db, Retention(), ["webhook"], 100 * DAY)
        assert {name for (name,) in db.execute("SELECT id FROM incidents")} == {
            "new",
            "judged",
            "owed",
        }
        prune(db, Retention(incidents=2), ["webhook"], 100 * DAY)
        assert {name for (name,) in db.execute("SELECT id FROM incidents")} == {"judged", "owed"}
        assert db.execute("SELECT count(*) FROM bodies").fetchone()[0] == 2
        assert not db.execute("SELECT count(*) FROM flows").fetchone()[0]


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("CREATE TABLE theirs (x)", "other program's database"),
        ("PRAGMA user_version = 99", "version 99; upgrade"),
        (None, "not a database"),
    ],
)
def test_other_files_are_refused_untouched(tmp_path, script, cause):
    path = tmp_path / "other"
    if script:
        sqlite3.connect(path).executescript(script).connection.close()
    else:
        path.write_text("a letter that took all day\n" * 10)
    before = path.read_bytes()
    with pytest.raises(InputError, match=cause), open_store(path, create=True):
        pass
    assert path.read_bytes() == before


def test_a_migration_happens_whole_or_not_at_all(store, tmp_path, monkeypatch):
    before, step = dump(store), tmp_path / "step.sql"
    monkeypatch.setattr(database, "MIGRATIONS", (*database.MIGRATIONS, step))
    monkeypatch.setattr(database, "VERSION", database.VERSION + 1)
    step.write_text("DELETE FROM flows;\nnot SQL;\n")
    with pytest.raises(InputError, match="syntax error"):
        dump(store)
    step.write_text("CREATE TABLE later (x);\n")
    assert dump(store) == before
    with open_store(store) as db:
        assert not db.execute("SELECT * FROM later").fetchall()
