"""Spoofing on a LAN, beside the failovers, proxies and relays that are most like it."""

import pytest

from flowjury.detection.signatures.schema import parse_signatures
from flowjury.errors import InputError
from testing.made_events import alarms, event

GATEWAY, VICTIM, OTHER = "10.0.0.1", "10.0.0.5", "10.0.0.66"
TRUE, ASKER, ROGUE = "00:aa:00:00:00:01", "00:bb:00:00:00:05", "00:cc:00:00:00:66"
EVERYONE = "ff:ff:ff:ff:ff:ff"


def arp(at, mac, claims=GATEWAY, to=VICTIM, operation="reply"):
    fields = {"sender_mac": mac, "sender_addr": claims, "target_addr": to, "operation": operation}
    receiver = EVERYONE if operation == "request" or claims == to else ASKER
    frame = {"frame_src_mac": mac, "frame_dst_mac": receiver, "gratuitous": claims == to}
    return [event("arp", at, claims, to, **fields, **frame)]


def resolved(at, *macs, address=GATEWAY):
    replies = [e for n, mac in enumerate(macs) for e in arp(at + 0.01 + n / 2, mac, address)]
    return arp(at, ASKER, VICTIM, address, "request") + replies


def every(seconds, count, make, start=10):
    return [each for number in range(count) for each in make(start + number * seconds)]


def announced(mac):
    return lambda at: arp(at, mac, to=GATEWAY)


def advert(at, mac, to="fe80::5", override=True):
    fields = {"msg_type": "neighbor_advertisement", "target_addr": "fe80::1", "mac": mac}
    return [event("ndp", at, "fe80::1", to, frame_src_mac=mac, override=override, **fields)]


def solicited(at, *macs, **options):
    fields = {"msg_type": "neighbor_solicitation", "target_addr": "fe80::1", "mac": ASKER}
    answers = [each for mac in macs for each in advert(at + 0.01, mac, **options)]
    return [event("ndp", at, "fe80::5", "ff02::1:ff00:1", **fields), *answers]


def router(mac, prefix="2001:db8::/64", preference="medium"):
    fields = {"frame_src_mac": mac, "prefixes": [prefix], "preference": preference}
    fields |= {"msg_type": "router_advertisement", "router_lifetime": 1800}
    return lambda at: [event("ndp", at, f"fe80::{mac[-2:]}", "ff02::1", **fields)]


def offer(mac, server, at=0, **changes):
    fields = {"msg_type": "OFFER", "mac": ASKER, "assigned_addr": VICTIM, "lease_time": 3600}
    fields |= {"frame_src_mac": mac, "server_addr": server, "routers": [GATEWAY]}
    return [event("dhcp", at, VICTIM, server, 67, **fields | changes)]


def lease6(address):
    fields = {"msg_type": "REPLY", "assigned_addr": address, "name_servers": ["fe80::66"]}
    return [event("dhcp", 0, "fe80::5", "fe80::66", 547, frame_src_mac=ROGUE, **fields)]


def answered(service, *names, dst="10.0.0.255", ttl=300000, suffix=32):
    fields = {"service": service, "answers": [OTHER], "responder": OTHER, "opcode_name": "query"}
    fields |= {"qtype_name": "NB" if service == "nbns" else "A", "netbios_suffix": suffix}
    return [event("dns", 0, VICTIM, dst, query=name, ttl=ttl, **fields) for name in names]


def second_answer(code):
    fields = {"service": "dns", "query": "a.example", "qtype_name": "A", "rcode_name": code}
    return [event("dns", 0, VICTIM, GATEWAY, 53, conflicting=True, **fields)]


BOTH = (TRUE, ROGUE)
ROGUE_ROUTER = router(ROGUE, "2001:db8:66::/64", "high")

# fmt: off
ATTACKS = {
    "slow ARP replies": (BOTH, resolved(0, TRUE) + every(30, 3, lambda at: arp(at, ROGUE))),
    "a reply after the true one": (BOTH, resolved(0, TRUE) + arp(1.5, ROGUE)),
    "both sides, owners unseen": (
        (ROGUE,), every(10, 4, lambda at: arp(at, ROGUE) + arp(at, ROGUE, VICTIM, GATEWAY))),
    "announcements": (
        BOTH, every(2, 12, announced(ROGUE)) + every(9, 3, lambda at: resolved(at, TRUE), 0)),
    "neighbour adverts": (BOTH, solicited(0, TRUE) + every(5, 3, lambda at: advert(at, ROGUE))),
    "a race for a neighbour": (BOTH, solicited(0, ROGUE, TRUE)),
    "rogue router": (BOTH, every(20, 2, router(TRUE), 0) + every(5, 5, ROGUE_ROUTER)),
    "rogue DHCP gateway": (BOTH, offer(ROGUE, OTHER, routers=[OTHER]) + offer(TRUE, GATEWAY)),
    "rogue DHCP pool": (
        BOTH, offer(TRUE, GATEWAY) + offer(ROGUE, OTHER, assigned_addr="10.0.0.9", lease_time=60)),
    "rogue DHCPv6": ((ROGUE,), lease6("fe80::7:1")),
    "forged answer": (("a.example",), second_answer("NOERROR")),
    "every name": ((OTHER,), answered("llmnr", "a", "b", "c") + answered("nbns", "D")),
    "the proxy's name": ((OTHER,), answered("llmnr", "wpad")),
    "a fleeting name": ((OTHER,), answered("nbns", "TYPO", ttl=165)),
}
ORDINARY = {
    "failover and back": [
        *resolved(0, TRUE), *every(1, 5, announced(ROGUE)), *resolved(20, ROGUE),
        *every(1, 5, announced(TRUE), 40), *resolved(50, TRUE),
    ],
    "anycast": every(4, 20, lambda at: announced(TRUE)(at) + announced(ROGUE)(at + 1)),
    "a new lease": resolved(0, TRUE) + every(30, 9, lambda at: resolved(at, ROGUE)),
    "two proxies": every(2, 20, lambda at: resolved(at, *BOTH, address=f"10.0.9.{at % 3}")),
    "a team of cards": resolved(0, TRUE) + every(2, 20, lambda at: arp(at, "00:aa:00:00:00:02")),
    "a virtual router": resolved(0, TRUE) + every(2, 20, lambda at: arp(at, "00:00:5e:00:01:01")),
    "IPv6 failover": [
        *solicited(0, TRUE), *every(1, 5, lambda at: advert(at, ROGUE, "ff02::1")),
        *every(30, 4, lambda at: solicited(at, ROGUE), 20),
    ],
    "IPv6 anycast": every(30, 4, lambda at: solicited(at, *BOTH, override=False)),
    "redundant routers": every(9, 5, router(TRUE)) + every(9, 5, router(ROGUE, preference="high")),
    "roaming between routers": every(5, 5, router(TRUE)) + every(5, 5, ROGUE_ROUTER, 60),
    "two relays": offer(TRUE, GATEWAY) + offer(ROGUE, GATEWAY),
    "a split scope": [
        *offer(TRUE, GATEWAY, name_servers=[GATEWAY]),
        *offer(ROGUE, OTHER, assigned_addr="10.0.0.9", name_servers=[OTHER]),
    ],
    "DHCP failover": offer(TRUE, GATEWAY) + offer(ROGUE, OTHER, lease_time=1800),
    "another network": offer(TRUE, GATEWAY) + offer(ROGUE, OTHER, 20, routers=[OTHER]),
    "a home router's DHCPv6": lease6("2001:db8::5"),
    "a resolver that gave up": second_answer("SERVFAIL"),
    "a host's own names": [
        *answered("llmnr", "files", "alias"), *answered("nbns", "FILES"),
        *answered("nbns", "WORKGROUP", suffix=0),
    ],
    "WINS": answered("nbns", *"ABCDEF", dst=OTHER),
}
# fmt: on


@pytest.mark.parametrize(("named", "events"), ATTACKS.values(), ids=ATTACKS)
def test_spoofing_is_one_alarm_that_names_the_parties(named, events):
    (alarm,) = alarms(events)
    assert alarm.kind == "spoofing"
    assert [each for each in named if each not in alarm.reason] == []


@pytest.mark.parametrize("events", ORDINARY.values(), ids=ORDINARY)
def test_ordinary_traffic_raises_no_alarm(events):
    assert alarms(events) == []


def test_what_is_recalled_does_not_depend_on_batches():
    _, events = ATTACKS["announcements"]
    assert alarms(events, size=1) == alarms(events)


@pytest.mark.parametrize(
    ("when", "sentence", "cause"),
    [
        ("changed(body)", "", "with no secret"),
        ("previous(uri) == host", "{previous}", "with no secret"),
        ("count() > 1", "{previous}", "not a plain fact"),
        ("count(by=status_code) > 1", "", "not a field of text"),
        ("count(per=src) > 1", "", "takes no per="),
        ("changed(host, of=dst)", "", "takes no of="),
        ("count(host, uri) > 1", "", "too many arguments"),
        ("host[1:] == uri", "", "is not text"),
        ("$nothing", "", "cannot read"),
    ],
)
def test_a_bad_trigger_names_its_cause(when, sentence, cause):
    text = f"""[[signature]]
    kind = "mine"
    event = "http"
    events = "dst_port == 80"
    scope = ["src"]
    trigger = [{{ when = "{when}", sentence = "{sentence}" }}]"""
    with pytest.raises(InputError, match=cause):
        parse_signatures(text, "mine.toml")
