import struct

import pytest

from flowjury.errors import InputError
from flowjury.packets.capture import CaptureReader
from testing.craft import (
    CLIENT,
    SERVER,
    START,
    block,
    capture,
    ethernet,
    interface,
    packet_block,
    pcap,
    section,
    udp,
)

DATAGRAM = udp(CLIENT, 5, SERVER, 6, b"hello")
TWO = [(0.25, DATAGRAM), (1.5, DATAGRAM)]


def read(data):
    reader = CaptureReader()
    batches = list(reader.read([capture(data)]))
    return [time for batch in batches for time in batch.packets["time"].tolist()], reader


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("nano", [False, True])
def test_pcap_in_any_byte_order_and_precision(order, nano):
    times, _ = read(pcap(TWO, order=order, nano=nano))
    assert times == [START * 10**9 + 250_000_000, START * 10**9 + 1_500_000_000]


def test_pcapng_sections_have_their_own_order_interfaces_and_units():
    binary_units = struct.pack(">HHB3xHHq", 9, 1, 0x80 | 10, 14, 8, 100)
    data = section() + interface(1) + interface(101) + block(0xBAD, b"skipped")
    data += packet_block(1, 5_000_001, DATAGRAM) + packet_block(0, 6_000_000, ethernet(DATAGRAM))
    data += section(">") + interface(101, ">", binary_units) + packet_block(0, 1536, DATAGRAM, ">")
    data += block(3, struct.pack(">I", len(DATAGRAM)) + DATAGRAM, ">")
    times, reader = read(data)
    assert times == [5_000_001_000, 6_000_000_000, 101_500_000_000, -1]
    assert reader.skipped == {}


@pytest.mark.parametrize("missing", [1, len(DATAGRAM), len(DATAGRAM) + 15])
def test_a_cut_capture_gives_what_came_before(missing):
    times, reader = read(pcap(TWO)[:-missing])
    assert len(times) == 1
    assert reader.cut_short == ["test"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"hello" * 9, "not a pcap"),
        (pcap([])[:10], "inside its file header"),
        (pcap(TWO) + b"\xff" * 40, "damaged after 2 packets"),
        (section() + packet_block(0, 0, DATAGRAM), "never described"),
        (section() + interface(1)[:-4] + bytes(4), "impossible length"),
        (section()[:8] + bytes(20), "byte-order mark"),
        (section() + interface(1) * 4097, "more than 4096 interfaces"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damage_is_named(data, cause):
    with pytest.raises(InputError, match=cause):
        read(data)
