import json
from pathlib import Path

import pytest

from flowjury.store import health, incidents, open_incidents, verdicts
from flowjury.store.database import open_store
from testing.craft import CLIENT, START, write
from testing.played import play, standing, stored
from testing.scenes import ATTACKS, SSH_FAILURE, scan, sessions

BASELINE = Path(__file__).parents[1] / "releases" / "0.1.0" / "baseline.model"
ONE_BY_ONE = [
    p for n in range(4) for p in scan(range(1, 200), 0.5, f"10.3.3.{n + 1}", start=20 * n)
]
SCENES = {
    **{name: ATTACKS[name][1] for name in ("spraying", "spoofed SYNs", "slow headers")},
    **{name: ATTACKS[name][1] for name in ("long DNS names", "beacon with jitter")},
    "a crowd that gathers": ONE_BY_ONE,
    "two scans, hours apart": scan() + scan(start=20_000),
}


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store.db"


@pytest.mark.parametrize("name", SCENES)
def test_the_incidents_that_stand_are_those_of_detect(name, cli, store, tmp_path):
    packets = SCENES[name]
    step = max(6, max(time for time, _ in packets) / 40)
    detected = cli("detect", write(tmp_path / "in.pcap", packets), "--json").out.splitlines()
    expected = standing(map(json.loads, detected))
    assert expected
    assert standing(play(store, packets, step)) == expected
    assert {incident.id for incident in stored(store)} == set(expected)


def test_revisions_count_up_and_grow_rarer(store):
    told = play(store, scan(range(1, 1200), gap=0.5))
    assert [r["revision"] for r in told] == list(range(1, len(told) + 1))
    assert 4 < len(told) < 10
    assert told[0]["flows"] < 30
    assert told[-1]["flows"] == 1199


def test_sources_that_join_a_crowd_are_withdrawn(store):
    told = play(store, ONE_BY_ONE)
    assert [r["sources"] for r in told if r["withdrawn"]] == [["10.3.3.2"]]
    assert [incident.source_count for incident in stored(store)] == [4]


@pytest.mark.parametrize(("packets", "sources"), [(ONE_BY_ONE, [4]), (ONE_BY_ONE[:199], [])])
def test_a_false_alarm_hides_its_own_growth_but_not_those_who_join_it(store, packets, sources):
    def dismiss():
        with open_store(store) as db:
            (ours,) = incidents.find(db, incidents.Filter())
            verdicts.give(db, ours, False, 0)

    play(store, packets, events={18: dismiss})
    assert [incident.source_count for incident in stored(store)] == sources


def test_a_crowd_that_never_rests_is_cut_off_on_time(store, monkeypatch):
    monkeypatch.setattr("flowjury.sensor.revisions._FOLDED_SECONDS", 100)
    busy = [p for n in range(3) for p in scan(range(1, 400), 0.5, f"10.3.3.{n + 1}")]
    play(store, busy, jurors=["signatures"])
    first, second = sorted(stored(store), key=lambda incident: incident.first_seen)
    assert first.last_seen.timestamp() < START + 135
    assert (first.source_count, second.source_count) == (3, 3)
    assert first.flows + second.flows >= len(busy)


def test_an_attack_that_spans_a_restart_is_one_incident(store):
    first = play(store, sessions(12, 3, SSH_FAILURE))
    second = play(store, sessions(12, 3, SSH_FAILURE, start=300))
    (incident,) = stored(store)
    assert second[0]["revision"] == first[-1]["revision"] + 1
    assert (incident.id, incident.flows, incident.source_count) == (first[0]["id"], 24, 1)


def test_a_restart_alone_revises_nothing_though_it_cannot_explain_all(store, monkeypatch):
    told = play(store, scan(range(1, 300)), models=[BASELINE], jurors=["profile"])
    assert told[-1]["factors"]
    monkeypatch.setattr("flowjury.sensor.revisions._EXPLAINED", 0)
    later = play(store, scan([1], start=90, src="10.6.6.6"), models=[BASELINE], jurors=["profile"])
    assert told[-1]["id"] not in {revision["id"] for revision in later}


def test_an_attack_long_after_a_restart_is_another_and_the_first_leaves_the_ledger(store):
    play(store, scan())
    play(store, scan(start=200_000), events={200_100: lambda: None})
    assert [incident.flows for incident in stored(store)] == [20, 20]
    with open_store(store) as db:
        starts = [kept.record["incident"]["first_seen"] for kept in open_incidents.load(db)]
    assert min(starts) >= (START + 200_000) * 10**9


def test_a_retired_incident_leaves_no_repeat_behind(store):
    chatter = [
        p for n in range(1, 60) for p in sessions(1, 0, [b"a"], start=3600 * n, dst=f"10.5.0.{n}")
    ]
    told = play(store, ATTACKS["SSH guessing"][1] + scan() + chatter, step=1800)
    assert sorted(r["kind"] for r in told if r["revision"] == 1) == [
        "password_guessing",
        "port_scan",
    ]


def test_changed_rules_load_while_an_incident_goes_on(store, tmp_path):
    allow = tmp_path / "allow.toml"
    allow.write_text("")
    events = {20: lambda: allow.write_text('[[allow]]\nsource = "10.7.7.7"')}
    packets = scan(range(1, 121), gap=0.5) + scan(src="10.7.7.7", start=50)
    play(store, packets, events=events, allow=allow)
    assert [(i.sources, i.flows, i.port_count) for i in stored(store)] == [((CLIENT,), 120, 120)]


def test_a_broken_file_leaves_the_jury_seated_and_is_named(store, tmp_path):
    allow = tmp_path / "allow.toml"
    allow.write_text("")
    play(store, scan() + scan(start=40, src="10.0.0.9"), events={9: allow.unlink}, allow=allow)
    assert len(stored(store)) == 2
    with open_store(store) as db:
        assert health.latest(db).troubles == [
            f"The jury stays as it was: {allow}: No such file or directory"
        ]


@pytest.mark.parametrize("row", ["{", '{"source": ["nowhere"]}'])
def test_a_damaged_rule_in_the_store_is_named_and_can_be_removed(cli, store, row):
    def damage():
        with open_store(store) as db:
            db.execute("INSERT INTO allow_rules (number, rule, made) VALUES (7, ?, 0)", [row])

    assert play(store, scan(start=20) + scan([1], src="10.0.0.9"), events={6: damage})
    with open_store(store) as db:
        assert "allow rule 7: cannot be read" in health.latest(db).troubles[0]
    assert cli("incidents", "forget", 7, "--store", store).status == 0
