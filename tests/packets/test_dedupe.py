"""The same traffic counts once, and what was really sent again counts each time."""

import struct

import pytest
from polars.testing import assert_frame_equal

from flowjury.packets.capture import CaptureReader
from flowjury.packets.dedupe import SKIP_REASON
from testing import craft
from testing.craft import CLIENT, SERVER, ethernet, pcap, session, tcp, udp
from tests.pipeline.test_properties import DEMO, detect, frames_of

TALK = sorted(
    packet
    for n in range(20)
    for packet in [
        *session(n, 4000 + n, 443, talk=(craft.hello(b"example.org"), b"reply"), step=0.003),
        *session(n + 0.001, 4000 + n, src="fd00::1", dst="fd00::2", step=0.003),
        (n + 0.5, udp(CLIENT, 53000, SERVER, 53, craft.dns(f"host{n}.example.org"))),
    ]
)
FRAMED = [(time, ethernet(data)) for time, data in TALK]


def routed(data):
    """The frame after a router: other MAC addresses, a VLAN tag, TTL and checksum."""
    data = bytearray(data)
    if data[14] >> 4 == 4:
        data[22], data[24] = data[22] - 1, data[24] + 1
    else:
        data[21] -= 1
    return b"\2" * 12 + b"\x81\0\0\7" + data[12:]


def mirrored(packets, delay, change=bytes, copies=1):
    more = [(t + delay * n, change(data)) for t, data in packets for n in range(1, copies + 1)]
    return sorted(packets + more, key=lambda packet: packet[0])


def pcapng(packets, link):
    blocks = (craft.packet_block(0, craft.START * 10**6 + round(t * 1e6), d) for t, d in packets)
    return craft.section() + craft.interface(link) + b"".join(blocks)


def kept(packets, link=101):
    reader = CaptureReader()
    count = sum(len(batch.packets) for batch in reader.read([craft.capture(pcap(packets, link))]))
    assert count + reader.skipped.get(SKIP_REASON, 0) == reader.packets == len(packets)
    return count


@pytest.fixture(scope="module")
def plain():
    return craft.records(pcap(TALK))[0]


DOUBLED = {
    "at once": [pcap(mirrored(FRAMED, 0), 1)],
    "2 ms later": [pcap(mirrored(FRAMED, 0.002), 1)],
    "routed": [pcap(mirrored(FRAMED, 0.03, routed), 1)],
    "beside its pcapng": [pcap(TALK, nano=True), pcapng(FRAMED, 1)],
    "a short snap length first": [pcap(TALK, snap=60), pcapng(TALK, 101)],
    "overlapping in part": [pcap(TALK[:250]), pcapng(FRAMED[100:], 1)],
}


@pytest.mark.parametrize("case", DOUBLED)
def test_copies_change_no_record_and_are_counted(case, plain):
    found, metering = craft.records(*DOUBLED[case], chunk=3000)
    assert_frame_equal(found, plain)
    copies = metering.reader.packets - len(TALK)
    assert metering.notes() == [f"Packets skipped: {copies} copies of other packets."]


def test_a_doubled_capture_has_the_same_incidents():
    doubled = DEMO[:24] + b"".join(frame * 2 for frame in frames_of(DEMO))
    assert detect([doubled]) == detect([DEMO]) != []


@pytest.mark.parametrize("ends", [(CLIENT, SERVER), ("fd00::1", "fd00::2")])
@pytest.mark.parametrize("doubled", [False, True])
def test_retransmissions_and_duplicate_acks_are_no_copies(ends, doubled):
    src, dst = ends
    packets = session(0, 4000, src=src, dst=dst, step=0.02)[:5]
    packets += [(0.1 + n * 1e-4, tcp(src, 4000, dst, 80, "A", seq=4, ack=9)) for n in range(4)]
    packets += [(time, tcp(src, 4000, dst, 80, "PA", b"x", seq=4)) for time in (0.2, 0.4, 0.8)]
    assert kept(mirrored(packets, 2e-5) if doubled else packets) == len(packets)


def test_packets_that_differ_only_in_payload_or_identifier_are_no_copies():
    body = struct.pack(">4H", 5, 6, 8, 0)
    packets = [udp(CLIENT, 5, SERVER, 6, bytes(40) + bytes([n])) for n in range(20)]
    packets += [craft.ip(CLIENT, SERVER, 17, body, identifier=n) for n in range(20)]
    assert kept(mirrored([(n * 1e-5, data) for n, data in enumerate(packets)], 0.001)) == 40


SHOT = ethernet(udp(CLIENT, 5, SERVER, 6, b"flood"))
FLOOD = [(30 + n * 0.001, SHOT) for n in range(2000)]
FLOODS = {
    "plain": (FLOOD, 2000),
    "in bursts": ([(n // 10 * 0.05 + n % 10 * 1e-5, SHOT) for n in range(2000)], 2000),
    "any TTL": (
        [(t, SHOT[:22] + bytes([n % 251]) + SHOT[23:]) for n, (t, _) in enumerate(FLOOD)],
        2000,
    ),
    "doubled": (mirrored(FLOOD, 2e-5), 2000),
    "routed": (mirrored(FLOOD, 0.0025, routed), 2000),
    "doubled among others": (mirrored(FRAMED + FLOOD, 0.0005), 2000 + len(FRAMED)),
}


@pytest.mark.parametrize("case", FLOODS)
def test_a_flood_of_identical_packets_keeps_its_count(case):
    packets, sent = FLOODS[case]
    assert abs(kept(packets, 1) - sent) <= 7


def test_every_command_counts_once(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    talk = (b"", b"220 hi\r\n", b"USER a\r\n", b"331 go\r\n", b"PASS b\r\n", b"530 no\r\n")
    typos = [p for n in range(3) for p in session(n * 9, 4000 + n, 21, talk[2:])]
    path = craft.write(tmp_path / "typos.pcap", mirrored(typos, 2e-5))
    for command in (["detect"], ["watch"], ["inspect"], ["flows", "-o", tmp_path / "f.csv"]):
        result = cli(*command, path)
        assert result.status == 0 and "password_guessing" not in result.out
        assert f"{len(typos)} copies of other packets" in " ".join(
            (result.out + result.err).split()
        )
