import struct

import pytest

from tests.craft import CLIENT, SERVER, arp, ethernet, flows, ip, pcap, records, tcp, udp

INNER = udp(CLIENT, 5, SERVER, 6, b"hello")
OUTER = "192.0.2.1", "192.0.2.2"
SNAP = b"\xaa\xaa\3\0\0\0\x08\0"


def over_udp(port, header, body):
    return udp(OUTER[0], 9, OUTER[1], port, header + body)


WRAPPED = {
    "ethernet": (1, ethernet(INNER) + bytes(13)),
    "qinq": (1, ethernet(b"\0\1\x81\0\0\2\x08\0" + INNER, 0x88A8)),
    "mpls": (1, ethernet(b"\0\0\0\0\0\0\1\0" + INNER, 0x8847)),
    "pppoe": (1, ethernet(bytes(6) + b"\0\x21" + INNER, 0x8864)),
    "snap": (1, ethernet(SNAP + INNER, 41)),
    "loopback": (0, b"\2\0\0\0" + INNER),
    "ppp": (9, b"\xff\3\0\x21" + INNER),
    "hdlc": (104, b"\x0f\0\x08\0" + INNER),
    "hdlc as ppp": (9, b"\x0f\0\x08\0" + INNER),
    "cooked": (113, bytes(14) + b"\x08\0" + INNER),
    "cooked2": (276, b"\x08\0" + bytes(18) + INNER),
    "radiotap": (127, b"\0\0\x08\0" + bytes(4) + b"\x88\1" + bytes(24) + SNAP + INNER),
    "nflog": (239, bytes(4) + b"\5\0\1\0" + bytes(4) + b"\x25\0\x09\0" + INNER),
    "ip in ip": (101, ip(*OUTER, 4, INNER)),
    "gre with a key": (101, ip(*OUTER, 47, b"\x20\0\x08\0" + bytes(4) + INNER)),
    "erspan": (101, ip(*OUTER, 47, b"\x10\0\x88\xbe" + bytes(12) + ethernet(INNER))),
    "vxlan": (101, over_udp(4789, b"\x08" + bytes(7), ethernet(INNER))),
    "geneve": (101, over_udp(6081, b"\1\0\x65\x58" + bytes(8), ethernet(INNER))),
    "gtp": (101, over_udp(2152, b"\x34\xff" + bytes(9) + b"\x85\1\0\0\0", INNER)),
}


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
