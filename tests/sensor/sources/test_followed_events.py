import json
import random

import pytest

from flowjury.sensor.sources import open_source, tail
from testing.event_logs import eve, row, tsv, zeek_json


def lookups(numbers):
    return [row(10 * n, {"query": "a.example", "qtype_name": "A"}, n) for n in numbers]


def follow(path, position=None):
    source = open_source(str(path), position)
    source.events = {"dns"}
    return source


def restarted(source):
    position = json.loads(json.dumps(source.position()))
    source.close()
    return follow(source.name, position)


def ports(source):
    return [port for _ in range(3) for b in source.poll(0) for port in b["src_port"].tolist()]


@pytest.mark.parametrize(
    "write",
    [
        lambda numbers: tsv(lookups(numbers), "dns"),
        lambda numbers: zeek_json(lookups(numbers)),
        lambda numbers: "".join(eve(n, "dns", {"rrname": "a"}, n) + "\n" for n in numbers),
    ],
    ids=["zeek", "json", "eve"],
)
def test_events_alone_over_a_restart_and_a_rotation(tmp_path, write):
    log = tmp_path / "some.log"
    log.write_text(write([1, 2]))
    source = follow(tmp_path)
    assert (ports(source), source.health().trouble) == ([1, 2], "")
    log.write_text(write([1, 2, 3]))
    log.rename(tmp_path / "some.log.1")
    log.write_text(write([4]))
    source = restarted(source)
    assert ports(source) == [3, 4]
    source.events = set()
    log.write_text(write([4, 5]))
    assert ports(source) == []
    source.close()


@pytest.mark.parametrize("seed", range(2))
def test_a_backlog_comes_in_step_and_once_whenever_the_sensor_stops(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(tail, "CHUNK_BYTES", 900)
    numbers = {"dns": list(range(1, 60)), "conn": list(range(1, 60, 4))}
    flows = [row(10 * n, {"proto": "udp", "conn_state": "SF"}, n) for n in numbers["conn"]]
    (tmp_path / "conn.log").write_text(tsv(flows, "conn"))
    (tmp_path / "dns.log").write_text(tsv(lookups(numbers["dns"]), "dns"))
    source, rng, found = follow(tmp_path), random.Random(seed), {"dns": [], "conn": []}
    for _ in range(16):
        for batch in source.poll(0):
            found[batch.event] += batch["src_port"].tolist()
            assert len(set((batch["clock"] - 10 * batch["src_port"]).round())) == 1
        source = restarted(source) if rng.random() < 0.4 else source
    source.close()
    assert found == numbers
