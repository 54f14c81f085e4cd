import random

import pytest

from testing.craft import SERVER, hello, session, udp, write
from testing.scenes import scan


def office(seed, start=0, minutes=120):
    rng = random.Random(seed)
    return [
        packet
        for number in range(minutes * 10)
        for packet in session(
            start + rng.uniform(0, minutes * 60),
            20000 + number,
            443,
            [hello(b"a.test"), bytes(rng.randrange(200, 1400)), bytes(rng.randrange(1, 300))],
            src=f"10.0.1.{rng.randint(1, 12)}",
            dst=f"192.0.2.{rng.randint(1, 30)}",
        )
    ]


def uploads(host, start):
    talk = [bytes(1400), b""] * 60
    return [
        p for n in range(30) for p in session(start + n * n / 4, 50000 + n, 8443, talk, src=host)
    ]


def chatter(host, start):
    ends = [(host, 5000, SERVER, 6000), (SERVER, 6000, host, 5000)]
    return [(start + n, udp(*ends[n % 2], bytes(20))) for n in range(400)]


@pytest.fixture
def baseline(cli, tmp_path):
    path = tmp_path / "baseline"
    assert cli("baseline", write(tmp_path / "quiet", office(0)), "-o", path).status == 0
    return path


def test_more_of_the_same_raises_no_alarm(detect, baseline):
    found = detect(office(1), "--model", baseline)
    assert {incident["severity"] for incident in found} <= {"low"}
    assert sum(incident["flows"] for incident in found) < 0.05 * 1200


def test_anomalies_come_in_families_with_their_reasons(cli, detect, tmp_path):
    baseline, quiet = tmp_path / "baseline", write(tmp_path / "quiet", office(0))
    assert cli("baseline", quiet, "-o", baseline, "--false-alarms", "1%").status == 0
    odd = [p for n in range(8) for p in uploads(f"10.0.2.{n + 1}", 700 * n)]
    odd += [p for n in range(8) for p in chatter(f"10.0.3.{n + 1}", 700 * n)]
    found = detect(office(1) + odd, "--model", baseline, "--jurors", "profile")
    (alarm,) = [incident for incident in found if incident["severity"] != "low"]
    assert (alarm["kind"], alarm["jurors"]) == ("anomaly", ["profile"])
    assert (alarm["sources"], alarm["flows"]) == ([f"10.0.2.{n + 1}" for n in range(8)], 240)
    assert [f"10.0.3.{n + 1}" for n in range(8)] in [incident["sources"] for incident in found]
    assert all(factor["value"] != factor["usual"] for factor in alarm["factors"])
    assert {"fwd_bytes", "fwd_payload", "fwd_packets"} & {f["feature"] for f in alarm["factors"]}


def test_a_known_attack_gets_the_profiles_vote_and_no_anomaly(cli, detect, baseline, tmp_path):
    (incident,) = detect(scan(range(1, 101)), "--model", baseline)
    assert incident["jurors"] == ["signatures", "classifiers", "profile"]
    assert incident["raised_by"] == ["jurors agree"]
    two = "--model", baseline, "--jurors", "signatures,profile"
    (incident,) = detect(scan(range(1, 101)), *two)
    assert (incident["kind"], incident["jurors"]) == ("port_scan", ["signatures", "profile"])
    assert [(vote["juror"], vote["flagged"]) for vote in incident["votes"]] == [
        ("signatures", 1),
        ("profile", 1),
    ]
    assert incident["factors"][0]["feature"] == "probed_service_ports_1m"
    out = cli("detect", tmp_path / "in.pcap", *two, "--explain").out
    assert "Votes: signatures 100% of flows; profile 100% of flows." in out
    assert "(usually " in out


def test_a_juror_without_a_model_is_refused(cli, tmp_path):
    result = cli("detect", write(tmp_path / "in", []), "--jurors", "profile")
    assert result.status == 2
    assert "flowjury baseline" in result.err
