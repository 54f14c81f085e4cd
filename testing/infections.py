"""Harmless stand-ins for what infected hosts do, and for ordinary traffic that looks like it."""

import random

from testing import dns_samples, talk, tls_samples
from testing.craft import CLIENT, dns, hello, tcp, udp
from testing.scenes import OUTSIDE, sessions

REMOTE, OTHER, RESOLVER = "203.0.113.80", "198.51.100.90", "10.0.0.53"
PROGRAM = b"MZ" + bytes(200)  # only the magic number
BROWSER = (
    "User-Agent: Mozilla/5.0 (Windows NT 10.0) Firefox/120.0",
    *("Accept: */*", "Accept-Language: en", "Accept-Encoding: gzip"),
)
_NXDOMAIN = 0x8183


def connection(time, turns, port=80, src=CLIENT, dst=REMOTE):
    ends = (src, 20000 + int(time * 10) % 40000), (dst, port)
    return [
        (time + n / 1000, tcp(*ends[side], *ends[1 - side], flags, data, seq=seq, ack=ack))
        for n, (side, flags, seq, ack, data) in enumerate(talk.segments(turns))
    ]


def lookup(time, name, address=REMOTE, src=CLIENT, resolver=RESOLVER):
    """With no address, the name does not exist."""
    reply = dns(name, answer=address) if address else dns_samples.message(_NXDOMAIN, [(name, 1)])
    port = 10000 + int(time * 10) % 9000
    return [
        (time, udp(src, port, resolver, 53, dns(name))),
        (time + 0.01, udp(resolver, 53, src, port, reply)),
    ]


def request(
    time, uri="/", host=REMOTE, headers=(), body=b"", reply=b"ok", kind="text/plain", **ends
):
    start = f"{'POST' if body else 'GET'} {uri} HTTP/1.1"
    asked = "\r\n".join([start, f"Host: {host}", *headers, f"Content-Length: {len(body)}", "", ""])
    answered = f"HTTP/1.1 200 OK\r\nContent-Type: {kind}\r\nContent-Length: {len(reply)}\r\n\r\n"
    return connection(time, [(0, asked.encode() + body), (1, answered.encode() + reply)], **ends)


def handshake(time, name=None, issuer=None, port=443, **ends):
    """By a program that offers no protocol. With no issuer, the certificate is self-signed."""
    types = "000a 000d 002b" + (" 0000" if name else "")
    turns = tls_samples.tls12(der=tls_samples.certificate(*filter(None, [issuer])))
    hello = tls_samples.records(tls_samples.client_hello(name or "", types=types))
    return connection(time, [(0, hello), *turns[1:]], port, **ends)


def dialog(time, port, *lines):
    """The server speaks first."""
    turns = [(1 - n % 2, f"{line}\r\n".encode()) for n, line in enumerate(lines)]
    return connection(time, turns, port)


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def download(time=1, **ends):
    return request(time, "/logo.png", reply=PROGRAM, kind="image/png", **ends)


def calls_home(server=OUTSIDE, start=0, count=40, src=CLIENT):
    """A beacon, which is an alarm by itself."""
    turns = [hello(b"c2.example-%s.co.uk" % server.replace(".", "-").encode()), bytes(300)]
    return sessions(count, 60, turns, 443, 0.4, start, src=src, dst=server)


def check_in(time=5, dst=OTHER, **ends):
    return request(time, "/in.php", dst, body=noise(90), dst=dst, **ends)
