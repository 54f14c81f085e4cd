import struct

import pytest

from flowjury.flows.batch import Flows
from flowjury.flows.meter.meter import Meter
from flowjury.flows.meter.run import Metering
from testing.craft import CLIENT, SERVER, capture, ip, pcap, tcp

IN, OUT = 0, 4
COOKED = {
    113: lambda way: struct.pack(">HHH8xH", way, 1, 6, 0x0800),
    276: lambda way: struct.pack(">HHIHBB8x", 0x0800, 0, 2, 1, way, 6),
    101: lambda way: b"",
}


def client(flags, seq=101, ack=501, data=b"", way=IN):
    return way, tcp(CLIENT, 40000, SERVER, 22, flags, data, seq, ack=ack)


def server(flags, seq=501, ack=101, data=b"", way=OUT):
    return way, tcp(SERVER, 22, CLIENT, 40000, flags, data, seq, ack=ack)


SYN, SYN_ACK, ACK = client("S", 100, 0), server("SA", 500), client("A")
OPENING = [SYN, SYN_ACK, ACK]
LAST = 2**32 - 1


def verified(packets, link=113, step=0.01):
    """The column, over all records."""
    timed = [(n * step, COOKED[link](way) + data) for n, (way, data) in enumerate(packets)]
    batches = Metering(meter=Meter(64)).run([capture(pcap(timed, link))])
    return [flag for flows in batches for flag in flows["verified"].tolist()]


PROOFS = {
    "plain": OPENING,
    "outgoing": [(OUT - way, data) for way, data in OPENING],
    "repeats": [SYN, SYN, SYN_ACK, SYN, SYN_ACK, ACK, SYN_ACK, ACK],
    "talk and reset": [*OPENING, server("PA", data=b"hi"), client("PA", data=b"x"), client("R", 0)],
    "first ACK lost": [SYN, SYN_ACK, client("PA", data=b"x")],
    "fast open": [client("S", 100, data=b"abc"), server("SA", 500, 104), client("A", 104)],
    "numbers wrap": [client("S", LAST), server("SA", LAST, 0), client("A", 0, 0)],
}
FORGERIES = {
    "no ACK": [SYN, SYN_ACK],
    "no answer": [SYN, client("A", ack=1)],
    "no SYN": [SYN_ACK, ACK],
    "ACK one short": [SYN, SYN_ACK, client("A", ack=500)],
    "ACK one over": [SYN, SYN_ACK, client("A", ack=502)],
    "a spray that hits": [SYN, SYN_ACK, *(client("A", ack=n) for n in range(495, 505))],
    "answer to another SYN": [SYN, server("SA", 500, 777), ACK],
    "a reset for an ACK": [SYN, SYN_ACK, client("RA")],
    "all three from outside": [SYN, server("SA", 500, way=IN), ACK],
    "a gateway sends the forged answer back out": [SYN, server("SA", 500, way=IN), SYN_ACK, ACK],
    "the forged answer comes first": [server("SA", 500, way=IN), *OPENING],
    "two different answers": [SYN, SYN_ACK, server("SA", 900), ACK],
    "ACK from inside": [SYN, SYN_ACK, client("A", way=OUT)],
    "server's data from outside": [*OPENING, server("PA", data=b"530 no", way=IN)],
    "client's data from inside": [*OPENING, client("PA", data=b"PASS x", way=OUT)],
    "blind data": [*OPENING, client("PA", 2**31, data=b"PASS x")],
    "in a tunnel": [(way, ip("10.1.1.1", "10.1.1.2", 4, data)) for way, data in OPENING],
}


@pytest.mark.parametrize("link", [113, 276])
@pytest.mark.parametrize("case", PROOFS)
def test_a_true_handshake_verifies(case, link):
    assert verified(PROOFS[case], link) == [True, True]


@pytest.mark.parametrize("case", FORGERIES)
def test_a_forged_one_does_not(case):
    assert set(verified(FORGERIES[case])) == {False}


def test_nothing_verifies_without_directions():
    assert set(verified(OPENING, link=101)) == {False}
    assert Flows({"clock": [0.0]})["verified"].tolist() == [False]


def test_an_injection_voids_the_later_records():
    flags = verified([*OPENING, *[ACK] * 6, server("PA", data=b"x", way=IN), ACK], step=0.5)
    assert (flags[0], flags[-1]) == (True, False)
