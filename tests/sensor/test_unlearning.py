"""What an analyst allows, or takes back, is not learned as normal."""

import pytest

from flowjury.detection.allow.rules import AllowRule
from flowjury.store import benign_sample, flows, incidents, rules, verdicts
from flowjury.store.database import open_store
from testing.craft import write
from testing.played import play, stored
from testing.scenes import scan, sessions
from tests.detection.test_anomalies import office, uploads

BACKUP, SCANNER, OTHER = 7001, 7002, 7003  # the ports that their traffic goes to
TRAFFIC = [
    *sessions(5, 3, [b"a", b"b"], BACKUP, src="10.0.0.7"),
    *scan([SCANNER, *range(1, 30)], src="10.0.0.8"),
    *sessions(5, 3, [b"a", b"b"], OTHER, src="10.0.0.9"),
]


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store.db"


def ports(store, read=flows.recent):
    with open_store(store) as db:
        return set(read(db)["dst_port"]) & {BACKUP, SCANNER, OTHER}


@pytest.mark.parametrize("command", ["detect", "watch"])
@pytest.mark.parametrize("sampled_before", [False, True])
def test_traffic_that_a_file_allows_is_not_sampled(cli, store, tmp_path, command, sampled_before):
    allow = tmp_path / "allow.toml"
    allow.write_text('[[allow]]\nsource = "10.0.0.7"\n[[allow]]\nkind = "port_scan"')
    if sampled_before:
        play(store, TRAFFIC)
        assert ports(store) == {BACKUP, SCANNER, OTHER}
    later = [(time + 90_000, packet) for time, packet in TRAFFIC]
    cli(command, write(tmp_path / "in.pcap", later), "--store", store, "--allow", allow)
    assert ports(store) == {OTHER}


@pytest.mark.parametrize("read", [benign_sample.for_baseline, benign_sample.unsuspected])
def test_a_rule_in_the_store_holds_with_no_sensor_running(store, read):
    play(store, TRAFFIC)
    with open_store(store) as db:
        rules.add_allow(db, AllowRule(source="10.0.0.7"), None, 0)
        rules.add_allow(db, AllowRule(kind="port_scan"), None, 0)
    assert ports(store, read) == {OTHER}


def test_the_profile_follows_verdicts_both_ways_and_across_restarts(cli, store, tmp_path):
    baseline = tmp_path / "baseline"
    cli("baseline", write(tmp_path / "quiet", office(0)), "-o", baseline)

    def alarms_on(day, event=lambda: None):
        start = day * 90_000
        packets = office(day, start, 1) + uploads(f"10.0.2.{day}", start + 200)
        play(store, packets, 60, {start + 30: event}, models=[baseline], jurors=["profile"])
        return [i.id for i in stored(store) if i.is_alarm and f"10.0.2.{day}" in i.sources]

    def decide(attack):
        with open_store(store) as db:
            found = incidents.get(db, first)
            verdicts.take_back(db, found) if attack is None else verdicts.give(db, found, attack, 0)

    (first,) = alarms_on(1)
    assert not alarms_on(2, lambda: decide(False))
    assert not alarms_on(3)
    assert alarms_on(4, lambda: decide(None))
    decide(False)
    assert not alarms_on(5)
    decide(True)
    assert alarms_on(6)
