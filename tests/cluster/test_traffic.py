"""Archives give the same records on a cluster as in one process."""

import gzip
import itertools
import logging
import random
import struct

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from flowjury.cli.demo import CAPTURE
from flowjury.cluster import captures, logs, pieces
from flowjury.cluster.traffic import SpreadTraffic
from flowjury.errors import InputError
from flowjury.flows.meter import MAX_FLOWS
from flowjury.packets.names import NameBook
from flowjury.pipeline.tabulation import flow_frames
from flowjury.readers.traffic import Traffic
from tests import craft
from tests.readers.samples import cells, zeek_text

DNS, ROUTER = "10.0.0.53", "10.0.0.254"


def busy_network(seed, count=400):
    """Flows that overlap and reuse ports, with all that ties one flow to another."""
    rng, packets = random.Random(seed), []
    for number in range(count):
        now, port = rng.uniform(0, 400), rng.randrange(40000, 40040)
        client, server = f"10.0.1.{rng.randrange(4)}", f"192.0.2.{rng.randrange(6)}"
        name = f"h{rng.randrange(50)}.site{rng.randrange(3)}.example"
        datagram = craft.udp(client, port, server, 5000, bytes(40))
        talk = (craft.hello(name.encode()) if number % 3 else b"ask", b"reply")
        step = rng.choice([0.01, 0.9, 20])
        halves = (datagram[20:44], 0x2000), (datagram[44:], 3)
        fragments = [craft.ip(client, server, 17, half, number % 9, at) for half, at in halves]
        packets += rng.choice(
            [
                craft.session(now, port, 443, talk, client, server, step)[rng.randrange(3) :],
                [
                    (now, craft.udp(client, port, DNS, 53, craft.dns(name))),
                    (now + step, craft.udp(DNS, 53, client, port, craft.dns(name, 1, server))),
                ],
                [(now, datagram), (now + 4 * step, craft.icmp(ROUTER, client, 3, datagram[:28]))],
                zip((now, now + step), rng.sample(fragments, 2), strict=True),
                [(now, b"not a packet")],
            ]
        )
    return sorted(packets, key=lambda packet: packet[0])


def rotated(packets, files, seed=0):
    cuts = [0, *sorted(random.Random(seed).sample(range(len(packets)), files - 1)), None]
    return [craft.pcap(packets[a:b]) for a, b in itertools.pairwise(cuts)]


def taps(packets):
    """The two directions of a link, each rotated at moments of its own."""
    sides = [[p for p in packets if (p[1][12:13] == b"\n") == out] for out in (True, False)]
    return rotated(sides[0], 5) + rotated(sides[1], 4, seed=1)


def with_bad_clock(packets):
    """Times that go back a little and a lot within files, and packets that have none."""
    blocks = [craft.section(), craft.interface(101)]
    for number, (time, data) in enumerate(packets[:300]):
        time += craft.START - 1000 - (number > 150) * 500 - (number % 7 == 0) * 3
        blocks.append(craft.packet_block(0, round(time * 1e6), data))
        if number % 50 == 1:
            blocks.append(craft.block(3, struct.pack("<I", len(data)) + data))
    return [b"".join(blocks), *rotated(packets[300:], 3)]


def ragged(packets):
    first, second, third = rotated(packets, 3)
    return [gzip.compress(first), craft.pcap([]), second[:-5], third]


def archive(folder, files):
    """Names are in no useful order."""
    for number, content in enumerate(files):
        (folder / f"{number * 7 % 100:02}").write_bytes(content)
    return [folder]


def everything(traffic, midway=lambda: None):
    slots = []

    def batches():
        for flows in traffic:
            slots.append(flows["slot"])
            if len(slots) == 2:
                midway()
            yield flows

    frame = pl.concat(flow_frames(traffic, batches(), None, snapshots=True))
    frame = frame.with_columns(slot=np.concatenate(slots))
    return frame, (traffic.packets, traffic.flows, traffic.notes())


def assert_same(paths, workers, midway=lambda: None):
    (found, said), (wanted, meant) = (
        everything(SpreadTraffic(paths, workers), midway),
        everything(Traffic(paths)),
    )
    assert_frame_equal(found, wanted, check_exact=True)
    assert said == meant
    return found


@pytest.fixture(autouse=True)
def small_steps(monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_FRAMES", 200)
    monkeypatch.setattr(captures, "ROUND_PIECES", 3)


@pytest.fixture
def fell_back(caplog):
    caplog.set_level(logging.INFO, "flowjury")
    return lambda: [note for note in caplog.messages if "one process" in note]


@pytest.mark.parametrize(
    "cut", [lambda p: rotated(p, 12), lambda p: rotated(p, 1), taps, with_bad_clock, ragged]
)
def test_captures_give_the_same_records(cut, workers, tmp_path, fell_back):
    frame = assert_same(archive(tmp_path, cut(busy_network(0))), workers)
    assert not fell_back()
    assert frame["name"].n_unique() > 20 and frame["fragments"].max() > 1
    errors = frame.filter(record="close", src=ROUTER)
    assert 0 < errors["unprovoked_errors"].sum() < errors["fwd_packets"].sum()


def test_any_number_of_shards_will_do(workers, tmp_path):
    workers.count = 7
    assert_same(archive(tmp_path, rotated(busy_network(1), 4)), workers)


def test_captures_with_no_packets(workers, tmp_path):
    assert not list(SpreadTraffic(archive(tmp_path, [craft.pcap([])] * 2), workers))


def test_a_worker_killed_midway_changes_nothing(workers, kill_a_worker, tmp_path, fell_back):
    left = []

    def kill():
        left.append(len(workers._client.who_has()))
        kill_a_worker()

    assert_same(archive(tmp_path, rotated(busy_network(2), 45)), workers, kill)
    assert left[0] > 0 and not fell_back()


def test_a_full_table_is_left_to_one_process(workers, tmp_path, monkeypatch, fell_back):
    monkeypatch.setattr(pieces, "PIECE_FRAMES", 1 << 18)
    one = craft.pcap([(500, craft.udp("1.0.0.0", 1, craft.SERVER, 2))])
    flood = np.tile(np.frombuffer(one[24:], np.uint8), (MAX_FLOWS + 9, 1))
    flood[:, 29:32] = np.arange(len(flood), dtype=">u4").view(np.uint8).reshape(-1, 4)[:, 1:]
    paths = archive(tmp_path, [*rotated(busy_network(3), 4), one[:24] + flood.tobytes()])
    columns = ("flow_id", "slot", "clock", "closes", "source_flows_1m")
    found, wanted = (
        (np.hstack([[flows[name] for name in columns] for flows in traffic]), traffic.notes())
        for traffic in (SpreadTraffic(paths, workers), Traffic(paths))
    )
    np.testing.assert_array_equal(found[0], wanted[0])
    assert found[1] == wanted[1] and "evicted" in found[1][1]
    assert "200,000 flows are open" in fell_back()[0]


@pytest.mark.parametrize(
    ("files", "most", "why"),
    [(17, 1000, "too many files cover the same time"), (2, 50, "a file has over 50 packets")],
)
def test_so_are_awkward_archives(files, most, why, workers, tmp_path, monkeypatch, fell_back):
    monkeypatch.setattr(pieces, "MOST_SKIPPED", most)
    packets = busy_network(4, 60)
    assert_same(archive(tmp_path, [craft.pcap(packets[n::files]) for n in range(files)]), workers)
    assert why in fell_back()[0]


def test_forgotten_names_are_counted(workers, tmp_path, monkeypatch):
    monkeypatch.setattr(NameBook, "text", lambda book, name: "")
    packets = craft.session(0, 4000, talk=[craft.hello(b"a.example")])
    _, (*_, notes) = everything(SpreadTraffic(archive(tmp_path, [craft.pcap(packets)]), workers))
    assert notes == ["Names forgotten, which one process may still have known: 1."]


def zeek_logs():
    files = []
    for hour in range(4):
        now, labels = craft.START + hour * 3600, ["Benign", "Scan", "Flood"][hour % 3 :]
        flows = "ts,uid,id.orig_h,id.orig_p,id.resp_h,id.resp_p,proto,duration,conn_state,label\n"
        for n in range(30):
            ends = f"10.0.0.{n % 3},{4000 + n},192.0.2.{n % 4},443"
            flows += f"{now + n * 150},C{hour}x{n},{ends},tcp,2,SF,{labels[n % len(labels)]}\n"
        names = f"ts,uid,query,answers\n{now},D{hour},h{hour}.example,192.0.2.{hour}\n"
        hellos = f"ts,uid,server_name\n{now + 150},C{hour}x1,tls{hour}.example\n"
        kinds = {"conn": flows, "dns": names, "ssl": hellos}
        files += [zeek_text(cells(text), path).encode() for path, text in kinds.items()]
    return files


@pytest.mark.parametrize("most_rows", [1000, 10])
def test_logs_give_the_same_records(most_rows, workers, tmp_path, monkeypatch, fell_back):
    monkeypatch.setattr(logs, "MOST_ROWS", most_rows)
    frame = assert_same(archive(tmp_path, zeek_logs()), workers)
    assert frame["name"].n_unique() == 9 and frame["label"].n_unique() == 3
    assert len(fell_back()) == (4 if most_rows == 10 else 0)


@pytest.mark.parametrize("name", ["zeek/rita_beacon/2024-04-20", "suricata", "argus", "nfdump"])
def test_public_logs_give_the_same_records(name, workers, shared):
    assert_same([shared / "logs" / name], workers)


@pytest.mark.parametrize(
    "content", [gzip.decompress(CAPTURE.read_bytes()), zeek_logs()[0]], ids=len
)
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda path: path.unlink(), "cannot read it .No such file.*: all need it at /"),
        (lambda path: path.write_bytes(path.read_bytes()[:-1]), "has another file at /"),
        (lambda path: path.write_bytes(path.read_bytes()[::-1]), "has another file at /"),
    ],
)
def test_a_worker_that_does_not_see_the_file_says_so(content, change, cause, workers, tmp_path):
    traffic = SpreadTraffic(archive(tmp_path, [content]), workers)
    change(tmp_path / "00")
    with pytest.raises(InputError, match=f"00: a worker on .* {cause}"):
        list(traffic)


def test_damage_is_reported_as_in_one_process(workers, tmp_path):
    first, second = rotated(busy_network(5, 20), 2)
    paths, errors = archive(tmp_path, [first + b"\xff" * 16, second]), []
    for traffic in (Traffic(paths), SpreadTraffic(paths, workers)):
        with pytest.raises(InputError, match="damaged after") as caught:
            list(traffic)
        errors.append(str(caught.value))
    assert errors[0] == errors[1]
