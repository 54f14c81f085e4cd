"""Stray times and many files lose nothing, and a true step of the clock is still one."""

import random
import resource

import numpy as np
import pytest
from polars.testing import assert_frame_equal

from flowjury.packets.capture import CaptureReader
from flowjury.readers.traffic import Traffic
from testing import craft
from testing.craft import START, pcap, session, udp

YEAR = 365 * 86400
CALLS = [packet for n in range(40) for packet in session(n * 61.5, 4000 + n)]
SLOW = session(0.5, 999, talk=(b"a", b"b") * 60, step=19)
TRAFFIC = sorted(CALLS + SLOW)


def with_strays(offsets, every, run=1, first=30):
    packets = []
    for number, (time, data) in enumerate(TRAFFIC):
        if number >= first and (number - first) % every == 0:
            offset = offsets[number // every % len(offsets)]
            stray = (
                udp("10.9.9.1", 123, "10.9.9.2", 123, b"%d %d" % (number, n)) for n in range(run)
            )
            packets += [(time + offset + n * 1e-4, data) for n, data in enumerate(stray)]
        packets.append((time, data))
    return packets


def calls(*captures, **options):
    frame, metering = craft.records(*captures, **options)
    closed = frame.filter(record="close", transport="tcp").sort("start")
    return closed.select("start", "duration", "fwd_packets", "source_flows_1h"), metering


@pytest.fixture(scope="module")
def plain():
    return calls(pcap(TRAFFIC))[0]


STRAYS = {
    "early, again and again": with_strays([-300], 40),
    "ahead, again and again": with_strays([300], 40),
    "years ahead": with_strays([3 * YEAR], 40),
    "in 1970": with_strays([1 - START], 7),
    "of every kind": with_strays([-300, YEAR, 4000, -YEAR, 900], 11, run=3),
    "thousands early": with_strays([-3600], 1000, run=3000),
    "thousands ahead": with_strays([3600], 1000, run=3000),
    "a busier interface": with_strays([YEAR], 1, run=3),
    "first, and early": with_strays([-YEAR], 40, first=0),
    "first, and ahead": with_strays([YEAR], 40, first=0),
}


@pytest.mark.parametrize("case", STRAYS)
def test_strays_cost_neither_context_nor_open_flows(case, plain):
    found, metering = calls(pcap(STRAYS[case]))
    assert_frame_equal(found, plain, rel_tol=0.02)
    assert metering.clock.jumps == case.startswith("first")
    assert any("stray time" in note for note in metering.notes())


@pytest.mark.parametrize("offset", [-300, 4000, YEAR])
def test_strays_at_the_ends_of_rotated_files_and_in_merged_ones(offset, plain):
    packets = with_strays([offset], 40, first=40)
    rotated = packets[:40], packets[40:82], packets[82:]  # a stray starts one, and ends it
    for parts in (rotated, (packets[::2], packets[1::2])):
        assert_frame_equal(calls(*map(pcap, parts), chunk=700)[0], plain, rel_tol=0.02)


def times_of(packets, chunk=1 << 20):
    batches = CaptureReader(chunk).read([craft.capture(pcap(packets))])
    return np.concatenate([batch.packets["time"] for batch in batches])


@pytest.mark.parametrize("step", [-YEAR, -1000, -100, 1000, YEAR])
def test_a_true_step_keeps_its_times(step):
    packets = TRAFFIC[:200] + [(time + step, data) for time, data in TRAFFIC[200:]]
    wanted = [START * 10**9 + round(time * 1e6) * 1000 for time, _ in packets]
    assert times_of(packets).tolist() == wanted


def test_captures_that_share_a_step_stay_side_by_side():
    packets = TRAFFIC[:200] + [(time - YEAR, data) for time, data in TRAFFIC[200:]]
    found, metering = craft.records(pcap(packets), pcap(packets, nano=True))
    assert_frame_equal(found, craft.records(pcap(packets))[0])
    assert metering.clock.jumps == 1


@pytest.mark.parametrize("seed", range(6))
def test_any_times_are_mended_alike_in_any_chunks(seed):
    rng = random.Random(seed)
    offsets = [0] * rng.choice([1, 5, 30]) + [-70, 50, 70, -5000, 5000, YEAR]
    packets = [(time + rng.choice(offsets), data) for time, data in TRAFFIC]
    assert times_of(packets, rng.randint(60, 900)).tolist() == times_of(packets).tolist()


@pytest.mark.parametrize("files", [32, 400])
def test_files_of_one_moment_give_what_their_merger_gives(files):
    packets = sorted(p for n in range(files) for p in session(n * 1e-4, 4000 + n, step=40))
    parts = [pcap(packets[n::files]) for n in range(files)]
    assert_frame_equal(craft.records(*parts, chunk=200)[0], craft.records(pcap(packets))[0])


def test_more_files_than_the_process_may_open_at_first(tmp_path):
    for n in range(150):
        craft.write(tmp_path / f"{n}.pcap", session(n * 1e-3, n, talk=(bytes(9000),) * 16, step=5))
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (100, limits[1]))
    try:
        traffic = Traffic(tmp_path)
        list(traffic)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert (traffic.flows, traffic.notes()) == (150, [])
