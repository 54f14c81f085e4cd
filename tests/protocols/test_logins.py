"""SSH, FTP, SMTP, POP3, IMAP, IRC, mining, MQTT and RDP."""

import pytest

from testing import talk
from testing.conversations import HELLO, MESSAGE, SECRET, TCP, b64, lines, x224
from testing.talk import CLIENT, SERVER

PORT = 4444
EXPECTED = {
    "ssh": ("client server", [("SSH-2.0-client", "SSH-2.0-server 1")]),
    "ftp": (
        "command user auth_success arg reply_code file_size data_port",
        [
            ("USER", "root", False, None, 530, None, None),
            ("PASS", "ann", False, None, 530, None, None),
            ("PASS", "bob", True, None, 230, None, None),
            ("SITE", "bob", None, None, 200, None, None),
            ("PASV", "bob", None, None, 227, None, 1025),
            ("RETR", "bob", None, "a b.exe", 226, 12, None),
            ("EPRT", "bob", None, "|1|10.0.0.1|2000|", 200, None, 2000),
            ("STOR", "bob", None, "/up", 553, None, None),
        ],
    ),
    "smtp": (
        "command user auth_success mailfrom rcptto subject size has_attachment last_reply",
        [
            ("AUTH", "ann", False, None, None, None, None, None, "535"),
            ("AUTH", "bob", True, None, None, None, None, None, "235"),
            (
                *("MAIL", "bob", None, "bob@a.test", ["c@b.test", "d@b.test"], "Two lines"),
                *(len(MESSAGE), True, "250 Queued"),
            ),
            ("MAIL", "bob", None, "", ["e@b.test"], None, None, None, "550 Blocked"),
            ("MAIL", "bob", None, "f@a.test", None, "Hi", 18, False, "250 Whole"),
        ],
    ),
    "pop3": (
        "command user mechanism auth_success",
        [
            ("USER", "root", None, False),
            ("APOP", "ann", None, False),
            ("AUTH", "bob", "PLAIN", False),
            ("PASS", "cy", None, True),
        ],
    ),
    "imap": (
        "command user auth_success mailbox size status",
        [
            ("LOGIN", "d\\ann b", False, None, None, "NO"),
            ("LOGIN", None, None, None, None, "BAD"),
            ("AUTHENTICATE", "cy", False, None, None, "NO"),
            ("LOGIN", "bob", True, None, None, "OK"),
            ("APPEND", "bob", None, "Full", 900, "NO"),
            ("APPEND", "bob", None, "Drafts", 19, "OK"),
        ],
    ),
    "irc": (
        "command value nick user",
        [
            ("NICK", "bot", "bot", None),
            ("USER", "me", "bot", "me"),
            *(("JOIN", channel, "bot", "me") for channel in ("#a", "#b")),
            *((command, "#a", "bot", "me") for command in ("MODE", "PRIVMSG")),
            *((command, None, "bot", "me") for command in ("PRIVMSG", "OPER")),
        ],
    ),
    "mining": (
        "method user worker agent",
        [
            ("login", "4Ab", None, "Rig/6"),
            ("mining.subscribe", None, None, "miner/1"),
            ("mining.authorize", "w.1", None, None),
            ("mining.authorize", None, None, None),
            ("eth_submitLogin", "0xab", "rig", None),
            ("mining.notify", None, None, None),
        ],
    ),
    "mqtt": (
        "command client_id user auth_success topic payload_len",
        [
            ("CONNECT", "lamp", "ann", True, None, None),
            *(("PUBLISH", None, None, None, "a/b", size) for size in (len(SECRET), 300)),
        ],
    ),
    "rdp": (
        "cookie requested_protocols flags security_protocol",
        [("ann", ["SSL", "HYBRID"], ["restricted_admin_mode_required"], "HYBRID")],
    ),
}


def picked(rows, names):
    return [tuple(row[name] for name in names.split()) for row in rows]


def is_clean(found):
    return all(secret.decode() not in str(found) for secret in (SECRET, b64(SECRET)))


@pytest.mark.parametrize("table", TCP)
def test_events_however_they_are_delivered(table):
    said, (names, expected) = talk.check_any_delivery(TCP[table], PORT, rounds=6), EXPECTED[table]
    assert list(said) == [table]
    assert picked(said[table], names) == expected
    assert {row["dst_port"] for row in said[table]} == {PORT}
    assert is_clean(said)


@pytest.mark.parametrize("table", TCP)
def test_damaged_messages(table):
    talk.check_mutations(TCP[table], PORT, rounds=150)


@pytest.mark.parametrize("table", TCP)
def test_no_lost_segment_uncovers_a_secret(table):
    made = talk.segments(TCP[table])
    timed = [
        packet
        for lost in range(len(made))
        for packet in talk.packets(made[:lost] + made[lost + 1 :], PORT, 40000 + lost, lost)
    ]
    rows = talk.tables(timed)[table]
    assert rows
    assert is_clean(rows)


@pytest.mark.parametrize(
    ("table", "side", "names", "expected"),
    [
        ("ftp", CLIENT, "user auth_success", [("ann", None), *[("bob", None)] * 6]),
        ("ftp", SERVER, "command auth_success", [("PASS", False), ("PASS", True)]),
        ("smtp", SERVER, "reply_code", [(535,), (235,), (250,)]),
        ("smtp", CLIENT, "user", [("ann",), *[("bob",)] * 4]),
        ("pop3", CLIENT, "user", [("ann",), ("bob",), ("cy",)]),
        ("mqtt", SERVER, "command auth_success", [("CONNECT", True)]),
        ("rdp", SERVER, "cookie security_protocol", [(None, "HYBRID")]),
    ],
)
def test_one_direction(table, side, names, expected):
    turns = TCP[table][2:] if (table, side) == ("ftp", CLIENT) else TCP[table]
    made = [segment for segment in talk.segments(turns) if segment.side == side]
    found = picked(talk.tables(talk.packets(made, 25 if table == "smtp" else PORT))[table], names)
    assert found == expected


@pytest.mark.parametrize(
    ("mechanism", "response", "user"),
    [
        (b"LOGIN", b"ann", "ann"),
        (b"PLAIN", b"ann\0" + SECRET, None),
        (b"PLAIN", b"ann\0%b\0" % SECRET, None),
        (b"CRAM-MD5", b"ann " + SECRET, "ann"),
        (b"OAUTHBEARER", b"n,a=ann,\1auth=" + SECRET, "ann"),
        (b"SCRAM-SHA-256", b"n,,n=ann,r=" + SECRET, "ann"),
        (SECRET, SECRET, None),
    ],
)
def test_sasl(mechanism, response, user):
    turns = lines(b"EHLO pc", b"AUTH %b %b" % (mechanism, b64(response)), b64(SECRET))
    (row,) = talk.events(turns, "smtp")
    assert (row["helo"], row["user"]) == ("pc", user)
    assert is_clean(row)


@pytest.mark.parametrize(
    ("table", "turns"),
    [
        ("ftp", lines(b"<220 Hi", b"AUTH TLS", b"<234 Go")),
        ("smtp", lines(b"<220 Hi", b"EHLO pc", b"<250 Hi", b"STARTTLS", b"<220 Go")),
        ("pop3", lines(b"<+OK Hi", b"STLS", b"<+OK")),
        ("imap", lines(b"<* OK Hi", b"a STARTTLS", b"<a OK")),
        ("rdp", TCP["rdp"]),
    ],
)
def test_tls_is_handed_back(table, turns):
    said = talk.check_any_delivery([*turns, HELLO], PORT, rounds=3)
    assert len(said.pop(table)) == 1
    assert [len(rows) for rows in said.values()] == [1]


@pytest.mark.parametrize(
    ("table", "turns"),
    [
        ("pop3", lines(b"<+OK", b"USER ann", b"<+OK", b"PASS x", b"<+OK")),
        ("irc", lines(b"USER a 0 * :b", b"NICK c")),
        ("smtp", lines(b"<554 Go away")),
        ("unknown", lines(b"AUTH x", b"<+OK", b"*1")),
        ("unknown", lines(b"User login failed")),
        ("unknown", lines(b"PASS x", b"stats")),
        ("unknown", lines(b'{"method":"login","params":{"login":"a","pass":"b"}}', b'<{"a":1}')),
        ("unknown", lines(b'{"log":{"method":"mining.notify"}}')),
        ("unknown", [(CLIENT, x224(0xE0, b"\xc1\2\1\0\xc2\2\1\2\xc0\1\x0a"))]),
    ],
)
def test_protocols_that_look_alike(table, turns):
    assert list(talk.check_any_delivery(turns, PORT, rounds=3)) == [table]
