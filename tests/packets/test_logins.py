import random

import pytest

from testing import craft
from testing.craft import flows, session
from testing.logins import UNAUTHORIZED, WITH_PASSWORD, basic, ssh

COUNTS = ["guesses", "opaque_denials", "form_guesses"]


def tries(talks):
    return [packet for n, talk in enumerate(talks) for packet in session(n, 3000 + n, 81, talk)]


@pytest.mark.parametrize("name", WITH_PASSWORD)
def test_each_password_is_a_guess_once(name):
    rng = random.Random(name)
    passwords = [b"pw%x" % rng.randrange(12) for _ in range(30)]
    found = flows(tries(WITH_PASSWORD[name](password, n) for n, password in enumerate(passwords)))
    assert [flow["guesses"] + flow["form_guesses"] for flow in found] == [
        password not in passwords[:n] for n, password in enumerate(passwords)
    ]
    assert not any(flow["opaque_denials"] for flow in found)


def test_guesses_on_one_connection_count_once_across_its_records():
    talk = [part for n in range(40) for part in (basic(b"%d" % (n // 2), n), UNAUTHORIZED)]
    (flow,) = flows(session(0, 3000, 81, talk, step=0.5))
    assert (flow["denials"], flow["guesses"]) == (40, 20)
    assert flow["guesses_1d"] == pytest.approx(20, abs=0.1)


def test_a_retransmitted_password_is_the_same_one():
    talk = WITH_PASSWORD["POP3"](b"old", 0)
    found = flows(tries([talk, [*talk[:3], b"", *talk[2:]]]))
    assert [flow["guesses"] for flow in found] == [1, 0]


def test_credentials_that_a_capture_cuts_off_cannot_be_compared():
    found = flows(tries([basic(b"old", 10**n), UNAUTHORIZED] for n in range(9)), snap=120)
    assert {(flow["guesses"], flow["opaque_denials"]) for flow in found} == {(0, 1)}


def test_spoilt_logins_give_the_same_counts_under_any_key_and_chunk_size():
    rng = random.Random(0)

    def spoilt(part):
        cut = rng.randrange(len(part) + 1)
        return rng.choice([part, part, part[:cut], part[cut:], part[:cut] + rng.randbytes(3)])

    talks = [
        talk(b"%d" % rng.randrange(9), n) for n in range(40) for talk in WITH_PASSWORD.values()
    ]
    capture = craft.pcap(tries(map(spoilt, talk) for talk in talks))
    first, second = (craft.records(capture, chunk=size)[0] for size in (1 << 22, 999))
    assert first.select(COUNTS).equals(second.select(COUNTS))
    assert first["guesses"].sum() > 0
    assert (first["guesses"] + first["opaque_denials"] <= first["denials"]).all()


@pytest.mark.parametrize(
    ("talk", "logged_in"),
    [
        (ssh(68, 52, 148, 28), True),
        (ssh(148, 48, accept=64), True),
        (ssh(68, 52, 500, 700), True),  # success shares a packet
        (ssh(68, 52, 148, 52, 148, 44), False),
        (ssh(68, 900, 148, 52), False),  # a banner
        (ssh(40, 40, 56, 40, accept=48), False),  # short refusals under an 8-byte cipher
        (ssh()[:-2], False),
    ],
)
def test_sizes_tell_whether_ssh_got_past_the_login(talk, logged_in):
    (flow,) = flows(session(0, 3000, 2222, talk))
    assert (flow["logged_in"], flow["locked_out"]) == (logged_in, not logged_in)
