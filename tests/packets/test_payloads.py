import random

import pytest
from publicsuffixlist import PublicSuffixList

from flowjury.packets.payload.public_suffix import registered_domain
from testing.craft import CLIENT, SERVER, dns, flows, hello, icmp, session, udp


@pytest.mark.parametrize(
    ("talk", "expected"),
    [
        ([hello(b"A.Example.org")], {"app": "tls", "name": "a.example.org"}),
        ([b"GET / HTTP/1.1\r\nhost: b.test:81\r\n\r\n"], {"app": "http", "name": "b.test"}),
        ([b"GET / HTTP/1.1\r\nHost: 10.0.0.2\r\n\r\n"], {"name": None}),
        ([b"", b"SSH-2.0-x\r\n"], {"app": "ssh", "server_first": True}),
        ([b"USER a\r\n", b"530 No\r\n"], {"app": "ftp", "denials": 1, "grants": 0}),
        ([b"USER a\r\n", b"230 Yes\r\n"], {"denials": 0, "grants": 1}),
        ([b"GET /", b"HTTP/1.1 401 Unauthorized"], {"denials": 1}),
        ([b"x", b"\r\nLogin incorrect\r\n"], {"denials": 1}),
        ([b"x", b"a1 NO [AUTHENTICATIONFAILED] no"], {"denials": 1}),
        ([b"sshd: authentication failed for x"], {"denials": 0}),
        ([b"x", b"the connection failed again"], {"denials": 0}),
        ([b"POST /in HTTP/1.1\r\n\r\nuser=a&Password=b"], {"passwords": 1}),
        ([b"POST /passwords HTTP/1.1\r\n\r\nq=1234"], {"passwords": 0}),
    ],
)
def test_tcp_hints_on_any_port(talk, expected):
    (flow,) = flows(session(0, 40000, 4444, talk))
    assert {name: flow[name] for name in expected} == expected


def test_a_flow_takes_the_name_that_dns_gave_before_it():
    answer = udp("10.0.0.53", 53, CLIENT, 999, dns("Shop.example.com", answer=SERVER))
    before, _, after = flows([*session(0, 40000), (1, answer), *session(2, 40001)])
    assert (before["name"], after["name"]) == (None, "shop.example.com")


@pytest.mark.parametrize(
    ("name", "pooled"),
    [("x" * 34 + ".com", False), ("x" * 34 + ".7a", True), ("x" * 50 + ".com", True)],
)
def test_a_long_registered_domain_is_not_taken_for_a_tunnels_data(name, pooled):
    (flow,) = flows([(0, udp(CLIENT, 999, SERVER, 53, dns(name)))])
    assert (flow["domain_names_10m"] > 0) == pooled


def test_dns_names_are_measured_by_domain():
    names = ["abab.a.co.uk", "abab.a.co.uk", "cd.a.co.uk", "x.b.co.uk"]
    queries = [bytes([n]) + dns(name, 16)[1:] for n, name in enumerate(names)]  # each has its id
    (flow,) = flows([(0, udp(CLIENT, 999, SERVER, 5300, query)) for query in queries])
    assert (flow["app"], flow["dns_queries"], flow["dns_name_max"]) == ("dns", 4, 12)
    assert (flow["domain_names_10m"], flow["domain_bytes_10m"], flow["domain_unusual_10m"]) == (
        2,
        6,
        2,
    )


def test_entropy_is_in_bits_a_byte():
    (flow,) = flows([(0, udp(CLIENT, 999, SERVER, 53, dns("aabbccdd")))])
    assert flow["dns_entropy"] == 2


@pytest.mark.parametrize(
    "name",
    [
        "a.b.example.com",
        "x.y.co.uk",
        "a.b.c.ck",
        "a.www.ck",
        "a.b.github.io",
        "a.b.corp",
        "a.b.xn--55qx5d.cn",
    ],
)
def test_registered_domains_agree_with_the_lists_own_library(name):
    assert registered_domain(name) == PublicSuffixList().privatesuffix(name)


def test_echoes_tell_filler_from_data():
    noise = random.Random(0).randbytes

    def pings(ask, reply):
        pairs = [
            (icmp(CLIENT, SERVER, 8, ask(), seq=n), icmp(SERVER, CLIENT, 0, reply(), seq=n))
            for n in range(3)
        ]
        (flow,) = flows([(0, packet) for pair in pairs for packet in pair])
        return flow["echo_variety"] > 0, flow["echo_mismatches"]

    def filler():
        return noise(16) + bytes(range(16, 56))

    assert pings(filler, filler) == (False, 0)
    assert pings(lambda: noise(80), lambda: noise(80)) == (True, 3)
