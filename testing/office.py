"""A made-up office: its ordinary traffic, and attacks on it that no built-in signature knows."""

import random

from flowjury.detection.incidents.incident import ranked
from flowjury.pipeline.jury import Jury, StoredRules
from flowjury.pipeline.recorder import Recorder
from flowjury.readers.traffic import Traffic
from flowjury.store.database import open_store
from testing.craft import dns, hello, session, udp, write

RESOLVER, FILES, INTRANET = "10.0.0.53", "10.0.0.80", "10.0.0.81"


def ordinary(seed, start=0, visits=700):
    """Twelve hosts browse, resolve, fetch files and now and then upload one."""
    rng, packets, time = random.Random(seed), [], start
    for number in range(visits):
        time += rng.expovariate(1 / 3)
        host, port, site = f"10.0.1.{rng.randrange(1, 13)}", 20000 + number, rng.randrange(60)
        name, server = f"www.site{site}.test", f"198.51.100.{site + 1}"
        ask, reply = (bytes(min(int(rng.lognormvariate(m, 0.9)), 30000) + 40) for m in (5.5, 8))
        step, habit = rng.uniform(0.002, 0.08), rng.random()
        if habit < 0.7:
            packets.append((time, udp(host, port, RESOLVER, 53, dns(name))))
            packets.append((time + 0.01, udp(RESOLVER, 53, host, port, dns(name, answer=server))))
            talk = [hello(name.encode()), bytes(3000), *[ask, reply] * rng.randrange(1, 4)]
            packets += session(time + 0.02, port, 443, talk, host, server, step)
        elif habit < 0.85:
            talk = [b"GET /" + ask, b"HTTP/1.1 200 OK" + reply]
            packets += session(time, port, 80, talk, host, INTRANET, step)
        else:
            talk = [reply, ask] if habit > 0.97 else [ask, reply, ask, reply]
            packets += session(time, port, 445, talk, host, FILES, step)
    return packets


def _theft(rng, time, port, src, dst, scale):
    loads = [bytes(int(scale * rng.uniform(20000, 30000))) for _ in range(rng.randrange(6, 10))]
    talk = [hello(b"drop.test"), bytes(3000), *(part for load in loads for part in (load, b""))]
    return session(time, port, 443, talk, src, dst)


def _forced_browsing(rng, time, port, src, dst, scale):
    talk = [b"GET /" + bytes(int(scale * rng.randrange(60, 90))), b"HTTP/1.1 404 No" + bytes(150)]
    return session(time, port, 80, talk, src, INTRANET)


def _lateral(rng, time, port, src, dst, scale):
    talk = [bytes(int(scale * rng.randrange(200, 260))), bytes(120)] * 2
    return session(time, port, 445, talk, src, f"10.0.2.{port % 200 + 1}")


def _dump(rng, time, port, src, dst, scale):
    talk = [bytes(rng.randrange(30, 50)), bytes(int(scale * 9000))] * rng.randrange(25, 35)
    return session(time, port, 5432, talk, src, FILES)


def _datagram_leak(rng, time, port, src, dst, scale):
    sizes = [int(scale * rng.randrange(900, 1100)) for _ in range(rng.randrange(15, 25))]
    sent = [(time + n / 10, udp(src, port, dst, 5555, bytes(size))) for n, size in enumerate(sizes)]
    return [*sent, (time + 3, udp(dst, 5555, src, port, b"ok"))]


# How each makes one flow, and the mean seconds between flows.
ATTACKS = {
    "data_theft": (_theft, 5),
    "forced_browsing": (_forced_browsing, 0.6),
    "lateral_movement": (_lateral, 1),
    "database_dump": (_dump, 4),
    "datagram_leak": (_datagram_leak, 4),
}


def attack(name, src, start, seed=0, scale=1.0, flows=45):
    """With a `scale` under 1 it is smaller and slower."""
    (make, gap), rng, packets = ATTACKS[name], random.Random(seed), []
    for number in range(flows):
        start += rng.expovariate(scale / gap)
        packets += make(rng, start, 40000 + number, src, f"203.0.113.{seed + 1}", scale)
    return packets


def record(store, packets, *models, jurors=()):
    """As `detect --store`, for fixtures that outlive one test. Returns the incidents."""
    traffic = Traffic(write(store.with_suffix(".pcap"), packets))
    with open_store(store, create=True) as db:
        detector = Jury(jurors, models).detector(traffic, stored=StoredRules.of(db))
        recorder = Recorder(traffic.features, live=False)
        found = detector.find(traffic, recorder.add)
        recorder.save_run(db, found, detector)
    return ranked(each.incident for each in found)
