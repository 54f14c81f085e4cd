"""Which findings fold under which, on findings that are written down directly."""

import ipaddress
import itertools

import numpy as np
import pytest

from flowjury.detection.incidents.build import incident_of
from flowjury.detection.incidents.correlate import correlate
from flowjury.detection.incidents.finding import Finding
from flowjury.detection.incidents.records import ADDRESS, INCIDENT, LISTED
from flowjury.detection.incidents.severity import Grader
from flowjury.detection.juror import SEVERITIES, Rule
from flowjury.flows.addresses import halves

GROUPS = {"syn_flood": ("dst",), "noise": ("dst",), "dns_tunnel": ("src", "domain")}
GROUPS |= dict.fromkeys(["beaconing", "command_channel"], ("src", "dst", "dst_port"))
RANKS = {"syn_flood": 60, "port_scan": 40, "beaconing": 20, "command_channel": 15, "noise": 5}
BOTS = range(100, 400)
SERIALS = itertools.count(1)


def finding(kind, sources=(1,), targets=(9,), severity="medium", juror="signatures", **more):
    """Hosts are numbers. `outranked` and any field of the record may be given too."""
    group, rank = GROUPS.get(kind, ("src",)), RANKS.get(kind, 50) if juror == "signatures" else 2
    rule = Rule(juror, kind, group, 60, group, 60, rank, ((severity, "{sources}"),))
    record, serial, unlisted = np.zeros(1, INCIDENT)[0], next(SERIALS), {}
    outranked, (first, last) = more.pop("outranked", False), more.pop("during", (0, 10))
    fields = {"key": serial, "level": SEVERITIES.index(severity), "trigger": 1, "flows": 100}
    fields |= {"first_seen": first, "last_seen": last, "ports": 1, "port_list": 80}
    for name, value in (fields | more).items():
        record[name] = value
    for side, hosts in (("source", sources), ("target", targets)):
        pairs = [halves(ipaddress.IPv4Address(host)) for host in hosts]
        record[f"{side}s"] = len(pairs)
        record[f"{side}_list"][: len(pairs)] = [(*pair, 0) for pair in pairs[:LISTED]]
        unlisted[side] = np.array(pairs[LISTED:], ADDRESS)
    return Finding(record, rule, {}, (serial,), int(record["level"]), (), outranked, unlisted)


def scan(*arguments, **more):
    return finding("port_scan", *arguments, outranked=True, **more)


def flood(*arguments, **more):
    return finding("syn_flood", *arguments, **more)


def told(findings):
    heads = correlate(findings, Grader([each.rule for each in findings]))
    lines = (
        [SEVERITIES[head.severity], *(each.rule.kind for each in head.with_folded())]
        for head in heads
    )
    return heads, sorted(map(" ".join, lines))


APART = ["medium port_scan", "medium syn_flood"]
FOLDED = ["medium syn_flood port_scan"]
CASES = {
    "a flood on random ports looks like a scan": ([flood(), scan()], FOLDED),
    "so do all the bots of one": (
        [flood(range(1, 6)), *(scan([bot]) for bot in range(1, 6))],
        FOLDED,
    ),
    "a scanner among a flood's sources": ([flood([1, *BOTS]), scan()], APART),
    "a scanner beside one flooder": ([flood([1, 2]), scan()], APART),
    "a scanner with decoys beside one flooder": (
        [flood([1, 2, 3, 4]), scan([1]), scan([2]), scan([3])],
        APART,
    ),
    "a scan of more hosts than are flooded": ([flood(), scan(targets=(9, 10))], APART),
    "a scan at another time": ([flood(), scan(during=(11, 20))], APART),
    "a scan with flows of its own": ([flood(), finding("port_scan")], APART),
    "a graver finding of lower rank": (
        [flood(), finding("mine", severity="high", outranked=True)],
        ["high mine", "medium syn_flood"],
    ),
    "a scan that lost its flows to nothing that is reported": ([scan()], ["medium port_scan"]),
    "noise that is the flood": (
        [flood(BOTS), finding("noise", BOTS[200:], severity="low", outranked=True)],
        ["medium syn_flood noise"],
    ),
    "noise beside the flood": (
        [flood(BOTS), finding("noise", [1, 100], severity="low", outranked=True)],
        ["low noise", "medium syn_flood"],
    ),
    "a model repeats a signature": (
        [finding("port_scan"), finding("port_scan", targets=(9, 10), juror="classifiers")],
        ["medium port_scan port_scan"],
    ),
    "a graver repeat raises it": (
        [finding("port_scan"), finding("port_scan", severity="high", juror="classifiers")],
        ["high port_scan port_scan"],
    ),
    "a model finds another scanner": (
        [finding("port_scan"), finding("port_scan", [2], juror="classifiers")],
        ["medium port_scan"] * 2,
    ),
    "two views of one channel": (
        [finding("beaconing"), finding("command_channel", flows=500)],
        ["medium command_channel beaconing"],
    ),
    "the graver view leads": (
        [finding("beaconing", severity="high"), finding("command_channel", flows=500)],
        ["high beaconing command_channel"],
    ),
    "channels on two ports": (
        [finding("beaconing"), finding("command_channel", port_list=81)],
        ["medium beaconing", "medium command_channel"],
    ),
    "an allowed view hides no other": (
        [finding("beaconing", allowed_by=1, flows=500), finding("command_channel")],
        ["medium beaconing", "medium command_channel"],
    ),
    "a crowd is as grave as its gravest": (
        [finding("port_scan", [n], severity=s) for n, s in enumerate(["medium"] * 2 + ["high"])],
        ["high port_scan"],
    ),
    "tunnels to three domains are no crowd": (
        [finding("dns_tunnel", [n], domain=n) for n in (1, 2, 3)],
        ["medium dns_tunnel"] * 3,
    ),
}


@pytest.mark.parametrize("order", [1, -1], ids=["forwards", "backwards"])
@pytest.mark.parametrize("name", CASES)
def test_findings_fold_only_under_the_same_event(name, order):
    findings, expected = CASES[name]
    heads, lines = told(findings[::order])
    assert lines == expected
    kept = [serial for head in heads for each in head.with_folded() for serial in each.serials]
    assert sorted(kept) == sorted(each.serials[0] for each in findings)


def test_the_hosts_of_a_folded_finding_lead_to_its_head():
    (head,), _ = told(CASES["a model repeats a signature"][0])
    incident = incident_of(head, {})
    assert [(other.kind, other.juror) for other in incident.folded] == [
        ("port_scan", "classifiers")
    ]
    assert ("target", "0.0.0.10") in set(incident.all_parties())
