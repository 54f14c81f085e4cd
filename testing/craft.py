"""Made-up packets and captures for tests. They are only ever written to files."""

import io
import ipaddress
import struct

import polars as pl

from flowjury.core.streams import Stream
from flowjury.flows.export.frames import feature_frame, identity_frame
from flowjury.flows.features.catalog import FEATURES
from flowjury.flows.features.context import Context
from flowjury.flows.meter.meter import Meter
from flowjury.flows.meter.run import Metering
from flowjury.packets.capture import Capture, CaptureReader, first_time

START = 1_700_000_000
CLIENT, SERVER = "10.0.0.1", "10.0.0.2"
FLAGS = {"F": 1, "S": 2, "R": 4, "P": 8, "A": 16, "U": 32, "E": 64, "C": 128}


def ip(src, dst, protocol, body, identifier=0, fragment=0):
    src, dst = ipaddress.ip_address(src).packed, ipaddress.ip_address(dst).packed
    if len(src) == 16:
        return struct.pack(">IHBB", 6 << 28, len(body), protocol, 64) + src + dst + body
    header = struct.pack(
        ">BBHHHBBH", 0x45, 0, 20 + len(body), identifier, fragment, 64, protocol, 0
    )
    return header + src + dst + body


def tcp(src, sport, dst, dport, flags, payload=b"", seq=1, window=1000, ack=0):
    bits = sum(FLAGS[flag] for flag in flags)
    header = struct.pack(">HHIIBBHI", sport, dport, seq, ack, 0x50, bits, window, 0)
    return ip(src, dst, 6, header + payload)


def udp(src, sport, dst, dport, payload=b""):
    return ip(src, dst, 17, struct.pack(">HHHH", sport, dport, 8 + len(payload), 0) + payload)


def icmp(src, dst, kind, payload=b"", code=0, seq=0):
    return ip(src, dst, 1, struct.pack(">BBHI", kind, code, 0, seq) + payload)


def ethernet(body, kind=None):
    kind = kind or (0x86DD if body[0] >> 4 == 6 else 0x0800)
    return bytes(range(12)) + struct.pack(">H", kind) + body


def arp(src, dst, operation=1):
    ends = b"".join(bytes(6) + ipaddress.ip_address(end).packed for end in (src, dst))
    return ethernet(struct.pack(">HHBBH", 1, 0x0800, 6, 4, operation) + ends, 0x0806)


def dns(name, kind=1, answer=None):
    labels = b"".join(bytes([len(label)]) + label for label in name.encode().split(b"."))
    header = struct.pack(">6H", 7, 0x8180 if answer else 0x0100, 1, bool(answer), 0, 0)
    message = header + labels + struct.pack(">BHH", 0, kind, 1)
    if answer:
        address = ipaddress.ip_address(answer).packed
        message += struct.pack(">HHHIH", 0xC00C, kind, 1, 60, len(address)) + address
    return message


def hello(name):
    extension = struct.pack(">HHHBH", 0, len(name) + 5, len(name) + 3, 0, len(name)) + name
    body = b"\3\3" + bytes(32) + b"\0\0\2\x13\1\1\0" + struct.pack(">H", len(extension)) + extension
    return b"\x16\3\1" + struct.pack(">HI", len(body) + 4, 1 << 24 | len(body)) + body


def session(time, sport, dport=80, talk=(b"ask", b"reply"), src=CLIENT, dst=SERVER, step=0.01):
    """A whole TCP connection. The client sends `talk[0]`, the server `talk[1]`, and so on."""
    steps = [(True, "S", b""), (False, "SA", b""), (True, "A", b"")]
    steps += [(turn % 2 == 0, "PA", data) for turn, data in enumerate(talk) if data]
    steps += [(True, "FA", b""), (False, "FA", b""), (True, "A", b"")]
    ends = {True: (src, sport, dst, dport), False: (dst, dport, src, sport)}
    return [
        (time + step * number, tcp(*ends[forward], flags, data, seq=int(time) + 1))
        for number, (forward, flags, data) in enumerate(steps)
    ]


def pcap(packets, link=101, order="<", nano=False, snap=65535):
    """`packets` are pairs of seconds after START and bytes. The default link type is raw IP."""
    parts = [
        struct.pack(f"{order}IHHiIII", 0xA1B23C4D if nano else 0xA1B2C3D4, 2, 4, 0, 0, snap, link)
    ]
    for time, data in packets:
        seconds, micros = divmod(round(time * 1e6), 10**6)
        fields = START + seconds, micros * (1000 if nano else 1), len(data[:snap]), len(data)
        parts.append(struct.pack(f"{order}IIII", *fields) + data[:snap])
    return b"".join(parts)


def block(kind, body, order="<"):
    body += bytes(-len(body) % 4)
    length = struct.pack(f"{order}I", len(body) + 12)
    return struct.pack(f"{order}I", kind) + length + body + length


def section(order="<"):
    return block(0x0A0D0D0A, struct.pack(f"{order}IHHq", 0x1A2B3C4D, 1, 0, -1), order)


def interface(link, order="<", options=b""):
    return block(1, struct.pack(f"{order}HHI", link, 0, 0) + options, order)


def packet_block(number, units, data, order="<"):
    fields = number, units >> 32, units & 0xFFFFFFFF, len(data), len(data)
    return block(6, struct.pack(f"{order}5I", *fields) + data, order)


def write(path, packets, **options):
    path.write_bytes(pcap(sorted(packets, key=lambda packet: packet[0]), **options))
    return path


def capture(data):
    def stream():
        return Stream("test", io.BytesIO(data))

    return Capture(first_time(stream()), stream)


def records(*captures, chunk=1 << 22, batch=1 << 13, max_flows=1 << 12):
    """Every record of the captures, with every feature, and the pass that made them."""
    metering, context = Metering(CaptureReader(chunk), Meter(max_flows, batch)), Context()
    batches = map(context.add, metering.run([*map(capture, captures)]))
    frames = [identity_frame(flows).hstack(feature_frame(flows, FEATURES)) for flows in batches]
    return pl.concat(frames) if frames else pl.DataFrame(), metering


def flows(packets, **options):
    """The finished flows of some packets, as dictionaries in start order."""
    frame, _ = records(pcap(packets, **options))
    return frame.filter(record="close").sort("flow_id").to_dicts()
