"""Writes a seeded capture to standard output: an office's traffic, a SYN flood or many days.

    python -m benchmarks.generate office 15000000 > office.pcap
    python -m benchmarks.generate flood 5000000 > flood.pcap
    python -m benchmarks.generate days 7 > week.pcap

The office has 4,000 clients and 20,000 servers of Zipf popularity, and starts 500 flows a second:
30% DNS, 56% TLS, 5% HTTP, 6% QUIC, 1% ping and 2% refused connections. Session lengths are
log-normal, which gives about 30 packets a flow. Frames have their real sizes, and the first 128
bytes of each are kept. The packets go only to a file, a pipe or a sealed test link.
"""

import struct
import sys
from collections.abc import Iterator

import numba
import numpy as np

SNAP_BYTES = 128
START = 1_700_000_000
FLOOD_VICTIM = "10.0.0.80"

_FLOWS_A_SECOND = 500
_SLICE_SECONDS = 20
_DNS, _TLS, _HTTP, _QUIC, _PING, _REFUSED = range(6)
_SHARES = np.cumsum([0.30, 0.56, 0.05, 0.06, 0.01, 0.02])
_PORTS = np.array([53, 443, 80, 443, 0, 8080])
_FIN, _SYN, _RST, _PSH, _ACK = 1, 2, 4, 8, 16

_PACKET = np.dtype(
    [(name, "i8") for name in ("micros", "src", "dst", "sequence", "acknowledged")]
    + [(name, "i4") for name in ("src_port", "dst_port", "kind", "flags", "payload", "host")]
    + [("forward", "?"), ("first", "?")],
    align=True,
)
_TEXTS = [
    np.frombuffer(text, np.uint8)
    for text in (
        b"\x16\x03\x01\x02\x00\x01\x00\x01\xfc\x03\x03",
        b"\x17\x03\x03\x05\x00",
        b"GET /index.html HTTP/1.1\r\nHost: www.example.com\r\nAccept: */*\r\n",
        b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n",
        b"\x00\x01\x00\x00\x00\x00\x00\x00\x03www\x09site00000\x03com\x00\x00\x01\x00\x01",
        b"\xc0\x0c\x00\x01\x00\x01\x00\x00\x01\x00\x00\x04",
    )
]
_HELLO, _RECORD, _REQUEST, _RESPONSE, _QUESTION, _ANSWER = _TEXTS


@numba.njit(cache=True)
def _server(host: int) -> int:
    return (23 + host % 70 << 24) + (host * 2654435761 & 0xFFFF00) + 1 + host % 250


@numba.njit(cache=True)
def _office_slice(seed: int, out: np.ndarray) -> int:
    """All packets of the flows that start in one slice of time, flow by flow."""
    np.random.seed(seed)
    count = 0
    for _ in range(_FLOWS_A_SECOND * _SLICE_SECONDS):
        kind = min(np.searchsorted(_SHARES, np.random.random()), _REFUSED)
        host = int(20_000 ** np.random.random())
        desk = np.random.randint(4000)
        client = (10 << 24) + (1 + desk // 250 << 8) + 1 + desk % 250
        server = (10 << 24) + 53 if kind == _DNS else _server(host)
        port, now = np.random.randint(32768, 61000), (seed + np.random.random()) * _SLICE_SECONDS
        length = 2 if kind in (_DNS, _REFUSED) else 8
        if kind in (_TLS, _HTTP, _QUIC):
            length += min(int(np.random.lognormal(2.45, 1.5)), 20_000)
        trip = np.random.lognormal(-3.8, 0.7)
        sequences = np.random.randint(0, 1 << 31, 2)
        for step in range(min(length, len(out) - count)):
            forward, flags, payload = step % 2 == 0, _ACK, 0
            if kind == _DNS:
                payload = 35 if forward else 51
            elif kind == _PING:
                payload = 56
            elif kind != _QUIC and step < 2:
                flags = _SYN if forward else _ACK | (_RST if kind == _REFUSED else _SYN)
            elif kind != _QUIC and step >= length - 3:
                forward, flags = step != length - 2, _ACK | (_FIN if step < length - 1 else 0)
            elif step != 2 or kind == _QUIC:
                forward = step == 3 or step == 0 or (step > 4 and np.random.random() < 0.4)
                payload = 1448 if np.random.random() < 0.7 else np.random.randint(60, 1448)
                if forward:
                    asks = step <= 3 or np.random.random() < 0.25
                    payload = np.random.randint(100, 900) if asks else 35 * (kind == _QUIC)
                flags |= _PSH if 0 < payload < 1448 else 0
            packet = out[count]
            packet.micros, packet.kind, packet.host = int(now * 1e6), kind, host
            packet.src, packet.dst = (client, server) if forward else (server, client)
            packet.src_port = port if forward else _PORTS[kind]
            packet.dst_port = _PORTS[kind] if forward else port
            packet.flags, packet.payload = flags, payload
            packet.forward, packet.first = forward, step in (3, 4)
            packet.sequence = sequences[int(forward)]
            packet.acknowledged = sequences[int(not forward)]
            sequences[int(forward)] += payload + (flags & (_SYN | _FIN) != 0)
            count += 1
            thinks = step > 4 and np.random.random() < min(0.03, 3 / length)
            now += 1e-6 + np.random.exponential(6.0 if thinks else trip if step < 6 else trip / 8)
    return count


@numba.njit(cache=True)
def _put(frame: np.ndarray, at: int, value: int, size: int) -> None:
    for place in range(size):
        frame[at + place] = value >> 8 * (size - 1 - place) & 0xFF


@numba.njit(cache=True)
def _write_payload(frame: np.ndarray, at: int, packet: np.ndarray) -> None:
    text = _RECORD
    if packet.kind == _DNS:
        _put(frame, at, packet.src_port + packet.dst_port << 16 | 0x0100, 4)
        frame[at + 4 : at + 35] = _QUESTION
        for digit in range(5):
            frame[at + 25 - digit] = 48 + packet.host // 10**digit % 10
        if not packet.forward:
            frame[at + 2], frame[at + 7] = 0x81, 1
            frame[at + 35 : at + 47] = _ANSWER
            _put(frame, at + 47, _server(packet.host), 4)
        return
    if packet.kind == _PING:
        frame[at : at + 56] = np.arange(56)
    if packet.first and packet.kind == _HTTP:
        text = _REQUEST if packet.forward else _RESPONSE
    elif packet.first and packet.kind == _TLS:
        text = _HELLO
    elif packet.kind != _TLS or not packet.flags & _PSH:
        return
    for place in range(len(text)):
        frame[at + place] = text[place]


@numba.njit(cache=True)
def _frames(packets: np.ndarray, noise: np.ndarray, out: np.ndarray) -> int:
    at = 0
    for number in range(len(packets)):
        packet = packets[number]
        protocol = 17 if packet.kind in (_DNS, _QUIC) else 1 if packet.kind == _PING else 6
        header = 32 if protocol == 6 else 8
        size = 34 + header + packet.payload
        kept = min(size, SNAP_BYTES)
        fields = (START + packet.micros // 1_000_000, packet.micros % 1_000_000, kept, size)
        for field in range(4):
            for place in range(4):
                out[at + 4 * field + place] = fields[field] >> 8 * place & 0xFF
        frame = out[at + 16 : at + 16 + 2 * SNAP_BYTES]
        for place in range(SNAP_BYTES):
            frame[place] = noise[(number * 131 + place) & 0xFFFF] if place >= 34 + header else 0
        _put(frame, 0, 2 << 40 | packet.dst, 6)
        _put(frame, 6, 2 << 40 | packet.src, 6)
        _put(frame, 12, 0x08004500 << 16 | size - 14, 6)
        _put(frame, 18, (number & 0xFFFF) << 32 | 0x400040 << 8 | protocol, 6)
        _put(frame, 26, packet.src, 4)
        _put(frame, 30, packet.dst, 4)
        _put(frame, 34, packet.src_port << 16 | packet.dst_port, 4)
        if protocol == 6:
            _put(frame, 38, packet.sequence, 4)
            _put(frame, 42, packet.acknowledged if packet.flags & _ACK else 0, 4)
            _put(frame, 46, 0x80 << 24 | packet.flags << 16 | 64240, 4)
            _put(frame, 54, 0x0101080A, 4)
        elif protocol == 17:
            _put(frame, 38, 8 + packet.payload, 2)
        else:
            _put(frame, 34, (8 if packet.forward else 0) << 24, 4)
            _put(frame, 38, packet.src_port + packet.dst_port, 2)
        if packet.payload:
            _write_payload(frame, 34 + header, packet)
        at += 16 + kept
    return at


def office(total: int) -> Iterator[np.ndarray]:
    later, scratch = np.zeros(0, _PACKET), np.zeros(1_000_000, _PACKET)
    for number in range(total):
        packets = np.concatenate([later, scratch[: _office_slice(number, scratch)]])
        packets = packets.take(np.argsort(packets["micros"], kind="stable"))
        cut = np.searchsorted(packets["micros"], (number + 1) * _SLICE_SECONDS * 1_000_000)
        yield packets[: min(cut, total)]
        later, total = packets[cut:], total - cut
        if total <= 0:
            return


def flood(total: int) -> Iterator[np.ndarray]:
    """One SYN from each of `total` distinct sources, 100,000 a second."""
    for first in range(0, total, 250_000):
        number = np.arange(first, min(first + 250_000, total))
        packets = np.zeros(len(number), _PACKET)
        packets["micros"], packets["sequence"] = number * 10, number * 7919
        packets["src"] = (32 << 24) + (number * 40503 & 0x3FFFFFF)
        packets["dst"] = int.from_bytes(bytes(map(int, FLOOD_VICTIM.split("."))), "big")
        packets["src_port"], packets["dst_port"] = 1024 + number * 31 % 60_000, 80
        packets["kind"], packets["flags"] = _HTTP, _SYN
        yield packets


def days(total: int) -> Iterator[np.ndarray]:
    """Four minutes of the office, spread anew over each day on 60 desks, under constant attack."""
    usual = np.concatenate(list(office(3_600_000)))
    port = np.where(usual["forward"], usual["src_port"], usual["dst_port"])
    client = np.where(usual["forward"], usual["src"], usual["dst"])
    flows, flow = np.unique(client << 16 | port, return_inverse=True)
    for day in range(total):
        rng, packets = np.random.default_rng(day), usual.copy()
        hours = np.where(rng.random(len(flows)) < 0.7, rng.normal(13, 3, len(flows)), 0)
        hours = np.where((hours > 0) & (hours < 23.9), hours, rng.uniform(0, 23.9, len(flows)))
        packets["micros"] += ((24 * day + hours) * 3.6e9).astype(np.int64)[flow]
        desk = ((10 << 24) + 257 + rng.integers(60, size=len(flows)))[flow]
        packets["src"] = np.where(usual["forward"], desk, usual["src"])
        packets["dst"] = np.where(usual["forward"], usual["dst"], desk)
        packets = np.concatenate([packets, *_attacks(day, rng)])
        yield from np.array_split(packets.take(np.argsort(packets["micros"], kind="stable")), 24)


def _attacks(day: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Each day: 1,000 scans and 1,000 sweeps from new outsiders, 100 scans from desks, 2 floods."""
    for number, size in enumerate([*rng.integers(20, 200, 2100), 20_000, 20_000]):
        packets, steps = np.zeros(size, _PACKET), np.arange(size)
        packets["micros"] = (24 * day + rng.uniform(0, 23.9)) * 3.6e9 + steps * (2e6 / size)
        packets["src"] = rng.integers(32 << 24, 96 << 24, size if number >= 2100 else None)
        packets["dst"], packets["dst_port"] = (10 << 24) + 257 + rng.integers(60), 80
        if number < 1000:
            packets["dst"], packets["dst_port"] = (10 << 24) + 257 + steps, rng.integers(1, 9999)
        elif number < 2100:
            packets["dst_port"] = rng.permutation(9999)[:size] + 1
        if 2000 <= number < 2100:
            packets["src"] = (10 << 24) + 400 + number % 100
        packets["src_port"], packets["kind"], packets["flags"] = 40_000, _HTTP, _SYN
        yield packets


def main() -> None:
    kind, total = {"office": office, "flood": flood, "days": days}[sys.argv[1]], int(sys.argv[2])
    noise = np.random.default_rng(0).integers(0, 256, 1 << 16, dtype=np.uint8)
    sys.stdout.buffer.write(struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, SNAP_BYTES, 1))
    for packets in kind(total):
        out = np.empty((len(packets) + 2) * (16 + SNAP_BYTES), np.uint8)
        sys.stdout.buffer.write(out[: _frames(packets, noise, out)].data)


if __name__ == "__main__":
    main()
