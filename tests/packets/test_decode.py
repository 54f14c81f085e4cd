import struct

import pytest

from testing.craft import CLIENT, SERVER, arp, ethernet, flows, ip, pcap, records, tcp, udp
from testing.frames import INNER, OUTER, WRAPPED, over_udp


@pytest.mark.parametrize("name", WRAPPED)
def test_the_innermost_packet_is_metered(name):
    link, frame = WRAPPED[name]
    (flow,) = flows([(0, frame)], link=link)
    assert (flow["src"], flow["dst_port"], flow["fwd_bytes"], flow["fwd_payload"]) == (
        CLIENT,
        6,
        33,
        5,
    )


def test_a_tunnel_that_holds_no_ip_is_its_own_flow():
    (flow,) = flows([(0, over_udp(4789, b"\x08" + bytes(7), ethernet(bytes(30), 0x88CC)))])
    assert (flow["src"], flow["dst_port"]) == (OUTER[0], 4789)


@pytest.mark.parametrize(
    ("link", "frame", "reason"),
    [
        (253, INNER, "unsupported link type"),
        (1, ethernet(bytes(40), 0x88CC), "not IP or ARP"),
        (1, ethernet(INNER)[:30], "headers cut short"),
        (1, ethernet(INNER)[:38], "headers cut short"),
        (101, b"\x43" + INNER[1:], "malformed IP header"),
        (101, ip(CLIENT, SERVER, 6, bytes(20)), "malformed transport header"),
        (1, ethernet(b"\0\1\x81\0" * 40, 0x8100), "too many layers"),
    ],
)
def test_skipped_packets_have_a_reason(link, frame, reason):
    _, metering = records(pcap([(0, frame)], link=link))
    assert metering.reader.skipped == {reason: 1}


def test_sizes_come_from_the_ip_header():
    (flow,) = flows([(0, tcp(CLIENT, 1, SERVER, 2, "A", bytes(1000)))], snap=40)
    assert (flow["fwd_bytes"], flow["fwd_payload"]) == (1040, 1000)


def test_fragments_join_their_first():
    whole = udp(CLIENT, 5, SERVER, 6, bytes(40))[20:]
    parts = [
        ip(CLIENT, SERVER, 17, whole[:24], 7, 0x2000),
        ip(CLIENT, SERVER, 17, whole[24:], 7, 3),
    ]
    orphan = ip(CLIENT, SERVER, 17, bytes(8), 8, 3)
    joined, alone = flows(enumerate([*parts, orphan]))
    assert (joined["dst_port"], joined["fragments"], joined["fwd_payload"]) == (6, 2, 40)
    assert (alone["dst_port"], alone["fwd_payload"]) == (0, 8)


def test_a_tcp_header_split_over_fragments_is_still_a_syn():
    header = tcp(CLIENT, 5, SERVER, 6, "S")[20:]
    parts = [
        (at, ip(CLIENT, SERVER, 6, header[8 * at : 8 * at + 8], 7, (at < 2) << 13 | at))
        for at in range(3)
    ]
    (flow,) = flows(parts)
    assert (flow["dst_port"], flow["state"], flow["fwd_payload"]) == (6, "unanswered", 0)


def test_ipv6_extension_headers_are_skipped():
    body = struct.pack(">BB6x", 17, 0) + INNER[20:]
    (flow,) = flows([(0, ip("2001:db8::1", "2001:db8::2", 60, body))])
    assert (flow["src"], flow["protocol"], flow["fwd_payload"]) == ("2001:db8::1", 17, 5)


def test_an_arp_reply_answers_its_request():
    (flow,) = flows([(0, arp(CLIENT, SERVER)), (0.1, arp(SERVER, CLIENT, 2))], link=1)
    assert (flow["transport"], flow["src"], flow["state"]) == ("arp", CLIENT, "established")
    assert flow["community_id"] is None
