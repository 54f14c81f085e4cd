import math
import random

import pytest

from testing.craft import CLIENT, SERVER, flows, session, tcp


@pytest.fixture(scope="module")
def traffic():
    """Random attempts, of which those on port 3 are refused, and the flows that they make."""
    rng, time, attempts, packets = random.Random(2), 0.0, [], []
    for number in range(400):
        time = round(time + rng.expovariate(2), 3)
        src, dst, port = (
            f"10.0.0.{rng.randint(1, 3)}",
            f"10.0.1.{rng.randint(1, 4)}",
            rng.randint(1, 9),
        )
        attempts.append({"time": time, "src": src, "dst": dst, "port": port})
        packets.append((time, tcp(src, 2000 + number, dst, port, "S")))
        packets += [(time, tcp(dst, port, src, 2000 + number, "RA"))] * (port == 3)
    return attempts, flows(packets)


@pytest.mark.parametrize(
    ("feature", "window", "same", "distinct"),
    [
        ("target_flows_2s", 2, ["dst"], None),
        ("port_flows_2s", 2, ["port"], None),
        ("source_flows_1m", 60, ["src"], None),
        ("pair_ports_1m", 60, ["src", "dst"], "port"),
        ("source_targets_1h", 3600, ["src"], "dst"),
        ("service_sources_1d", 86400, ["dst", "port"], "src"),
        ("probed_neighbours_1m", 60, ["src", "port"], "dst"),
    ],
)
def test_fading_counts_match_their_definition(traffic, feature, window, same, distinct):
    attempts, found = traffic
    for number, (now, flow) in enumerate(zip(attempts, found, strict=True)):
        past = [a for a in attempts[: number + 1] if all(a[key] == now[key] for key in same)]
        latest = {a[distinct] if distinct else id(a): a["time"] for a in past}
        expected = sum(math.exp((time - now["time"]) / window) for time in latest.values())
        assert flow[feature] == pytest.approx(expected, rel=1e-4)


def test_kdd_host_rates_cover_the_last_hundred_flows(traffic):
    attempts, found = traffic
    for number, (now, flow) in enumerate(zip(attempts, found, strict=True)):
        last = attempts[max(number - 99, 0) : number + 1]
        host = [a["port"] for a in last if a["dst"] == now["dst"]]
        service = [a["dst"] for a in last if a["port"] == now["port"]]
        expected = {
            "dst_host_count": len(host),
            "dst_host_srv_count": len(service),
            "dst_host_same_srv_rate": host.count(now["port"]) / len(host),
            "dst_host_same_src_port_rate": 1 / len(host),
            "dst_host_rerror_rate": host.count(3) / len(host),
            "dst_host_serror_rate": 1 - host.count(3) / len(host),
            "dst_host_srv_diff_host_rate": 1 - service.count(now["dst"]) / len(service),
            "dst_host_srv_rerror_rate": float(now["port"] == 3),
        }
        assert {name: flow[name] for name in expected} == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("gap", "low", "high"),
    [
        (lambda rng, n: 30, 0, 0.001),
        (lambda rng, n: rng.uniform(15, 45), 0.12, 0.22),
        (lambda rng, n: 30 if n % 3 == 0 else 1, 0, 0.001),
        (lambda rng, n: rng.expovariate(1 / 3), 0.35, 0.6),
    ],
    ids=["metronome", "jitter", "bursts", "random"],
)
def test_regularity_of_repeats(gap, low, high):
    rng, time, packets = random.Random(3), 0.0, []
    for number in range(90):
        time += gap(rng, number + 3) if number else 0
        packets += session(time, 40000 + number, src=CLIENT, dst=SERVER, step=0)
    last = flows(packets)[-1]
    assert low <= last["visit_jitter"] <= high
    assert last["sent_jitter"] == 0
