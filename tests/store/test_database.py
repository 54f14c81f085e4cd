"""Opening a store: one of 0.1.0, and one that cannot be written."""

import contextlib
import gzip
import json
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

from flowjury.console.access import Access
from flowjury.errors import InputError
from flowjury.store import incidents
from flowjury.store.database import VERSION, open_store
from testing.console import TOKEN, staged
from testing.craft import write
from testing.needs import unavailable
from testing.scenes import beacon

RELEASED = Path(__file__).parents[1] / "releases" / "0.1.0" / "store.db.gz"
LEFT_BEHIND = [(), ("-wal",), ("-wal", "-shm")]


def released(folder, name="a store?#%.db"):
    folder.mkdir()
    (folder / name).write_bytes(gzip.decompress(RELEASED.read_bytes()))
    return folder / name


def connected(path):
    return contextlib.closing(sqlite3.connect(path, isolation_level=None))


def killed(tmp_path, migrated, suffixes):
    """A store as a killed sensor leaves it. In its -wal file, every flow count has become 77."""
    live, store = released(tmp_path / "live"), released(tmp_path / "left")
    with open_store(live) if migrated else connected(live) as db:
        if not migrated and sqlite3.sqlite_version_info < (3, 37):
            db.execute("PRAGMA writable_schema = ON")
            db.execute("PRAGMA user_version = 1")  # a commit that needs no table
        else:
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            db.execute("UPDATE bodies SET body = json_set(body, '$.flows', 77)")
        for suffix in ("", *suffixes):
            shutil.copy(f"{live}{suffix}", f"{store}{suffix}")
    return store


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_migrated_store_is_like_a_new_one(tmp_path):
    def shape(db):
        assert db.execute("PRAGMA integrity_check").fetchone()[0] == "ok"
        assert db.execute("PRAGMA user_version").fetchone()[0] == VERSION
        assert not db.execute("SELECT 1 FROM sqlite_schema WHERE sql LIKE '%STRICT%'").fetchall()
        query = "SELECT * FROM sqlite_schema AS s, pragma_table_info(s.name) ORDER BY s.name, cid"
        return [(row[1], *row[5:]) for row in db.execute(query)]

    with (
        open_store(released(tmp_path / "old")) as old,
        open_store(tmp_path / "new", create=True) as new,
    ):
        assert shape(old) == shape(new)
        assert [sensor for (sensor,) in old.execute("SELECT sensor FROM incidents")] == [""] * 3


@pytest.mark.parametrize("suffixes", LEFT_BEHIND)
@pytest.mark.parametrize("migrated", [False, True])
def test_a_read_only_store_is_read_whole_and_left_alone(
    cli, read_only, tmp_path, migrated, suffixes
):
    store = killed(tmp_path, migrated, suffixes)
    before, twin = contents(store.parent), shutil.copytree(store.parent, tmp_path / "twin")
    listing = ("incidents", "list", "--all", "--json")
    listed = list(map(json.loads, cli(*listing, "--store", twin / store.name).out.splitlines()))
    ids = [incident["id"] for incident in listed]
    commands = [listing, ("incidents", "show", *ids), ("incidents", "rules"), ("blocks", "list")]
    expected = [cli(*command, "--store", twin / store.name).out for command in commands]
    with read_only(store.parent):
        assert [cli(*command, "--store", store).out for command in commands] == expected
        refused = cli("incidents", "confirm", *ids, "--store", store)
    assert (refused.status, "it is read-only" in refused.err) == (2, True)
    assert all(expected)
    assert contents(store.parent) == before


@pytest.mark.parametrize("suffixes", LEFT_BEHIND[1:])
def test_a_read_only_mount_shows_the_last_commits(tool, tmp_path, suffixes):
    store, unshare = killed(tmp_path, True, suffixes), [tool("unshare"), "--map-root-user", "-m"]
    if subprocess.run([*unshare, "true"], check=False).returncode:
        unavailable("a mount namespace cannot be made")
    script = 'mount --bind -o ro "$0" "$0" && exec "$@"'
    listing = [sys.executable, "-m", "flowjury", "incidents", "list", "--json", "--store", store]
    printed = subprocess.check_output([*unshare, "sh", "-c", script, store.parent, *listing])
    assert {json.loads(line)["flows"] for line in printed.splitlines()} == {77}


def test_the_console_and_extract_read_a_read_only_store(cli, read_only, tmp_path):
    store, capture = released(tmp_path / "old"), write(tmp_path / "in.pcap", beacon())
    found = json.loads(cli("detect", capture, "--json").out.splitlines()[0])["id"]
    with read_only(store.parent), staged(store, Access(TOKEN)) as stage:
        page = f"/incidents/{stage.get('/').listed[0]}"
        assert {stage.get(path).status for path in (page, "/hosts", "/rules", "/map")} == {200}
        refusal = stage.post(page, do="confirm", note="Ask Kim")
        assert "it is read-only" in refusal.text
        assert "Ask Kim</textarea>" in refusal.html
        output = ("--incident", found, "-o", tmp_path / "out.pcap")
        assert cli("extract", capture, *output, "--store", store).status == 0
        for command in "detect", "watch":
            assert "it is read-only" in cli(command, capture, "--store", store).err


def test_a_write_during_a_read_without_locks_is_noticed(read_only, tmp_path):
    store = killed(tmp_path, True, ())
    with contextlib.ExitStack() as reading:
        with read_only(store.parent):
            reader = reading.enter_context(open_store(store))
        with open_store(store) as writer:
            writer.execute("DELETE FROM incidents")
        incidents.count(reader, incidents.Filter())
        with pytest.raises(InputError, match="written while it was being read"):
            reading.close()


def test_a_false_alarm_of_an_old_store_ends_with_its_rule(cli, tmp_path):
    store = released(tmp_path / "old")
    origin = json.loads(cli("incidents", "rules", "--json", "--store", store).out.split("\n")[0])
    cli("incidents", "forget", 1, "--store", store)
    with open_store(store) as db:
        assert incidents.get(db, origin["origin"]).status == "open"
