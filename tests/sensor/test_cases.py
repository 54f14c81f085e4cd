"""A case through a sensor's revisions, verdicts, outputs and restarts."""

import json
from dataclasses import replace

import pytest

from flowjury.cli.watch import _Lines
from flowjury.detection.incidents.eve import eve_alert
from flowjury.errors import InputError
from flowjury.sensor.blocking import safety_checks
from flowjury.sensor.outputs import syslog
from flowjury.sensor.settings import SensorSettings
from flowjury.store import blocks, incidents, verdicts
from flowjury.store.database import open_store
from testing.craft import CLIENT
from testing.infections import REMOTE, calls_home, download
from testing.played import play, stored
from testing.scenes import OUTSIDE, scan, sessions

CASE = "compromised_host"
CASES = incidents.Filter(kind=CASE)


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store.db"


def verdict(store, kind, attack):
    def give():
        with open_store(store) as db:
            wanted = incidents.Filter(kind=kind, statuses=incidents.EVERY_STATUS)
            (ours,) = incidents.find(db, wanted)
            verdicts.take_back(db, ours) if attack is None else verdicts.give(db, ours, attack, 0)

    return give


def chatter(*times):
    return [p for time in times for p in sessions(1, 0, [b"a"], start=time, src="10.5.0.1")]


def test_watch_prints_a_case_when_it_opens_and_when_it_rises(store, capsys):
    told = []
    play(store, calls_home(count=60) + scan(start=3000), 200, told=told)
    lines = _Lines()
    for incident in told:
        lines.print(incident)
    out = capsys.readouterr().out.splitlines()
    (case,) = stored(store, CASES)
    own = [line for line in out if f"{case.id} {CASE}: {CLIENT} looks compromised" in line]
    assert [line.split()[2] for line in own] == ["medium", "high"]
    assert "Next: Take the host off" in own[0]
    members = [line for line in out if line not in own and " withdrawn " not in line]
    assert {line.rpartition(". ")[2] for line in members} == {f"Part of case {case.id}."}


@pytest.mark.parametrize(
    ("kind", "packets"), [("beaconing", calls_home()), ("malware_download", download())]
)
def test_a_case_is_withdrawn_without_its_member_and_comes_back(store, kind, packets):
    events = {3000: verdict(store, kind, False), 4200: verdict(store, kind, None), 5400: list}
    told = [r for r in play(store, packets, 300, events) if r["kind"] == CASE]
    assert [r["withdrawn"] for r in told[-3:]] == [False, True, False]
    assert {r["id"] for r in told} == {case.id for case in stored(store, CASES)}


def test_a_verdict_between_two_runs_reaches_the_outputs(store):
    play(store, calls_home(), 600)
    verdict(store, "beaconing", False)()
    told = play(store, chatter(3000, 3600), 600)
    assert [r["withdrawn"] for r in told if r["kind"] == CASE] == [True]


def test_a_dismissed_case_opens_again_for_another_infection(store):
    packets = calls_home() + download(4500)
    play(store, packets, 500, {3000: verdict(store, CASE, False)})
    assert [case.targets for case in stored(store, CASES)] == [(REMOTE,)]


def test_a_case_keeps_its_id_over_a_restart_and_closes_when_its_host_is_quiet(store):
    play(store, download(), 600)
    (first,) = stored(store, CASES)
    play(store, calls_home(start=600), 600)
    (grown,) = stored(store, CASES)
    assert (grown.id, set(grown.targets)) == (first.id, {OUTSIDE, REMOTE})
    told = play(store, chatter(50_000, 100_000, 150_000) + download(200_000), 25_000)
    assert not any(r["withdrawn"] for r in told)
    assert sorted(len(case.targets) for case in stored(store, CASES)) == [1, 2]


def test_a_case_fits_the_outputs_and_only_an_analyst_blocks_for_it(store):
    play(store, download(), 600)
    (case,) = stored(store, CASES)
    metadata = eve_alert(case)["alert"]["metadata"]
    assert metadata["flowjury_members"] == list(case.members)
    assert {(type(v), type(s)) for v in metadata.values() for s in v} == {(list, str)}
    text = syslog._text(replace(case, reason="é" * 3000, techniques=("T1499.001",) * 30))
    assert (len(text) <= 1700, json.loads(text)["next_step"]) == (True, case.next_step)
    with pytest.raises(InputError, match="blocks nobody by itself"):
        SensorSettings(store=store, blocking={"kinds": [CASE]})
    with open_store(store) as db:
        blocks.request(db, REMOTE, case.id, 0)
        assert safety_checks.cleared(db) == {}
