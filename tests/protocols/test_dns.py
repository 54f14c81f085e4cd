import pytest

from flowjury.packets.layout import IPV4_PREFIX
from flowjury.protocols.dns import DNS
from testing import craft, talk
from testing.dns_samples import (
    ANSWER,
    ASK,
    NETBIOS_TURNS,
    POINTER,
    TURNS,
    datagrams,
    exchange,
    framed,
    message,
    name,
    netbios,
    record,
)
from tests.protocols.logs import adapted

NIBBLES = "1." * 32


def said(timed, *fields, **options):
    return [tuple(row[f] for f in fields) for row in talk.tables(timed, **options)["dns"]]


@pytest.mark.parametrize("port", [53, 5353, 8053])
def test_a_question_and_its_reply_are_one_event(port):
    turns = exchange("WWW.Example.co.uk", 28, record(28, "2001:db8::7", ttl=9))
    (row,) = talk.tables(datagrams(turns, port))["dns"]
    assert row == row | {
        **{"service": "dns", "seen": "both", "query": "www.example.co.uk", "qtype_name": "AAAA"},
        **{"rcode_name": "NOERROR", "answers": ["2001:db8::7"], "ttl": 9, "conflicting": False},
        **{"request_len": 35, "response_len": 63, "src_port": 40000, "responder": None},
    }


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (record(5, b"\3cdn" + POINTER), ["cdn.example.com"]),
        (record(15, b"\0\5" + name("mx.example.net")), ["mx.example.net"]),
        (record(33, bytes(6) + POINTER), ["example.com"]),
        (record(16, b"\2hi\3y\xffu"), ["hi y\\xffu"]),
        (record(10, b"anything"), None),
        (record(1, b"short"), None),
        (record(5, b"\xc0\x29"), None),  # it points at itself
        (record(5, b"\1a\xc0\x29"), None),
        (record(1, "192.0.2.7")[:-1], None),
    ],
)
def test_answers(answer, expected):
    timed = datagrams(exchange("example.com", 255, answer))
    assert said(timed, "seen", "answers") == [("both", expected)]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("a.bb.example.co.uk", ("example.co.uk", 4, False, False)),
        ("é.example.com", ("example.com", 1, False, False)),
        ("example.com", ("example.com", 0, False, False)),
        ("wpad", (None, 0, False, False)),
        (".", (None, 0, False, False)),
        ("7.2.0.192.in-addr.arpa", ("192.in-addr.arpa", 5, True, False)),
        (NIBBLES + "ip6.arpa", ("1.ip6.arpa", 61, True, False)),
        ("somedata.1.ip6.arpa", ("1.ip6.arpa", 8, False, False)),
        ("7.2.0.192.bl.example.org", ("example.org", 12, False, True)),
        (NIBBLES + "bl.example.org", ("example.org", 66, False, True)),
        (f"7.2.0.192.{'x' * 60}.example.org", ("example.org", 70, False, False)),
    ],
)
def test_what_a_query_is_made_of(query, expected):
    fields = ("query", "domain", "prefix_length", "reverse", "block_list")
    assert said(datagrams(exchange(query, 1)), *fields) == [(query, *expected)]


def test_each_question_gets_its_own_answers():
    asked = [("a.example.com", 1), ("b.example.com", 1)]
    answers = [record(1, "192.0.2.2", "b.example.com"), record(1, "192.0.2.1")]
    timed = datagrams([(0, message(ASK, asked)), (1, message(ANSWER, asked, answers))])
    assert said(timed, "query", "answers") == [
        ("a.example.com", ["192.0.2.1"]),
        ("b.example.com", ["192.0.2.2"]),
    ]


def test_a_refusal_without_the_question_is_paired():
    timed = datagrams([(0, message(ASK, [("a.com", 1)])), (1, message(0x8105))])
    assert said(timed, "query", "rcode_name") == [("a.com", "REFUSED")]


ONE, TWO = record(1, "192.0.2.1"), record(1, "192.0.2.2")
QUESTION, FIRST = exchange("a.com", 1, ONE, TWO)
OTHER, SHUFFLED = exchange("a.com", 1, ONE)[1], exchange("a.com", 1, TWO, ONE)[1]


@pytest.mark.parametrize(
    ("turns", "step", "conflicts"),
    [
        ([QUESTION, FIRST, OTHER], 0.01, [["192.0.2.1"]]),
        ([QUESTION, FIRST, SHUFFLED], 0.01, []),
        ([QUESTION, FIRST, QUESTION, OTHER], 0.01, []),
        ([QUESTION, QUESTION, FIRST, OTHER], 0.01, []),
        ([QUESTION, FIRST, OTHER], 12, []),
    ],
)
def test_a_second_differing_answer(turns, step, conflicts):
    rows = said(datagrams(turns, step=step), "conflicting", "answers")
    assert [answers for conflicting, answers in rows if conflicting] == conflicts


@pytest.mark.parametrize(
    ("service", "port", "group", "query"),
    [
        ("llmnr", 5355, "224.0.0.252", "wpad"),
        ("nbns", 137, "10.0.0.255", "WPAD"),
        ("mdns", 5353, "224.0.0.251", "wpad.local"),
    ],
)
def test_replies_to_a_group_name_who_answered(service, port, group, query):
    asked = [(netbios(query), 32) if service == "nbns" else (query, 1)]
    timed = [(0, craft.udp(craft.CLIENT, port, group, port, message(0, asked)))]
    for host in (8, 9):
        value = bytes([0, 0, 10, 0, 0, host])[0 if service == "nbns" else 2 :]
        answers = [record(asked[0][1], value, asked[0][0])]
        reply = message(0x8400, asked if service == "llmnr" else (), answers)
        target = group if service == "mdns" else craft.CLIENT
        timed.append((host / 10, craft.udp(f"10.0.0.{host}", port, target, port, reply)))
    assert said(timed, "service", "query", "seen", "responder", "answers", "conflicting") == [
        (service, query, "both", "10.0.0.8", ["10.0.0.8"], False),
        (service, query, "reply", "10.0.0.9", ["10.0.0.9"], True),
    ]


def test_an_announcement_has_no_query():
    timed = [(0, craft.udp(craft.CLIENT, 5353, "224.0.0.251", 5353, TURNS[-1][1]))]
    assert said(timed, "query", "answer_name", "answers", "responder") == [
        (None, "a.local", ["10.0.0.2"], craft.CLIENT),
        (None, "b.local", ["fe80::2"], craft.CLIENT),
    ]


def test_netbios_names():
    assert said(datagrams(NETBIOS_TURNS, 137), "query", "qtype_name", "answers") == [
        ("WPAD", "NB", ["10.0.0.2"]),
        ("*", "NBSTAT", ["HOST"]),
    ]


@pytest.mark.parametrize(
    ("data", "port"),
    [
        (bytes(48), 53),
        (message(ASK, [(POINTER, 1)]), 53),
        (message(ASK, [("a." * 130, 1)]), 53),
        (message(ASK, [("a.com", 1)])[:-1] + b"\x09", 8053),
        (message(ASK, [(".", 1)]), 8053),
    ],
)
def test_what_is_not_dns(data, port):
    assert said(datagrams([(0, data)], port), "query") == []


@pytest.mark.parametrize("port", [53, 8053])
def test_any_delivery_over_tcp(port):
    rows = talk.check_any_delivery(framed(TURNS[:4]), port)["dns"]
    assert [row["answers"] for row in rows] == [
        ["a.example.com", "192.0.2.7"],
        ["hi you", "example.com"],
    ]


def test_mutations():
    talk.check_mutations(framed(TURNS), 53)
    for turns, port in ((TURNS, 53), (TURNS[::-1], 5353), (NETBIOS_TURNS, 137)):
        talk.check_mutations(turns, port, udp=True)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, {"seen": "question", "domain": None, "prefix_length": None}),
        (
            {"query": "A.b.com", "qtype_name": "*", "answers": ["TXT 2 hi TXT 3 you"]},
            {"seen": "both", "domain": "b.com", "qtype_name": "ANY", "answers": ["hi you"]},
        ),
        ({"seen": "request", "rcode_name": "NOERROR"}, {"seen": "question", "rcode_name": None}),
        (
            {"seen": "answer", "src_port": 53, "dst_port": 999},
            {"seen": "reply", "src_port": 999, "src_lo": IPV4_PREFIX | 0x0A000002},
        ),
        (
            {"query": "WPAD", "rcode_name": "NOERROR", "dst_port": 137},
            {"service": "nbns", "query": "WPAD", "responder": "10.0.0.2"},
        ),
        (
            {"seen": "response", "dst_lo": IPV4_PREFIX | 0xE00000FB, "dst_port": 5353},
            {"service": "mdns", "responder": "10.0.0.1"},
        ),
    ],
)
def test_logs(given, expected):
    row = adapted(DNS, given)
    assert row == row | expected
