"""A store that takes nothing for a while. `test_watch` has a disk that is really full."""

import json
import sqlite3

import pytest

from flowjury.sensor.outputs import OutputSettings
from flowjury.store import flows, health, incidents, outbox
from flowjury.store.database import open_store
from testing.played import play, standing, stored
from testing.scenes import scan
from testing.testbed import wait_for

CROWD = [p for n in range(4) for p in scan(range(1, 200), 0.5, f"10.3.3.{n + 1}", start=20 * n)]


@pytest.fixture
def store(tmp_path):
    with open_store(tmp_path / "store.db", create=True):
        return tmp_path / "store.db"


@pytest.fixture
def other(store):
    connection = sqlite3.connect(store, isolation_level=None)
    yield connection
    connection.close()


def alerts(eve):
    found = [json.loads(line)["alert"] for line in eve.read_text().split("\n")[:-1]]
    return [(alert["metadata"]["flowjury_id"][0], alert["rev"]) for alert in found]


def test_a_named_sensor_catches_up_too(store, other):
    events = {30: lambda: other.execute("BEGIN IMMEDIATE"), 120: lambda: other.execute("COMMIT")}
    told = [r for r in play(store, CROWD, events=events, sensor="branch") if not r["withdrawn"]][-1]
    (kept,) = stored(store)
    assert (kept.key, kept.revision) == (f"{told['id']}@branch", told["revision"])


@pytest.mark.parametrize("locked", [0, 30])
def test_a_locked_store_silences_nothing_and_catches_up(store, other, tmp_path, locked):
    eve, told = tmp_path / "eve.json", []

    def release():
        assert any(incident.withdrawn for incident in told)
        wait_for(lambda: dict(alerts(eve)) == {i.id: i.revision for i in told})
        other.execute("COMMIT")

    events = {locked: lambda: other.execute("BEGIN IMMEDIATE"), 120: release}
    revisions = play(store, CROWD, events=events, told=told, outputs=OutputSettings(eve=eve))
    assert standing(revisions) == standing(play(tmp_path / "free.db", CROWD))
    with open_store(store) as db:
        for incident in {incident.id: incident for incident in told}.values():
            kept = incidents.get(db, incident.id)
            assert kept.incident.as_json() == incident.as_json()
            assert len(flows.of_incident(db, kept.number))
        assert not outbox.backlog(db)
    assert alerts(eve) == list(dict.fromkeys(alerts(eve)))
    assert len({(i.id, i.revision) for i in told}) == len(told)
    assert not list(tmp_path.glob("*.unsaved"))


def test_numbers_that_a_sensor_could_not_store_are_not_given_again(store, other, monkeypatch):
    monkeypatch.setattr("flowjury.sensor.loop._LAST_PATIENCE_MS", 1)
    other.execute("BEGIN IMMEDIATE")
    told = []
    with pytest.raises(Exception, match="locked"):
        play(store, scan(range(1, 60), 0.5), told=told)
    assert told[-1].flows == 59
    other.execute("COMMIT")
    again = play(store, scan(range(1, 90), 0.5))
    assert (again[0]["id"], again[0]["revision"]) == (told[-1].id, told[-1].revision + 1)
    assert [incident.revision for incident in stored(store)] == [again[-1]["revision"]]


def test_what_waits_is_bounded_and_still_reported(store, other, monkeypatch):
    monkeypatch.setattr("flowjury.sensor.state.unsaved.MOST_UNSAVED", 2)
    scans = [p for n in range(5) for p in scan(src=f"10.4.{n}.1", dst=f"10.5.{n}.1", start=40 * n)]
    events = {0: lambda: other.execute("BEGIN IMMEDIATE"), 300: lambda: other.execute("COMMIT")}
    assert len(standing(play(store, scans, 20, events))) == 5
    with open_store(store) as db:
        assert health.latest(db).evictions["incidents"] >= 5 - len(stored(store)) == 3


def test_a_report_that_cannot_be_written_stops_nothing(store):
    class Full(list):
        def append(self, _):
            raise OSError(28, "No space left on device")

    play(store, scan(), told=Full())
    assert len(stored(store)) == 1
