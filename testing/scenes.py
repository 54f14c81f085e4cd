"""Made-up attacks and their harmless look-alikes, small and on odd ports."""

import base64
import random

from testing.craft import CLIENT, SERVER, dns, hello, icmp, session, tcp, udp

OUTSIDE = "203.0.113.9"
SSH_FAILURE = [b"SSH-2.0-a\r\n", b"SSH-2.0-b\r\n", bytes(900), bytes(1000), bytes(80), bytes(50)]


def scan(ports=range(1, 21), gap=0.01, src=CLIENT, dst=SERVER, flags="S", open_ports=(), start=0):
    packets = [(start + n * gap, tcp(src, 50000, dst, port, flags)) for n, port in enumerate(ports)]
    times = {port: time for port, (time, _) in zip(ports, packets, strict=True)}
    return packets + [(times[port] + 1e-4, tcp(dst, port, src, 50000, "SA")) for port in open_ports]


def sweep(hosts=20, gap=0.01):
    return [(n * gap, tcp(CLIENT, 50000, f"10.9.9.{n + 1}", 4455, "S")) for n in range(hosts)]


def spoofed(number):
    return f"{11 + number % 80}.{number % 251}.{number // 251 % 256}.7"


def syn_flood(sources=300):
    return [(n / 5000, tcp(spoofed(n), 2000 + n % 999, SERVER, 7777, "S")) for n in range(sources)]


def sessions(count, gap, talk, port=2222, jitter=0, start=0, **ends):
    rng, time, packets = random.Random(0), start, []
    for number in range(count):
        packets += session(
            time, 30000 + number, port, talk(rng) if callable(talk) else talk, **ends
        )
        time += gap * rng.uniform(1 - jitter, 1 + jitter)
    return packets


def beacon(count=40, gap=60, jitter=0.4, name=b"c2.example.co.uk", **options):
    return sessions(count, gap, [hello(name), bytes(300)], 443, jitter, dst=OUTSIDE, **options)


def telemetry(rng):
    return [hello(b"up.example.com"), bytes(rng.randrange(200, 900)), bytes(rng.randrange(900))]


def basic_guess(rng):
    secret = base64.b64encode(b"admin:" + rng.randbytes(6))
    return [b"GET / HTTP/1.1\r\nAuthorization: Basic %s\r\n\r\n" % secret, b"HTTP/1.1 401 No"]


def lookups(names, kind=1, port=53):
    return [
        (n / 5, udp(CLIENT, 20000 + n, SERVER, port, dns(name, kind)))
        for n, name in enumerate(names)
    ]


def encoded(count, size, domain=".t.example.co.uk"):
    rng = random.Random(0)
    codes = (
        base64.b32encode(rng.randbytes(size * 5 // 8)).decode().strip("=") for _ in range(count)
    )
    return [
        ".".join(code[at : at + 60] for at in range(0, len(code), 60)) + domain for code in codes
    ]


def pings(count, gap, payload):
    rng = random.Random(0)
    loads = [payload(rng) for _ in range(count)]
    ends = [(CLIENT, SERVER, 8), (SERVER, CLIENT, 0)]
    return [(n * gap, icmp(*end, load, seq=n)) for n, load in enumerate(loads) for end in ends]


def held(connections, reply, port=8123, dst=SERVER, times=range(0, 40, 10), data=b"X-a: b", step=1):
    packets = []
    for sport in range(30000, 30000 + connections):
        packets += session(0, sport, port, [], dst=dst)[:3]
        for time in times:
            packets.append((time + 1, tcp(CLIENT, sport, dst, port, "PA", data, 9 + step * time)))
            packets.append((time + 1.1, tcp(dst, port, CLIENT, sport, "A", reply)))
    return packets


def reflection(port, sources=30):
    return [
        (n / 1000, udp(spoofed(n % sources), port, SERVER, 4000, bytes(400))) for n in range(400)
    ]


def random_datagrams(count):
    port = random.Random(0).randrange
    return [(n / 1e4, udp(spoofed(n), port(65536), SERVER, 4000, bytes(500))) for n in range(count)]


def retries(count, gap, port):
    rng = random.Random(0)
    times = sorted(rng.uniform(0, count * gap) for _ in range(count))
    return [(time, tcp(CLIENT, 30000 + n, OUTSIDE, port, "S")) for n, time in enumerate(times)]


def to_many(count, make):
    return [packet for n in range(count) for packet in make(f"10.8.{n}.1", n)]


FTP_FAILURE = [b"USER a\r\n", b"530 Login incorrect.\r\n"]

ATTACKS = {
    "ten ports on twelve hosts": (
        "port_scan",
        to_many(12, lambda host, n: scan(range(1, 11), dst=host, start=n)),
    ),
    "scan of a .255": ("port_scan", scan(dst="10.0.0.255")),
    "spraying": (
        "password_guessing",
        to_many(20, lambda host, n: sessions(2, 1, FTP_FAILURE, start=9 * n, dst=host)),
    ),
    "UDP in random sizes": (
        "udp_flood",
        [(n / 5e3, udp(CLIENT, 5000, SERVER, 80, bytes(n % 97))) for n in range(9000)],
    ),
    "beacon with a new name each time": (
        "beaconing",
        sessions(
            40,
            60,
            lambda rng: [hello(b"%08d.c2.test" % rng.randrange(10**8)), bytes(99)],
            443,
            dst=OUTSIDE,
        ),
    ),
    "four hosts on an odd port": (
        "beaconing",
        to_many(4, lambda host, n: sessions(40, 60, [b"hi", b"ok"], 4444, src=host, dst=OUTSIDE)),
    ),
    "a session with long pauses": (
        "command_channel",
        held(1, b"ok", 4567, OUTSIDE, range(0, 40000, 330)),
    ),
    "small scan": ("port_scan", scan()),
    "FIN scan": ("port_scan", scan(flags="F")),
    "scan over ten hours": ("port_scan", scan(range(1, 41), gap=900)),
    "UDP scan": ("port_scan", [(n / 9, udp(CLIENT, 50000, SERVER, n + 1)) for n in range(25)]),
    "sweep": ("host_sweep", sweep()),
    "sweep over three hours": ("host_sweep", sweep(100, 110)),
    "one page over and over": ("http_flood", sessions(700, 0.005, [b"GET /", b"HTTP/1.1 200 OK"])),
    "spoofed SYNs": ("syn_flood", syn_flood()),
    "SYNs from one port": (
        "syn_flood",
        [(n / 900, tcp(CLIENT, 5, SERVER, 81, "S", seq=n)) for n in range(900)],
    ),
    "UDP on one pair of ports": (
        "udp_flood",
        [(n / 2e3, udp(CLIENT, 5000, SERVER, 81, bytes(99))) for n in range(900)],
    ),
    "ping flood": ("icmp_flood", pings(600, 0.002, lambda rng: bytes(56))),
    "NTP reflection": ("reflection_ddos", reflection(123)),
    "memcached reflection": ("reflection_ddos", reflection(11211)),
    "slow headers": ("slow_http", held(20, b"")),
    "slow body, a byte at a time": ("slow_http", held(20, b"", data=b"a")),
    "UDP from random ports": ("udp_flood", random_datagrams(20_000)),
    "a scan with decoys": ("port_scan", [p for n in range(6) for p in scan(src=f"10.3.3.{n + 1}")]),
    "SSH guessing": ("password_guessing", sessions(10, 3, SSH_FAILURE)),
    "SSH guessing over ten hours": (
        "password_guessing",
        sessions(45, 800, SSH_FAILURE, jitter=0.9),
    ),
    "web guessing": ("password_guessing", sessions(12, 1, basic_guess)),
    "beacon with jitter": ("beaconing", beacon()),
    "long DNS names": ("dns_tunnel", lookups(encoded(20, 120), port=5300)),
    "short TXT names": ("dns_tunnel", lookups(encoded(30, 10), kind=16)),
    "names with no domain": (
        "dns_tunnel",
        lookups([f"x.{name}" for name in encoded(40, 34, "")], 16),
    ),
    "data in pings": (
        "icmp_tunnel",
        pings(20, 1, lambda rng: rng.randbytes(rng.randrange(60, 300))),
    ),
    "calls to a dead server": ("command_channel", retries(150, 5, 4567)),
    "a trickling session": ("command_channel", held(1, b"ok", 4567, OUTSIDE, range(0, 4000, 60))),
}

HARMLESS = {
    "a health check": sessions(200, 10, [b"GET /up", b"HTTP/1.1 200 OK"], 8080),
    "a health check with no password": sessions(100, 60, [b"GET /up", b"HTTP/1.1 401 No"], 8080),
    "a check over SSH": sessions(100, 300, SSH_FAILURE, 22),
    "a busy proxy": sessions(1500, 0.02, telemetry, 443, 0.9, dst=OUTSIDE),
    "a brisk program inside": sessions(1500, 0.1, [b"GET /", b"HTTP/1.1 200 OK"], 8080, 0.02),
    "mail polling": sessions(100, 120, [hello(b"imap.test"), bytes(99)], 993, dst=OUTSIDE),
    "a block list": lookups([f"{n}.2.0.192.zen.list.test" for n in range(200)], 16),
    "syslog from many hosts": [
        (n / 30, udp(f"10.8.0.{n % 20 + 1}", 514, SERVER, 514, bytes(150))) for n in range(2000)
    ],
    "traceroute": [
        (n / 9, udp(CLIENT, 50000 + n, OUTSIDE, 33434 + n, bytes(32))) for n in range(90)
    ],
    "peers that are gone": [
        (n / 9, tcp(CLIENT, 50000 + n, spoofed(n), 6881, "S")) for n in range(150)
    ],
    "a mistyped password": sessions(3, 5, SSH_FAILURE),
    "challenge then welcome": sessions(
        30, 1, [b"GET /", b"HTTP/1.1 401 No", b"GET /", b"HTTP/1.1 200 OK"]
    )[: 25 * 10],
    "keep-alives": held(40, b"", data=b"a", step=0),
    "a connection pool": held(40, b"ok"),
    "an updater": sessions(90, 900, telemetry, 443, dst=OUTSIDE),
    "a content network": lookups(encoded(100, 12)),
    "ping for an hour": pings(3600, 1, lambda rng: rng.randbytes(16) + bytes(range(40))),
    "one-way video": [
        (n / 500, udp(CLIENT, 5004, SERVER, 5004, bytes(900 + n % 300))) for n in range(5000)
    ],
    "answers to discovery": [
        (0, udp(SERVER, 4000, "239.255.255.250", 1900, b"M")),
        *reflection(1900),
    ],
    "a push service": held(1, b"ok", 5228, OUTSIDE, range(0, 4000, 60)),
}
