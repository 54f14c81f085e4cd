import numpy as np
import pytest

from flowjury.flows.batch import Flows
from flowjury.flows.meter.records import STATES
from flowjury.flows.meter.run import Metering
from flowjury.lab.starter.plan import BACKWARD, FORWARD, UNANSWERED, as_recorded, render
from flowjury.lab.starter.recording import read_recording, run_in
from flowjury.lab.starter.scenes import as_log


@pytest.fixture(scope="module")
def recording(folder):
    return read_recording(run_in(folder), 1 << 18)


def played(recording, port, **changes):
    plan = as_recorded(recording, np.flatnonzero(recording.flows["dst_port"] == port)[-1:])
    for name, value in changes.items():
        plan[name] = value
    metering = Metering()
    assert not list(metering.feed(render(recording, plan, np.random.default_rng(0))[0]))
    (records,) = metering.meter.finish()
    return Flows({}, records[records["closes"]])


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, {"fwd_packets": 5, "bwd_payload": 14, "duration": 0.07, "state": "closed"}),
        ({"stretch": 100}, {"duration": 7}),
        ({"latency": 1}, {"duration": 6.07}),
        ({"received": 3}, {"fwd_payload": 3, "bwd_payload": 42, "bwd_bytes": 162}),
        ({"view": FORWARD}, {"fwd_packets": 5, "bwd_packets": 0}),
        ({"view": BACKWARD}, {"fwd_packets": 3, "src_port": 8443}),
        ({"view": UNANSWERED}, {"fwd_packets": 1, "state": "unanswered"}),
        ({"skip": 3, "count": 5}, {"began": False, "fwd_payload": 3}),
        ({"server_port": 81}, {"dst_port": 81, "bwd_packets": 3}),
    ],
    ids=str,
)
def test_a_session_is_played_as_planned(recording, changes, expected):
    flows = played(recording, 8443, **changes)
    found = {name: flows[name].item() for name in expected}
    found |= {"state": STATES[found["state"]]} if "state" in found else {}
    assert found == pytest.approx(expected, abs=1e-5)


def test_an_icmp_error_follows_its_flow_to_other_hosts(recording):
    flows = played(recording, 69, client=1 << 24, server=2 << 24)
    assert STATES[flows["state"][flows["udp"]].item()] == "refused"
    assert flows["unprovoked_errors"].tolist() == [0, 0]


def test_the_schedule_labels_the_flows(recording):
    assert recording.kinds == ["port_scan", "syn_flood"]
    assert np.bincount(recording.attack[recording.attack >= 0]).tolist() == [299, 600]


def test_a_short_snap_length_hides_names_and_keeps_sizes(folder, recording):
    short = read_recording(run_in(folder), 44)
    assert short.packets["size"].sum() == recording.packets["size"].sum()
    assert (len(short.lookups), len(recording.lookups)) == (0, 100)


def test_logs_come_with_and_without_payloads_and_hold_nothing_of_packets(recording):
    logs = [as_log(played(recording, 8443), np.random.default_rng(seed)) for seed in range(8)]
    assert {np.isnan(log["fwd_payload"]).item() for log in logs} == {True, False}
    assert all(np.isnan(log["turns"]).all() for log in logs)
