"""One packet under every link type and in every tunnel."""

from testing.craft import CLIENT, SERVER, ethernet, ip, udp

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
