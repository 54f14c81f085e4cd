import gzip
import json
import os
import sys
import time
from contextlib import closing
from functools import partial

import pytest

from flowjury.errors import InputError
from flowjury.packets.capture import CaptureReader
from flowjury.readers.traffic import Traffic
from flowjury.sensor.sources import open_source
from testing import craft
from testing.craft import CLIENT, SERVER, START, pcap, session, udp
from testing.testbed import wait_for

COLUMNS = ("flow_id", "clock", "opens", "closes", "state", "all_packets")
PACKETS = sorted(packet for n in range(40) for packet in session(n * 1.7, 1000 + n, step=0.6))
PCAP = pcap(PACKETS)
PCAPNG = b"".join(
    [craft.section(), craft.interface(101)]
    + [craft.packet_block(0, round((START + t) * 1e6), data) for t, data in PACKETS]
)


def table(batches):
    return [row for f in batches for row in zip(*(f[c].tolist() for c in COLUMNS), strict=True)]


def to_the_end(source):
    batches = []
    while not source.ended:
        batches += source.poll(1)
    return table([*batches, *source.finish()])


@pytest.fixture
def recorded(tmp_path):
    (tmp_path / "whole.pcap").write_bytes(PCAP)
    return table(Traffic(tmp_path / "whole.pcap"))


@pytest.fixture
def piped(monkeypatch):
    """A source on standard input, and the pipe's other end."""
    reading, writing = os.pipe()
    with os.fdopen(reading) as stdin, os.fdopen(writing, "wb", 0) as pipe:
        monkeypatch.setattr(sys, "stdin", stdin)
        with closing(open_source("-")) as source:
            yield source, pipe


@pytest.mark.parametrize("data", [PCAP, PCAPNG, gzip.compress(PCAP)], ids=["pcap", "ng", "gz"])
def test_an_old_stream_gives_the_records_of_its_file(piped, recorded, data, monkeypatch):
    monkeypatch.setattr("flowjury.sensor.sources.pipe.HELD_SECONDS", -100)  # a tick would show
    (source, pipe), batches = piped, []
    for part in (data[:7], data[7:1001], data[1001:]):
        pipe.write(part)
        batches += source.poll(0.1) + source.poll(0.1)
    pipe.close()
    assert table(batches) + to_the_end(source) == recorded
    assert (source.health().packets, source.position()) == (len(PACKETS), {})


@pytest.mark.parametrize("skew", [-20, 20])
def test_a_live_stream_ticks_while_it_is_quiet(piped, skew, monkeypatch):
    monkeypatch.setattr("flowjury.sensor.sources.pipe.HELD_SECONDS", 0.1)
    source, pipe = piped
    sent = time.monotonic()
    pipe.write(pcap([(int(time.time()) + 0.9 + skew - START, udp(CLIENT, 1, SERVER, 9))]))
    assert table(wait_for(lambda: source.poll(1))) == [(0, 2, True, False, 0, 1)]
    assert time.monotonic() - sent >= 1.2
    assert not source.ended


@pytest.mark.parametrize("offset", [-300, 3600])
def test_a_stray_in_a_live_stream_waits_for_the_next_packet(piped, offset, monkeypatch):
    monkeypatch.setattr("flowjury.sensor.sources.pipe.DOUBT_SECONDS", 0)
    (source, pipe), now, batches = piped, time.time() - START, []
    packets = session(now - 20, 1000, talk=(b"a", b"b") * 4, step=1)
    stray = now + offset, udp(CLIENT, 1, SERVER, 9)
    for part in (pcap(packets[:-2]), pcap([stray])[24:], pcap(packets[-2:])[24:]):
        pipe.write(part)
        batches += source.poll(0.1) + source.poll(0.1)
    pipe.close()
    closed = [row[-1] for row in table(batches) + to_the_end(source) if row[3]]
    assert sorted(closed) == [1, len(packets)]


def test_packets_after_a_silence_are_not_held_for_ever(piped, monkeypatch):
    monkeypatch.setattr("flowjury.sensor.sources.pipe.DOUBT_SECONDS", 0.1)
    source, pipe = piped
    pipe.write(pcap(session(0, 1000) + session(900, 1001)))
    assert table(wait_for(lambda: source.poll(1)))[0][0] == 0
    assert source.health().packets == 16


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"12:00:00.1 IP 10.0.0.1.80 > 10.0.0.2.99: Flags [S]\n", "not a pcap"),
    ],
    ids=["empty", "text"],
)
def test_a_bad_stream_is_named(piped, data, cause):
    source, pipe = piped
    pipe.write(data)
    pipe.close()
    with pytest.raises(InputError, match=f"standard input: .*{cause}"):
        to_the_end(source)


def test_what_came_before_damage_is_kept(tmp_path, recorded):
    (tmp_path / "bad.pcap").write_bytes(PCAP + b"\xff" * 99)
    source = open_source(str(tmp_path / "bad.pcap"))
    assert to_the_end(source) == recorded
    with pytest.raises(InputError, match=f"damaged after {len(PACKETS)} packets"):
        source.close()


def test_a_file_resumes_where_it_stopped(tmp_path, recorded, monkeypatch):
    path, rows, position = tmp_path / "whole.pcap", [], None
    for chunk in (1000, 3333, 5000):
        monkeypatch.setattr(
            "flowjury.sensor.sources.pipe.CaptureReader", partial(CaptureReader, chunk)
        )
        with closing(open_source(str(path), position)) as source:
            rows += table(source.poll(5) + source.finish())
            position = json.loads(json.dumps(source.position()))
    assert 0 < len(rows) < len(recorded)
    with closing(open_source(str(path), position)) as source:
        assert rows + to_the_end(source) == recorded
    assert to_the_end(open_source(str(path), source.position())) == []
    path.write_bytes(pcap(PACKETS[:1]))
    assert len(to_the_end(open_source(str(path), source.position()))) == 2
