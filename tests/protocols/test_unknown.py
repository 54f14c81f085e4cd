import pytest

from testing import talk
from testing.talk import CLIENT, SERVER

SHELL = [(CLIENT, b"me@box:~$ "), (SERVER, b"id\n"), (CLIENT, b"uid=1(me)\n"), (SERVER, b"ls\n")]


@pytest.mark.parametrize(
    ("turns", "expected"),
    [
        (SHELL, {"first_speaker": "client", "client_shell": True, "server_shell": False}),
        ([(CLIENT, b"hi"), (SERVER, b"yo"), (CLIENT, b"ok")], {"client_len": 2, "server_len": 2}),
        (
            [(SERVER, b"\0\0\7\xd0" + b"\xee" * 2000)],
            {"first_speaker": "server", "server_length_prefix": True, "client_len": 0},
        ),
        (
            [(CLIENT, b"\xe0\xe1ab" * 4), (SERVER, b"5\0hello")],
            {"client_entropy": 2.0, "client_printable": 0.5, "server_length_prefix": True},
        ),
        ([(CLIENT, b"FETCH /this one\n"), (SERVER, b"no")], {"client_data": "FETCH /this one\n"}),
    ],
)
def test_first_runs_however_they_are_delivered(turns, expected):
    said = talk.check_any_delivery(turns, port=4444, rounds=6)
    assert list(said) == ["unknown"]
    (row,) = said["unknown"]
    assert {name: row[name] for name in expected} == expected


def test_a_missed_start_tells_no_first_speaker():
    (row,) = talk.tables(talk.packets(talk.segments(SHELL, opened=False)))["unknown"]
    assert (row["first_speaker"], row["client_shell"]) == (None, True)


def test_damaged_messages():
    talk.check_mutations(SHELL, rounds=100)
