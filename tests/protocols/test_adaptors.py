"""What logs say of the LAN and of logins is spelled as it is from packets."""

import pkgutil

import polars as pl
import pytest

from flowjury.protocols.events import Events, schema_of
from flowjury.protocols.registry import PROTOCOLS

SECRET = "hunter2"
# fmt: off
CASES = [
    ("dhcp", {"client_addr": "10.0.0.9", "server_addr": "10.0.0.2", "client_fqdn": "desk.",
              "msg_types": ["REQUEST", "ACK"]},
     {"src": "10.0.0.9", "dst": "10.0.0.2", "msg_type": "ACK", "client_fqdn": "desk"}),
    ("dhcp", {"src_port": 67, "dst_port": 68, "msg_type": "offer", "relay_addr": "0.0.0.0"},
     {"src": "0.0.0.0", "dst_port": 67, "msg_type": "OFFER", "relay_addr": None}),
    ("arp", {"sender_addr": "10.0.0.9", "target_addr": "10.0.0.9"},
     {"src": "10.0.0.9", "gratuitous": True, "community_id": None}),
    ("ssh", {"client": "a_1", "client_version": "2.0", "server": "SSH-2.0-b"},
     {"client": "SSH-2.0-a_1", "server": "SSH-2.0-b"}),
    ("ftp", {"command": "PASS", "arg": SECRET, "replies": ["530"]},
     {"arg": None, "reply_code": 530, "auth_success": False}),
    ("ftp", {"command": "USER", "arg": "ann", "replies": ["331"]},
     {"user": "ann", "auth_success": None}),
    ("ftp", {"command": "STOR", "arg": "ftp://10.0.0.2/./a.txt", "user": "<unknown>"},
     {"arg": "a.txt", "user": None}),
    ("ftp", {"command": SECRET}, None),
    ("smtp", {"mailfrom": "<A@b.test>", "rcptto": ["<c@d.test>"], "attachments": ["a.zip"]},
     {"command": "MAIL", "mailfrom": "a@b.test", "rcptto": ["c@d.test"], "has_attachment": True}),
    ("smtp", {"tls": True, "last_reply": f"500 {SECRET}?"},
     {"command": "STARTTLS", "last_reply": "500", "reply_code": 500}),
    ("rdp", {"cookie": "ann", "failure": "encrypted"}, {"cookie": "ann", "failure": None}),
    ("rdp", {"step": "tls_handshake"}, None),
    ("irc", {"command": "NICK", "value": "bot"}, {"nick": "bot", "user": None}),
    ("irc", {"command": "JOIN", "value": f"#a {SECRET}"}, {"value": "#a"}),
    ("mqtt", {"connect_status": "Refused: not authorized"},
     {"command": "CONNECT", "return_code": 5, "auth_success": False}),
    ("mqtt", {"topic": "a/b"}, {"command": "PUBLISH"}),
    ("mqtt", {}, None),
]
# fmt: on


@pytest.mark.parametrize(("table", "logged", "expected"), CASES)
def test_adaptors(table, logged, expected):
    protocol = PROTOCOLS[table]
    adapt, schema = pkgutil.resolve_name(protocol.adapt), schema_of(protocol)
    frame = adapt(pl.DataFrame([dict.fromkeys(schema) | logged], schema))
    assert frame.schema == schema == adapt(frame.clear()).schema
    assert SECRET not in str(frame.to_dicts())
    rows = Events(protocol, frame).public().to_dicts()
    assert [{name: row[name] for name in expected or ()} for row in rows] == (
        [expected] if expected else []
    )


def test_no_column_of_secrets_is_read():
    secrets = {"password", "addl", "payload", "will_payload", "message"}
    for table in {case[0] for case in CASES}:
        columns = {name for field in PROTOCOLS[table].fields for name in (field.zeek, field.eve)}
        assert not secrets & {name.split(".")[-1] for name in columns if name}
