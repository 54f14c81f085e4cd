import itertools
import random
import statistics

import polars as pl
import pytest

from testing.craft import CLIENT, SERVER, flows, icmp, pcap, records, session, tcp, udp


def exchange(script, start=0.0, step=0.01, seq=1):
    """Capitals are the client's flags and small letters the server's. A P carries data."""
    packets = []
    for number, flags in enumerate(script.split()):
        ends = (CLIENT, 40000, SERVER, 80) if flags.isupper() else (SERVER, 80, CLIENT, 40000)
        data = b"data" if "P" in flags.upper() else b""
        packets.append((start + number * step, tcp(*ends, flags.upper(), data, seq)))
    return packets


@pytest.mark.parametrize(
    ("script", "state", "source"),
    [
        ("S S", "unanswered", CLIENT),
        ("S ra S ra", "refused", CLIENT),
        ("S sa R", "half_open", CLIENT),
        ("S sa A PA pa", "established", CLIENT),
        ("S sa A FA fa A", "closed", CLIENT),
        ("S sa A FA a pa fa A", "closed", CLIENT),
        ("S sa A pa R pa R", "reset", CLIENT),
        ("S A PA FA", "closed", CLIENT),
        ("A r", "stray", CLIENT),
        ("sa", "backscatter", SERVER),
        ("sa A PA pa", "established", CLIENT),
        ("pa A pa", "established", CLIENT),
    ],
)
def test_one_connection_is_one_flow_with_its_state(script, state, source):
    (flow,) = flows(exchange(script))
    assert (flow["state"], flow["src"]) == (state, source)
    assert flow["fwd_packets"] == sum(f.isupper() == (source == CLIENT) for f in script.split())


@pytest.mark.parametrize("later", [0.5, 3])
def test_a_new_syn_on_the_same_ports_is_a_new_flow(later):
    found = flows(exchange("S sa A FA fa A") + exchange("S sa A", later, seq=99))
    assert [(flow["state"], flow["fwd_packets"]) for flow in found] == [
        ("closed", 4),
        ("established", 2),
    ]


@pytest.mark.parametrize(
    ("first", "timeout"),
    [
        (exchange("S"), 40),
        (exchange("S sa A"), 300),
        (exchange("S sa A R"), 5),
        ([(0, udp(CLIENT, 1, SERVER, 2))], 60),
    ],
)
def test_timeouts(first, timeout):
    again = first[-1][1]
    assert len(flows([*first, (timeout - 0.5, again)])) == 1
    assert len(flows([*first, (timeout + 1.5, again)])) == 2


def test_an_icmp_error_refuses_the_flow_that_it_quotes():
    probe, other = udp(CLIENT, 1, SERVER, 2), udp(CLIENT, 1, SERVER, 3)
    errors = [(0.1, icmp(SERVER, CLIENT, 3, quoted, code=3)) for quoted in (probe, other)]
    asked, error = flows([(0, probe), *errors])
    assert (asked["state"], error["unprovoked_errors"]) == ("refused", 1)


def test_a_long_flow_is_reported_while_open():
    frame, _ = records(pcap(exchange("S sa " + "PA pa " * 200, step=0.5)))
    assert frame["record"].to_list() == ["open", *["update"] * (len(frame) - 2), "close"]
    assert frame["duration"][0] < 2
    assert frame["duration"].diff().max() <= 60
    assert frame["flow_id"].n_unique() == 1


def test_statistics_match_a_plain_computation():
    rng, time, sent = random.Random(1), 0.0, []
    for number in range(300):
        time += rng.choice([0.001, 0.02, 0.3, 2, 7] if number % 9 == 0 else [0.004, 0.05])
        sent.append((time, number == 0 or rng.random() < 0.6, rng.randrange(1400)))
    ends = {True: (CLIENT, 5000, SERVER, 6000), False: (SERVER, 6000, CLIENT, 5000)}
    (flow,) = flows([(t, udp(*ends[forward], bytes(size))) for t, forward, size in sent])

    def gaps(packets):
        return [b[0] - a[0] for a, b in itertools.pairwise(packets)]

    samples = {"idle": [gap for gap in gaps(sent) if gap > 5], "active": [0]}
    for gap in gaps(sent):
        samples["active"] += [0] if gap > 5 else [samples["active"].pop() + gap]
    for prefix, wanted in {"": (True, False), "fwd_": (True,), "bwd_": (False,)}.items():
        packets = [packet for packet in sent if packet[1] in wanted]
        samples |= {f"{prefix}payload": [p[2] for p in packets], f"{prefix}gap": gaps(packets)}
    measures = {"mean": statistics.mean, "std": statistics.stdev, "min": min, "max": max}
    for name, values in samples.items():
        for measure, compute in measures.items():
            assert flow[f"{name}_{measure}"] == pytest.approx(
                compute(values), rel=1e-6, abs=1e-6
            ), name
    subflows = 1 + sum(gap > 1 for gap in gaps(sent))
    assert flow["fwd_subflow_bytes"] == pytest.approx(sum(samples["fwd_payload"]) / subflows)


def test_bulks_need_four_packets_in_a_row():
    (flow,) = flows(exchange("S sa A " + "PA a " * 5 + "pa pa pa " + "PA " * 4 + "pa"))
    assert (flow["fwd_bulk_packets"], flow["fwd_bulk_bytes"]) == (4.5, 18)
    assert flow["fwd_bulk_rate"] == pytest.approx(36 / 0.11)
    assert flow["bwd_bulk_bytes"] is None


def test_flags_are_counted_under_their_own_names():
    (flow,) = flows(exchange("SEC sae A PAU pa pa FA fa R"))
    counts = [
        flow[f"{flag}_flags"] for flag in ["fin", "syn", "rst", "psh", "ack", "urg", "ece", "cwr"]
    ]
    assert counts == [2, 2, 1, 3, 7, 1, 2, 1]


def test_a_full_table_evicts_small_flows_and_loses_no_packet():
    noise = [(3 + n / 20, udp(CLIENT, n + 1, SERVER, 9)) for n in range(2000)]
    packets = sorted(exchange("S sa " + "PA pa " * 200, step=0.25) + noise, key=lambda p: p[0])
    frame, metering = records(pcap(packets), max_flows=128)
    closed = frame.filter(record="close")
    assert metering.meter.evicted > 1500
    assert "evicted" in metering.notes()[0]
    assert closed.select((pl.col("fwd_packets") + pl.col("bwd_packets")).sum()).item() == len(
        packets
    )
    assert len(closed.filter(transport="tcp")) == 1


def test_a_jump_back_in_time_starts_afresh():
    frame, metering = records(pcap(session(1000, 40000) + session(0, 40000)))
    assert frame.filter(record="close")["source_flows_1h"].to_list() == [1, 1]
    assert metering.clock.jumps == 1
