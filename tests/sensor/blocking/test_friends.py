"""Clients that look like guessers are not blocked, and guessers are."""

import json
import time

import pytest

from testing import craft
from testing.alarms import ATTACKER, TARGET
from testing.logins import (
    OK,
    SMTP_NO,
    UNAUTHORIZED,
    WITH_PASSWORD,
    bearer,
    digest,
    request,
    ssh,
    telnet,
)
from tests.sensor.blocking.test_verify import CROWD, Run, logins, sessions

FAILED_SSH = ssh(68, 52, 84, 52, 84, 52)
CRAM = [b"EHLO a\r\n", b"250 AUTH\r\n", b"AUTH CRAM-MD5\r\n", b"334 a\r\n"]
FTP_OVER_TLS = [b"AUTH TLS\r\n", b"234 Go\r\n", *[b"\x17\3\3" + bytes(60)] * 22]


def ntlm(number):
    legs = (request(number, b"Authorization: NTLM TlRM%d" % leg) for leg in (1, number))
    return [request(number), UNAUTHORIZED, next(legs), UNAUTHORIZED, next(legs), OK]


def calls(talk, port=8000, source=ATTACKER, tries=40, gap=0.5, step=0.01):
    def turns(number):
        return [(turn % 2 == 0, data) for turn, data in enumerate(talk(number)) if data]

    return list(sessions(source, port, turns, tries, gap=gap, step=step))


FRIENDS = {
    "no credentials": calls(lambda n: [request(n), UNAUTHORIZED]),
    "an error page": calls(lambda n: [request(n), UNAUTHORIZED, b"", b"<b>Access denied</b>"]),
    "an expired token": calls(lambda n: bearer(b"old", n)),
    "a few expired tokens": calls(lambda n: bearer(b"old%d" % (n % 8), n)),
    "signed tokens": calls(lambda n: bearer(b"eyJhbGci.%d" % n, n)),
    "Digest": calls(lambda n: [request(n), UNAUTHORIZED, digest(n), OK]),
    "Digest on a new connection": calls(
        lambda n: [digest(n), OK] if n % 2 else [request(n), UNAUTHORIZED]
    ),
    "NTLM": calls(ntlm),
    "SSH, all alike": calls(lambda n: ssh(68, 52, 500, 28, 112, 44, 60, 100), 22),
    "SSH of varied size": calls(lambda n: ssh(68, 52, 900, 28, 112, 700, 200, 99 + 31 * n), 22),
    "SSH over a slow link": calls(lambda n: ssh(68, 52, 500, 28, 112, 44), 22, gap=5, step=0.2),
    "SSH with a few typos": calls(
        lambda n: ssh(68, 52, 84, 28) if n % 13 else FAILED_SSH, 22, gap=3, step=0.1
    ),
    "Telnet": calls(lambda n: [*telnet([b"right"], b"\r\nbox# "), b"exit\r\n"], 23),
    "FTP over TLS": calls(lambda n: FTP_OVER_TLS, 21),
    **{
        f"a stale password: {name}": calls(lambda n, talk=talk: talk(b"old", n))
        for name, talk in WITH_PASSWORD.items()
    },
}
# These cannot be told from guessing, so they raise an alarm.
UNPROVEN = {
    "Digest": calls(lambda n: [digest(n), UNAUTHORIZED]),
    "CRAM-MD5": calls(lambda n: [*CRAM, b"%d\r\n" % n, SMTP_NO]),
    "a check of FTP": calls(lambda n: [b"", b"220 Hi\r\n", b"QUIT\r\n", b"221 Bye\r\n"], 21),
}
GUESSERS = {
    "tokens": calls(lambda n: bearer(b"%d" % n, n), tries=16),
    "Digest user names": calls(lambda n: [digest(n, b"u%d" % n), UNAUTHORIZED], tries=7),
    "a database": calls(lambda n: [b"\x80%d" % n, b"\xff Access denied for user"], gap=0.1),
    "SSH": calls(lambda n: FAILED_SSH, 22, tries=6, step=0.2),
    "SSH with no delay": calls(lambda n: FAILED_SSH, 22, tries=20),
    **{
        name: calls(lambda n, talk=talk: talk(b"%d" % n, n), tries=16 if name == "a form" else 7)
        for name, talk in WITH_PASSWORD.items()
    },
}


def alarms(cli, path, *options):
    found = map(json.loads, cli("detect", path, "--json", *options).out.splitlines())
    return [incident["kind"] for incident in found if incident["severity"] != "low"]


@pytest.mark.parametrize("name", FRIENDS)
def test_a_friend_raises_no_alarm_from_outside_or_inside(cli, db, tmp_path, name):
    assert Run(db).collect_votes(FRIENDS[name]).blocked() == set()
    path = craft.write(tmp_path / "in.pcap", FRIENDS[name], link=113)
    for home in (TARGET, f"{TARGET},{ATTACKER}"):
        assert alarms(cli, path, "--home", home) == []


@pytest.mark.parametrize("name", UNPROVEN)
def test_an_alarm_without_evidence_blocks_nobody(db, name):
    run = Run(db).collect_votes(UNPROVEN[name])
    assert ([each.kind for each in run.found], run.blocked()) == (["password_guessing"], set())


@pytest.mark.parametrize("name", GUESSERS)
def test_a_guesser_is_blocked(db, name):
    assert Run(db).collect_votes(GUESSERS[name]).blocked() == {ATTACKER}


@pytest.mark.parametrize(("talk", "expected"), [(ssh(68, 52, 84, 28), 0), (FAILED_SSH, 1)])
def test_logins_on_many_hosts_are_spraying_only_if_they_fail(cli, tmp_path, talk, expected):
    hosts = (craft.session(n, 3000, 22, talk, dst=f"10.0.{n}.9", step=0.2) for n in range(40))
    path = craft.write(tmp_path / "in.pcap", [packet for host in hosts for packet in host])
    assert alarms(cli, path) == ["password_guessing"] * expected


@pytest.mark.parametrize(
    ("seconds", "packets", "received", "expected"),
    [
        (0.3, 20, [3200], 0),
        (4, 24, [4500, 9000, 6000], 0),
        (3, 13, [1700], 1),
        (0.3, 11, [1700], 1),
    ],
)
def test_a_log_tells_logins_by_their_totals(cli, tmp_path, seconds, packets, received, expected):
    ends = {"id.orig_h": ATTACKER, "id.resp_h": TARGET, "id.resp_p": 22, "proto": "tcp"}
    ends |= {"service": "ssh", "conn_state": "SF", "history": "ShAdDaFf", "duration": seconds}
    ends |= {"orig_bytes": 2900, "orig_ip_bytes": 3900, "orig_pkts": packets, "resp_pkts": packets}
    with (tmp_path / "conn.log").open("w") as log:
        for n in range(40):
            size = received[n % len(received)]
            row = {"ts": craft.START + 5 * n, "id.orig_p": 3000 + n, "resp_bytes": size}
            print(json.dumps(row | ends | {"resp_ip_bytes": size + 1000}), file=log)
    assert alarms(cli, log.name, "--home", TARGET) == ["password_guessing"] * expected


def test_watching_a_file_logs_every_decision(cli, db, tmp_path):
    shift = time.time() - craft.START - 30
    packets = [(at + shift, data) for each in CROWD for at, data in logins(each)]
    path = craft.write(tmp_path / "in.pcap", packets, link=113)
    result = cli(
        "watch", path, "--block", "dry-run", "--store", tmp_path / "w.db", "--home", TARGET
    )
    assert result.err.count("Dry run: would block") == len(CROWD)
