import ipaddress

import pytest

from flowjury.protocols import registry
from flowjury.protocols.events import COMMON
from testing import craft, talk
from testing.talk import CLIENT, SERVER
from tests.protocols.sample_parser import PARSER, SAMPLE

OPTIONS = {
    "parsers": (PARSER, *registry.PARSERS),
    "protocols": (SAMPLE, *registry.PROTOCOLS.values()),
}
ADDRESSES = "10.0.200.1", "::", "::1", "fe80::", "1:0:0:2::3", "1::2:0:0:3:4", "1:0:2:3:4:5:6:abcd"


def message(kind, value=b""):
    return CLIENT, b"~%b%c%b" % (kind, len(value), value)


def test_each_way_to_write_text():
    cases = [
        (message(b"u", "aé€😀\0x".encode("utf-16-le")), ["aé€😀"]),
        (message(b"u", b"\0\xd8"), ["\\xed\\xa0\\x80"]),
        *((message(b"a", ipaddress.ip_address(a).packed), [a]) for a in ADDRESSES),
        (message(b"h", b"\0\xfe"), ["00fe"]),
        (message(b"h"), [""]),
        (message(b"n", b"\1\xff"), ["01-255"]),
        (message(b"p", b"a\0c"), ["c\\x00a"]),
        (message(b"k", b"1old"), None),
        (message(b"k", b"1new"), None),
        (message(b"r", b"1"), ["new"]),
        (message(b"r", b"2"), None),
    ]
    rows = talk.check_any_delivery([turn for turn, _ in cases], **OPTIONS)["sample"]
    assert [row["said"] for row in rows] == [said for _, said in cases]
    assert [row["kind"] for row in rows[1:3]] == ["utf16", "97"]


@pytest.mark.parametrize(
    ("reply", "count"), [([], 1), ([message(b"h")], 2), ([(CLIENT, b"GET / HTTP/1.0\n\n")], 1)]
)
def test_a_weak_greeting_is_read_by_the_parser_that_takes_it(reply, count):
    said = talk.check_any_delivery([(SERVER, b"~G\0"), *reply], rounds=4, **OPTIONS)
    assert {name: len(rows) for name, rows in said.items()} == {"sample": count}


def test_datagrams_and_their_mac_addresses():
    datagram = craft.ethernet(craft.udp(craft.CLIENT, 1, craft.SERVER, 2, message(b"h", b"\1")[1]))
    timed = [(0, datagram), (1, craft.arp(craft.CLIENT, craft.SERVER))]
    (batch,), _ = talk.read(timed, link=1, parsers=(PARSER,), protocols=(SAMPLE,))
    rows = batch.public().select("said", "dst_port").rows()
    assert rows == [(["01"], 2), (["06:07:08:09:0a:0b"], None)]


def test_more_rows_in_a_chunk_than_the_output_holds():
    assert len(talk.events([(CLIENT, b"~h\0" * 40_000)], "sample", **OPTIONS)) == 40_000


def test_a_parser_that_raises_is_counted():
    with pytest.raises(AssertionError, match="a parser failed"):
        talk.events([message(b"x")], "sample", **OPTIONS)


def test_field_names_are_distinct():
    for protocol in registry.PROTOCOLS.values():
        names = [*COMMON, "event", "src", "dst", *(field.name for field in protocol.fields)]
        assert len(set(names)) == len(names), protocol.name
