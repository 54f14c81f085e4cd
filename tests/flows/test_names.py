import random
import struct

import numpy as np
import polars as pl
import pytest

from flowjury.detection.incidents.id_keys import _short_hash
from flowjury.flows import spelling
from flowjury.flows.meter.meter import Meter
from flowjury.flows.meter.run import Metering
from flowjury.packets.capture import CaptureReader
from flowjury.packets.layout import QUIC_2
from flowjury.packets.payload.name_memory import MAX_NAMES, NameMemory
from flowjury.pipeline.jury import Jury
from flowjury.protocols.text_ids import text_ids
from flowjury.readers.logs import schema
from flowjury.readers.logs.hostnames import HostNames
from flowjury.readers.traffic import Traffic
from testing import craft, talk
from testing import tls_samples as made
from testing.craft import CLIENT, SERVER, dns, hello, session, udp

RESOLVER = "10.0.0.53"
FALSE = b"GET / HTTP/1.1\r\nHost: false.test\r\n\r\n"


def batches(packets, chunk=1 << 20, batch=64):
    metering = Metering(CaptureReader(chunk), Meter(1 << 10, batch))
    return list(metering.run([craft.capture(craft.pcap(sorted(packets)))]))


def names(packets, **options):
    """Of each flow by its client's port, spelled after the whole pass."""
    return {
        port: flows.spell(name) or None
        for flows in batches(packets, **options)
        for port, name in zip(flows["src_port"].tolist(), flows["name"].tolist(), strict=True)
    }


def answer(time, name, address=SERVER):
    return time, udp(RESOLVER, 53, CLIENT, 999, dns(name, answer=address))


def in_records(message, size):
    parts = (message[at : at + size] for at in range(0, len(message), size))
    return b"".join(b"\x16\3\1" + struct.pack(">H", len(part)) + part for part in parts)


ASKED = [
    (hello(b"A.Example.org."), "a.example.org"),
    (in_records(hello(b"b.test")[5:], 7), "b.test"),
    (hello(b"10.0.0.2"), None),
    (b"GET / HTTP/1.1\r\nHost: srv01\r\n\r\n", "srv01"),
    (b"\r\npropfind /a HTTP/1.1\nX-Host: no\nHOST:\tc.test:8080 \n\n", "c.test"),
    (b"GET /" + b"a" * 3000 + b" HTTP/1.1\r\nHost: d.test\r\n\r\n", "d.test"),
    (b"GET http://me:secret@e.test:81/x@y HTTP/1.1\r\nHost: proxy\r\n\r\n", "e.test"),
    (b"CONNECT f.test:443 HTTP/1.0\r\n\r\n", "f.test"),
    (b"GET / HTTP/1.1\r\nHost: 10.0.0.2:80\r\n\r\n", None),
    (b"GET / HTTP/1.1\r\nHost: [fe80::a]:80\r\n\r\n", None),
    (b"POST / HTTP/1.0\r\nContent-Length: 37\r\n\r\n\n" + FALSE, None),
]


@pytest.mark.parametrize(("message", "name"), ASKED, ids=range(len(ASKED)))
def test_a_name_in_any_segments_order_and_chunks(message, name):
    rng, packets = random.Random(0), []
    for number, most in enumerate([9000, 1, *[3, 20, 700] * 6]):
        segments = talk.segments([(0, message)], lambda most=most: rng.randint(-(-most // 2), most))
        if number > 1:
            segments = talk.disordered(segments, rng)
        packets += talk.packets(segments, sport=40000 + number, first=(2**32 - 9, 5))
    assert set(names(packets).values()) == set(names(packets, chunk=4096).values()) == {name}


@pytest.mark.parametrize(
    ("turns", "name"),
    [
        ([(0, b"POST / HTTP/1.0\r\n\r\n"), (0, FALSE)], "dns.test"),
        ([(0, b"EHLO a\r\n"), (0, FALSE)], "dns.test"),
        ([(0, b"ask"), (1, FALSE)], "dns.test"),
        ([(0, b"CONNECT 10.0.0.9:443 HTTP/1.1\r\n\r\n"), (0, hello(b"own.test"))], "own.test"),
        ([(0, b"EHLO a\r\n"), (0, b"STARTTLS\r\n"), (0, hello(b"own.test"))], "own.test"),
    ],
)
def test_a_later_message_names_its_flow_unless_it_may_be_a_body(turns, name):
    packets = talk.packets(talk.segments(turns), start=1)
    assert names([answer(0, "dns.test"), *packets])[40000] == name


@pytest.mark.parametrize("size", [1, 2, 30, 1460])
def test_dns_over_tcp_in_any_segments(size):
    replies = [dns("a.test", answer="10.9.9.9"), dns("b.test", answer=SERVER)]
    stream = b"".join(struct.pack(">H", len(reply)) + reply for reply in replies)
    packets = talk.packets(talk.segments([(1, stream)], lambda: size), port=53)
    found = names([*packets, *session(1, 40001, dst="10.9.9.9"), *session(1, 40002)])
    assert (found[40001], found[40002]) == ("a.test", "b.test")


def test_quic():
    text = made.client_hello()
    halves = made.crypto(text, 60, len(text)), b"\1\0\0" + made.crypto(text, 0, 60)
    talks = [made.quic(1), made.quic(QUIC_2), made.GOOGLE, [made.initial(0, f) for f in halves]]
    packets = [
        (turn, udp(CLIENT, 40000 + number, SERVER, 443, data))
        for number, turns in enumerate(talks)
        for turn, (side, data) in enumerate(turns)
        if not side
    ]
    assert list(names(packets).values()) == [made.NAME] * len(talks)


def test_mutated_messages_are_read_safely():
    rng, packets = random.Random(1), []
    initial = made.crypto(made.client_hello())
    for port in range(40000, 40400):
        message = talk.mutated(
            rng.choice([*ASKED[:5], *ASKED[6:], (b"\0\x28" + dns("a.b"),)])[0], rng
        )
        segments = talk.segments([(port % 2, message)], lambda: rng.randint(1, 60))
        packets += talk.packets(segments, port=53, sport=port)
        clear = rng.choice([made.GOOGLE[0][1], made.initial(0, initial)[1]])
        for data in (talk.mutated(clear, rng), made.initial(0, talk.mutated(initial, rng))[1]):
            packets.append((0, udp(CLIENT, port + 1000, SERVER, 443, data)))
    assert len(names(packets)) == 800


def test_a_long_flow_keeps_its_name_while_others_come_and_go(monkeypatch):
    monkeypatch.setattr(spelling, "_FEW_NAMES", 16)
    others = [
        (1 + n / 10, udp(CLIENT, 999, RESOLVER, 53, dns(f"a.domain{n}.test"))) for n in range(900)
    ]
    packets = [*session(0, 40000, talk=[hello(b"long.test")], step=0)[:4], *others]
    assert names(packets, chunk=4096, batch=2)[40000] == "long.test"


def test_names_that_are_made_to_collide_have_ids_of_their_own():
    pair = ["ab.test", "`\xe2.test"]
    texts = [name.encode("latin-1") for name in pair]
    assert _short_hash(texts[0]) == _short_hash(texts[1])
    packets = [p for n, text in enumerate(texts) for p in session(n, 40000 + n, talk=[hello(text)])]
    assert names(packets) == {40000: "ab.test", 40001: "`\\xe2.test"}
    assert batches(packets)[0]["name"][0] == text_ids(pl.Series(["ab.test"]))[0]


def logged(host_names, count):
    """The names of flows to `count` addresses, after an answer for each."""
    rows = np.zeros(count, schema.ROW)
    texts = pl.select(pl.format("host{}.example.com", pl.int_range(count))).to_series()
    rows["dst_lo"], rows["kind"], rows["name"] = (
        np.arange(count),
        schema.ANSWER,
        host_names.ids(texts),
    )
    host_names.apply(rows)
    rows["kind"], rows["name"] = schema.FLOW, 0
    first = rows[:1000]
    host_names.apply(first)
    return [*map(host_names.spelling(first["name"]), first["name"].tolist())], texts[
        :1000
    ].to_list()


def test_half_a_million_addresses_keep_their_names():
    host_names = HostNames()
    found, expected = logged(host_names, MAX_NAMES + 5000)
    assert found == expected
    assert not any(host_names.losses.values())


def test_what_is_forgotten_is_counted():
    host_names = HostNames()
    host_names._answers = NameMemory(1 << 13)
    assert set(logged(host_names, 10_000)[0]) == {""}
    assert sum(host_names.losses.values()) == 1 << 12


def test_a_beacon_by_name_keeps_its_id_and_the_names_of_its_first_calls(tmp_path):
    ask = [hello(b"c2.example.net"), b"reply"]
    calls = [p for n in range(30) for p in session(60 * n, 40000 + n, 443, ask, dst=f"93.1.1.{n}")]
    (tmp_path / "calls.pcap").write_bytes(craft.pcap(calls))
    traffic = Traffic(tmp_path / "calls.pcap")
    traffic.metering = Metering(meter=Meter(64, 2))
    (incident,) = (i for i in Jury().detector(traffic).run(traffic) if i.kind == "beaconing")
    assert incident.names == {f"93.1.1.{n}": "c2.example.net" for n in range(30)}
    assert incident.id == "ce0180a627"
