"""TCP conversations with true sequence numbers, and the properties that every parser must have.

A conversation is a list of turns: `(CLIENT, b"...")` or `(SERVER, b"...")`.
"""

import itertools
import random
from collections import defaultdict
from typing import NamedTuple

import polars as pl

from flowjury.flows.meter.meter import Meter
from flowjury.flows.meter.run import Metering
from flowjury.packets.capture import CaptureReader
from flowjury.protocols.cursor import FAILED, LOSSES
from flowjury.protocols.extractor import Extractor, read_events
from testing import craft

CLIENT, SERVER = 0, 1
MAX_FLOWS = 1 << 10


class Segment(NamedTuple):
    side: int
    flags: str
    seq: int  # from the side's first sequence number
    ack: int
    data: bytes = b""


def segments(turns, size=lambda: 1460, opened=True, closed=True):
    """The segments of a conversation, in order. `size()` is the length of each."""
    sent, made = [1, 1], []
    if opened:
        made += [
            Segment(CLIENT, "S", 0, 0),
            Segment(SERVER, "SA", 0, 1),
            Segment(CLIENT, "A", 1, 1),
        ]
    for side, data in turns:
        at = 0
        while piece := data[at : at + size()]:
            made.append(Segment(side, "PA", sent[side], sent[1 - side], piece))
            sent[side] += len(piece)
            at += len(piece)
    for side in (CLIENT, SERVER) if closed else ():
        made.append(Segment(side, "FA", sent[side], sent[1 - side]))
        sent[side] += 1
    return made


def packets(made, port=80, sport=40000, start=0.0, step=1e-5, first=(1000, 2**32 - 40)):
    """Segments as `craft.pcap` takes them. The server's sequence numbers wrap."""
    ends = (craft.CLIENT, sport), (craft.SERVER, port)
    return [
        (
            start + step * number,
            craft.tcp(
                *ends[side],
                *ends[1 - side],
                flags,
                data,
                seq=(first[side] + seq) % 2**32,
                ack=(first[1 - side] + ack) % 2**32,
            ),
        )
        for number, (side, flags, seq, ack, data) in enumerate(made)
    ]


def read(timed, *, chunk=1 << 20, link=101, snap=65535, **options):
    """The batches of events in some packets, and the losses. No parser may have raised."""
    extractor = Extractor(MAX_FLOWS, **options)
    metering = Metering(CaptureReader(chunk), Meter(MAX_FLOWS, 1 << 8))
    capture = craft.capture(craft.pcap(timed, link=link, snap=snap))
    batches = list(read_events([capture], extractor, metering))
    assert LOSSES[FAILED] not in extractor.losses, extractor.losses
    return batches, extractor.losses


def tables(timed, **options):
    """Each table's rows as dictionaries, with their secret fields."""
    found = defaultdict(list)
    for batch in read(timed, **options)[0]:
        found[batch.protocol.name] += batch.frame.to_dicts()
    return found


def events(turns, table, port=80, **options):
    """The rows that a conversation puts in one table."""
    return tables(packets(segments(turns), port), **options)[table]


def disordered(made, rng):
    """The segments with some repeated, some sent again as one, and each a little out of place."""
    opening, rest = made[:3], made[3:]
    extra = [(at, segment) for at, segment in enumerate(rest) if rng.random() < 0.2]
    for at, (one, other) in enumerate(itertools.pairwise(rest)):
        if one.side == other.side and rng.random() < 0.2:
            extra.append((at, one._replace(data=one.data + other.data)))
    placed = [(at + rng.uniform(0, 6), segment) for at, segment in [*enumerate(rest), *extra]]
    return opening + [segment for _, segment in sorted(placed)]


def check_any_delivery(turns, port=80, seed=0, rounds=12, **options):
    """The events are the same however the stream is cut, reordered, repeated or batched.

    Each delivery is a connection of its own in one capture. Returns the rows of the plain one.
    """
    rng = random.Random(seed)
    ways = [segments(turns, lambda: 60000), segments(turns, lambda: 1)]
    for _ in range(rounds):
        most = rng.choice([2, 7, 40, 300, 1460])
        made = segments(turns, lambda most=most: rng.randint(1, most))
        ways.append(disordered(made, rng) if rng.random() < 0.7 else made)
    timed = [p for n, made in enumerate(ways) for p in packets(made, port, 40000 + n, n * 1e-4)]
    timed.sort(key=lambda packet: packet[0])
    whole = tables(timed, **options)
    chunk = max(sum(len(data) for _, data in timed) // 5, 200)
    assert tables(timed, chunk=chunk, batch_bytes=1, **options) == whole

    said = [defaultdict(list) for _ in ways]
    for name, rows in whole.items():
        for row in rows:
            ports = {row["src_port"], row["dst_port"]}
            (number,) = (n for n in range(len(ways)) if 40000 + n in ports)
            varying = dict.fromkeys(("time", "clock", "flow_id"))
            varying |= {end: 0 for end in ("src_port", "dst_port") if row[end] != port}
            said[number][name].append(row | varying)
    assert said[0], "the conversation gives no event"
    for number, found in enumerate(said):
        assert found == said[0], f"delivery {number}: {found} != {said[0]}"
    return said[0]


def mutated(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([0, 1, 1, 2, 6])):
        at = rng.randrange(len(data) + 1)
        odd = rng.choice([b"\0", b"\xff", b"\xff" * 4, b"\x7f", b"\x80", b"\n", rng.randbytes(1)])
        end = rng.choice([at + len(odd)] * 4 + [at, at + rng.randrange(20), len(data)])
        data[at:end] = odd
    return bytes(data)


def check_mutations(turns, port=80, seed=0, rounds=300, udp=False, **options):
    """No parser raises on damaged, lost or cut messages, and all that they write can be shown."""
    rng, timed = random.Random(seed), []
    for number in range(rounds):
        damaged = [(side, mutated(data, rng)) for side, data in turns]
        sport = 10000 + number % 50000
        if udp:
            ends = (craft.CLIENT, sport), (craft.SERVER, port)
            timed += [(number, craft.udp(*ends[s], *ends[1 - s], data)) for s, data in damaged]
        else:
            made = segments(damaged, lambda: rng.choice([9, 100, 1460, 1460]))
            timed += packets([s for s in made if rng.random() > 0.03], port, sport, number)
    for snap in (65535, rng.randrange(60, 200)):
        for batch in read(timed, snap=snap, **options)[0]:
            assert batch.frame["clock"].is_sorted()
            assert isinstance(batch.public(), pl.DataFrame)
