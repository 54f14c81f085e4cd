import pytest

from flowjury.detection.allow.from_incident import Extent, covers, narrow_rule
from flowjury.detection.allow.rules import AllowRule
from flowjury.errors import InputError
from flowjury.store.rules import text_of
from testing.craft import CLIENT, SERVER
from testing.made_up import hosts, incident

MOVING = {"targets": hosts(2), "names": dict.fromkeys(hosts(2), "up.example.com")}
TUNNEL = {"kind": "dns_tunnel", "protocol": "udp", "ports": (53,), "domain": "example.com"}


@pytest.mark.parametrize(
    ("fields", "text"),
    [
        ({}, "port_scan from 10.0.0.1 to 10.0.0.2 on port 22"),
        ({"ports": range(500)}, "port_scan from 10.0.0.1 to 10.0.0.2"),
        ({"targets": hosts(20)}, "port_scan from 10.0.0.1 on port 22"),
        ({"protocol": None}, "port_scan from 10.0.0.1 to 10.0.0.2"),
        ({"sources": hosts(2)}, "port_scan from 10.9.9.1 or 10.9.9.2 to 10.0.0.2 on port 22"),
        ({"sources": ("fd00::1",)}, "port_scan from fd00::1 to 10.0.0.2 on port 22"),
        ({"sources": hosts(99)}, "port_scan from any source to 10.0.0.2 on port 22"),
        ({"names": {SERVER: "a.example.com"}}, "port_scan from 10.0.0.1 to 10.0.0.2 on port 22"),
        (MOVING, "port_scan from 10.0.0.1 under the name up.example.com on port 22"),
        (
            MOVING | {"names": dict.fromkeys(hosts(2), "com")},
            "port_scan from 10.0.0.1 to 10.9.9.1 or 10.9.9.2 on port 22",
        ),
        (TUNNEL, "dns_tunnel from 10.0.0.1 to 10.0.0.2 under the name example.com on port 53"),
        (TUNNEL | {"domain": "*.\\x1b"}, "dns_tunnel from 10.0.0.1 to 10.0.0.2 on port 53"),
    ],
)
def test_a_proposed_rule_is_narrow_and_covers_its_incident(fields, text):
    rule = narrow_rule(incident(**fields))
    assert text_of(rule) == text
    assert covers(rule, Extent.of(incident(**fields)))


@pytest.mark.parametrize("fields", [{"targets": hosts(9)}, {"ports": range(99)}])
def test_a_crowd_needs_one_service_as_its_target(fields):
    with pytest.raises(InputError, match="too many sources"):
        narrow_rule(incident(sources=hosts(99), **fields))


@pytest.mark.parametrize(
    ("rule", "fields", "covered"),
    [
        ({"kind": "beaconing"}, {}, False),
        ({"source": "10.9.9.0/24"}, {"sources": hosts(31)}, True),
        ({"source": "10.9.9.0/24"}, {"sources": hosts(33)}, False),
        ({"source": CLIENT}, {"sources": (CLIENT, SERVER)}, False),
        ({"source": "::/0"}, {}, False),
        ({"target": SERVER}, {"targets": (SERVER, CLIENT)}, False),
        ({"address": SERVER}, {"sources": hosts(99)}, True),
        ({"address": "10.5.0.0/16"}, {}, False),
        ({"port": 22}, {"ports": (22, 23)}, False),
        ({"port": 22}, {"protocol": None}, False),
        ({"name": "example.com"}, MOVING, True),
        ({"name": "ample.com"}, MOVING, False),
        ({"name": "example.com"}, MOVING | {"targets": hosts(3)}, False),
    ],
)
def test_a_rule_covers_all_of_an_incident_or_none(rule, fields, covered):
    assert covers(AllowRule(**rule), Extent.of(incident(**fields))) == covered
