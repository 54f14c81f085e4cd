"""Made-up DNS messages."""

import ipaddress
import struct

from testing import craft

ASK, ANSWER = 0x0100, 0x8180
POINTER = b"\xc0\x0c"  # to the first name


def name(text):
    if isinstance(text, bytes):
        return text
    return b"".join(bytes([len(part)]) + part for part in text.encode().split(b".") if part) + b"\0"


def netbios(text, suffix=0x20):
    raw = text.encode().ljust(15) + bytes([suffix])
    return name("".join(chr(65 + (byte >> 4)) + chr(65 + byte % 16) for byte in raw))


def record(kind, value, owner=POINTER, ttl=60):
    value = ipaddress.ip_address(value).packed if isinstance(value, str) else value
    return name(owner) + struct.pack(">HHIH", kind, 1, ttl, len(value)) + value


def message(flags, questions=(), answers=(), identifier=7):
    header = struct.pack(">6H", identifier, flags, len(questions), len(answers), 0, 0)
    asked = (name(text) + struct.pack(">HH", kind, 1) for text, kind in questions)
    return b"".join([header, *asked, *answers])


def exchange(text, kind, *answers, identifier=7):
    """As turns."""
    return [
        (0, message(ASK, [(text, kind)], identifier=identifier)),
        (1, message(ANSWER, [(text, kind)], answers, identifier)),
    ]


def framed(turns):
    return [(side, struct.pack(">H", len(data)) + data) for side, data in turns]


TURNS = [
    *exchange("www.example.com", 1, record(5, b"\1a\xc0\x10"), record(1, "192.0.2.7")),
    *exchange("example.com", 255, record(16, b"\2hi\3you"), record(15, b"\0\1\xc0\x0c")),
    (0, message(0, [("a.local", 1), ("b.local", 28)])),
    (1, message(0x8400, (), [record(1, "10.0.0.2", "a.local"), record(28, "fe80::2", "b.local")])),
]
NETBIOS_TURNS = [
    (0, message(0x0110, [(netbios("WPAD"), 32)])),
    (1, message(0x8500, (), [record(32, b"\0\0\x0a\0\0\x02", netbios("WPAD"))])),
    (1, message(0x8400, (), [record(33, b"\1" + b"HOST".ljust(15) + bytes(9), netbios("*"))])),
]


def datagrams(turns, port=53, step=0.01):
    ends = (craft.CLIENT, 40000), (craft.SERVER, port)
    return [(n * step, craft.udp(*ends[s], *ends[1 - s], d)) for n, (s, d) in enumerate(turns)]


ADDRESSES = [f"192.0.2.{number}" for number in range(8)]
REPLY = exchange("a.com", 1, *(record(1, address) for address in ADDRESSES))[1][1]
DATAGRAM = craft.udp(craft.SERVER, 53, craft.CLIENT, 9, REPLY)[20:]
STEP = 64


def fragments(version):
    for at in range(0, len(DATAGRAM), STEP):
        piece, more = DATAGRAM[at : at + STEP], at + STEP < len(DATAGRAM)
        if version == 4:
            yield craft.ip(craft.SERVER, craft.CLIENT, 17, piece, 5, more << 13 | at // 8)
        else:
            yield craft.ip("fd00::2", "fd00::1", 44, struct.pack(">BxHI", 17, at | more, 5) + piece)
