import pkgutil

import polars as pl
import pytest

from flowjury.protocols.events import schema_of
from flowjury.protocols.registry import PROTOCOLS
from testing import craft, talk
from testing import windows as w
from testing.talk import CLIENT, SERVER
from testing.windows import columns, compared, tlv

UNNAMED = "00112233-4455-6677-8899-aabbccddeeff"


def delivered(turns):
    return talk.check_any_delivery(turns, port=4444, rounds=6)


def datagrams(turns):
    ends = (craft.CLIENT, 40000), (craft.SERVER, 4444)
    return talk.tables([(0, craft.udp(*ends[s], *ends[1 - s], data)) for s, data in turns])


@pytest.mark.parametrize(("read", "turns"), [(delivered, w.KERBEROS), (datagrams, w.KDC)])
def test_kerberos(read, turns):
    rows = read(turns)["kerberos"]
    names = "request_type", "client", "service", "cipher", "preauth", "success", "error_msg"
    assert columns(rows, *names) == [
        ("AS", "ann", "krbtgt/CORP", None, False, False, "KDC_ERR_PREAUTH_REQUIRED"),
        ("AS", "ann", "krbtgt/CORP.TEST", "aes256-cts-hmac-sha1-96", True, True, None),
        ("TGS", "Ann", "sql/db", "rc4-hmac", None, True, None),
    ]
    names = "realm", "hostname", "impersonated", "shown_services", "forwardable", "renewable"
    assert columns(rows, *names)[2] == (
        "CORP.TEST",
        "DESK7",
        "bob",
        ["krbtgt/CORP.TEST"],
        True,
        False,
    )
    assert rows[0]["offered_ciphers"] == ["aes256-cts-hmac-sha1-96", "rc4-hmac", "rc4-hmac-old-exp"]


def test_rpc_with_several_contexts_and_fragments():
    found = delivered(w.RPC)
    names = "request", "endpoint", "operation", "success", "fault", "return_code"
    assert columns(found["rpc"], *names) == [
        ("bind", "svcctl", None, True, None, None),
        ("bind", "samr", None, True, None, None),
        ("call", "svcctl", "CreateServiceW", True, None, 1073),
        ("bind", "svcctl", None, False, None, None),
        ("call", "samr", "SamrEnumerateUsersInDomain", False, "access_denied", None),
        ("call", "svcctl", "999", True, None, None),
        ("call", "svcctl", "StartServiceW", True, None, None),
    ]
    assert {row["named_pipe"] for row in found["rpc"]} == {"49667"}
    names = "username", "domainname", "hostname", "server_dns_computer_name", "os_version"
    assert columns(found["ntlm"], *names, "version", "success") == [
        ("zoë", "CORP", "DESK7", "files.corp.test", "10.0.19041", 2, True)
    ]


@pytest.mark.parametrize(
    ("sent", "endpoint", "operation"),
    [
        (
            w.bind([(7, w.SVCCTL)], order=">") + w.request(2, 7, 2, order=">"),
            "svcctl",
            "DeleteService",
        ),
        (w.bind([(0, UNNAMED)]) + w.request(2, 0, 2), UNNAMED, "2"),
        (w.request(2, 0, 2), None, "2"),
    ],
)
def test_rpc_in_one_direction(sent, endpoint, operation):
    rows = talk.events([(CLIENT, sent)], "rpc")
    assert columns(rows, "endpoint", "operation", "success")[-1] == (endpoint, operation, None)


def test_smb2():
    found = delivered(w.SMB2)
    assert columns(
        found["smb"], "action", "share", "name", "prev_name", "file_type", "success"
    ) == [
        ("SMB::LOGON", None, None, None, None, True),
        ("SMB::TREE_CONNECT", "ADMIN$", None, None, None, True),
        ("SMB::TREE_CONNECT", "IPC$", None, None, None, True),
        ("SMB::FILE_OPEN", "ADMIN$", "a.exe", None, None, True),
        ("SMB::FILE_WRITE", "ADMIN$", "a.exe", None, "executable", True),
        ("SMB::FILE_RENAME", "ADMIN$", "b.exe", "a.exe", None, True),
        ("SMB::FILE_READ", "ADMIN$", "b.exe", None, "archive", True),
        ("SMB::FILE_DELETE", "ADMIN$", "b.exe", None, None, False),
        ("SMB::PIPE_OPEN", "IPC$", "svcctl", None, None, True),
        ("SMB::ENCRYPTED", None, None, None, None, None),
    ]
    names = "path", "share_type", "disposition", "write_access", "size"
    assert columns(found["smb"], *names)[3] == (
        r"\\files\admin$",
        "DISK",
        "FILE_OVERWRITE_IF",
        True,
        3,
    )
    assert columns(found["rpc"], "operation", "pipe", "named_pipe", "success") == [
        (None, "svcctl", r"\pipe\ntsvcs", True),
        ("CreateServiceW", "svcctl", r"\pipe\ntsvcs", True),
    ]
    assert columns(found["ntlm"], "username", "server_nb_computer_name", "success") == [
        ("zoë", "FILES", True)
    ]


@pytest.mark.parametrize(("turns", "pause"), [(w.RPC[:4], 3), (w.SMB2, -5)])
def test_interfaces_outlast_a_long_silence(turns, pause):
    made = talk.segments(turns, closed=False)
    late = len(talk.segments(turns[:pause], closed=False))
    timed = talk.packets(made[:late]) + talk.packets(made[late:], start=7200)
    assert talk.tables(timed)["rpc"][-1]["operation"] == "CreateServiceW"


def test_smb1():
    found = delivered(w.SMB1)
    assert columns(
        found["smb"], "action", "share", "name", "prev_name", "file_type", "success"
    ) == [
        ("SMB::LOGON", None, None, None, None, True),
        ("SMB::TREE_CONNECT", "DOCS", None, None, None, True),
        ("SMB::FILE_OPEN", "DOCS", "né.sh", None, None, True),
        ("SMB::FILE_WRITE", "DOCS", "né.sh", None, "script", True),
        ("SMB::FILE_RENAME", "DOCS", "new", "old", None, True),
        ("SMB::FILE_DELETE", "DOCS", "new", None, None, False),
        ("SMB::TREE_CONNECT", "IPC$", None, None, None, True),
        ("SMB::PIPE_OPEN", "IPC$", "samr", None, None, True),
    ]
    assert columns(found["smb"], "username", "native_os", "guest")[0] == ("ann", "Unix", True)
    assert columns(found["rpc"], "operation", "named_pipe", "return_code")[0] == (
        ("SamrEnumerateUsersInDomain", r"\pipe\samr", 5)
    )


@pytest.mark.parametrize(
    ("token", "table"), [(w.authenticate(), "ntlm"), (w.kerberos_token("cifs/files"), "kerberos")]
)
def test_failed_smb_logons(token, table):
    turns = [w.setup(1, token), w.setup_reply(1, w.LOGON_FAILURE)] * 2
    found = talk.tables(talk.packets(talk.segments(turns)))
    assert columns(found["smb"], "action", "status") == [("SMB::LOGON", "STATUS_LOGON_FAILURE")] * 2
    assert columns(found[table], "success") == [(False,)] * 2


@pytest.mark.parametrize("lost", [slice(20, 30), slice(4, 6), slice(0, 6)])
def test_smb_goes_on_after_a_gap_without_buffering_a_large_write(lost):
    turns = [w.smb2(CLIENT, w.create(1, "a")), w.smb2(CLIENT, w.write(2, 4, bytes(300_000)))]
    made = talk.segments([*turns, w.smb2(CLIENT, w.create(3, "b", options=0x1000))])
    del made[lost]
    batches, losses = talk.read(talk.packets(made), pool_bytes=1 << 20)
    rows = [row for b in batches if b.protocol.name == "smb" for row in b.frame.to_dicts()]
    assert columns(rows, "action", "name")[-1] == ("SMB::FILE_DELETE", "b")
    assert "messages too long" not in losses


def test_ldap_in_the_clear_and_signed():
    found = delivered(w.LDAP)
    names = "opcode", "object", "mechanism", "filter", "attributes", "result_count", "result"
    assert columns(found["ldap"], *names) == [
        ("bind", "cn=ann", "simple", None, None, None, "invalid credentials"),
        ("bind", "", "GSS-SPNEGO", None, None, None, "success"),
        ("search", None, None, "(userPassword=***)", ["cn"], 2, "success"),
        ("modify", "cn=bob", None, None, ["unicodePwd"], None, "insufficient access rights"),
    ]
    assert columns(found["kerberos"], "request_type", "service", "success") == [
        ("AP", "ldap/dc", True)
    ]


@pytest.mark.parametrize(
    "wrapping",
    [
        lambda data: b"\1\0\0\0" + bytes(12) + data,
        lambda data: tlv(0x60, tlv(6, bytes(9)), b"\2\1\x11\0\xff\xff", bytes(26), data, b"\1"),
    ],
)
def test_ldap_signed_by_ntlm_or_rc4(wrapping):
    searches = [w.framed(CLIENT, wrapping(w.search(n, compared(b"a", b"b")))) for n in (7, 8)]
    rows = talk.events([*w.LDAP[:2], *searches], "ldap")
    assert columns(rows, "message_id", "filter")[1:] == [(7, "(a=b)"), (8, "(a=b)")]


def test_ldap_filters():
    deep = present = tlv(0x87, b"ms-Mcs-AdmPwd")
    for _ in range(40):
        deep = tlv(0xA2, deep)
    rule = tlv(0x81, b"1.2.3"), tlv(0x82, b"uac"), tlv(0x83, b"2"), tlv(0x84, b"\xff")
    cases = {
        "(&(|(a>=1)(b<=2))(!(c~=3))(ms-Mcs-AdmPwd=*))": tlv(
            0xA0,
            tlv(0xA1, compared(b"a", b"1", 0xA5), compared(b"b", b"2", 0xA6)),
            tlv(0xA2, compared(b"c", b"3", 0xA8)),
            present,
        ),
        r"(a=\28\2a\29\5c\00\ff)": compared(b"a", b"(*)\\\0\xff"),
        "(a=b*c*)": tlv(0xA4, tlv(4, b"a"), tlv(0x30, tlv(0x80, b"b"), tlv(0x81, b"c"))),
        "(a=*d)": tlv(0xA4, tlv(4, b"a"), tlv(0x30, tlv(0x82, b"d"))),
        "(uac:dn:1.2.3:=2)": tlv(0xA9, *rule),
        "(&)": tlv(0xA0),
        "(!" * 32 + "(...)" + ")" * 32: deep,
        "(...)": compared(b"a", bytes(6000)),
    }
    rows = datagrams([(CLIENT, w.search(n, f)) for n, f in enumerate(cases.values())])["ldap"]
    assert columns(rows, "base_object", "scope", "filter") == [
        ("dc=corp", "tree", f) for f in cases
    ]


def test_ldap_hands_over_to_what_follows_start_tls():
    turns = [
        (CLIENT, w.ldap(1, 0x77, tlv(0x80, b"1.3.6.1.4.1.1466.20037"))),
        (SERVER, w.ldap_result(1, 0x78, 0)),
        (CLIENT, b"GET /after HTTP/1.1\r\n\r\n"),
    ]
    assert columns(talk.events(turns, "http"), "uri") == [("/after",)]


def test_logons_in_http():
    found = delivered(w.HTTP)
    assert columns(found["ntlm"], "username", "server_nb_domain_name", "success") == [
        ("zoë", "CORP", False)
    ]
    assert columns(found["kerberos"], "service", "success") == [("HTTP/web", True)]


@pytest.mark.parametrize("name", w.CONVERSATIONS)
def test_no_secret_is_kept_and_damage_raises_nothing(name):
    turns = w.CONVERSATIONS[name]
    batches, losses = talk.read(talk.packets(talk.segments(turns)))
    assert batches
    assert not losses
    assert not any("s3cr3t" in batch.public().write_ndjson() for batch in batches)
    talk.check_mutations(turns, rounds=150)


def test_damaged_datagrams_raise_nothing():
    talk.check_mutations(w.KDC, udp=True, rounds=150)
    talk.check_mutations(w.LDAP[:4], udp=True, rounds=150)


# fmt: off
LOGGED = [
    ("smb", {"path": r"\\a\c$", "share_type": "DISK"},
     {"action": "SMB::TREE_CONNECT", "share": "C$"}),
    ("smb", {"action": "SMB::FILE_OPEN", "name": "<share_root>"},
     {"action": "SMB::FILE_OPEN", "name": ""}),
    ("smb", {"action": "SMB1_COMMAND_NT_CREATE_ANDX", "name": r"\samr", "path": r"\\a\IPC$",
             "status": "STATUS_SUCCESS"},
     {"action": "SMB::PIPE_OPEN", "name": "samr", "version": 1, "success": True}),
    ("smb", {"action": "SMB2_COMMAND_SET_INFO", "prev_name": "a"}, {"action": "SMB::FILE_RENAME"}),
    ("smb", {"action": "SMB2_COMMAND_CLOSE", "name": "a"}, None),
    ("rpc", {"endpoint": "atsvc", "operation": "JobAdd"},
     {"request": "call", "operation": "NetrJobAdd", "opnum": 0}),
    ("rpc", {"endpoint": "svcctl", "operation": "unknown-60"},
     {"uuid": w.SVCCTL, "operation": "CreateWowService"}),
    ("rpc", {"request": "REQUEST", "uuid": w.SVCCTL, "opnum": 12, "response": "FAULT"},
     {"endpoint": "svcctl", "operation": "CreateServiceW", "success": False}),
    ("rpc", {}, None),
    ("ntlm", {"username": "ann", "status": "STATUS_LOGON_FAILURE"}, {"success": False}),
    ("ntlm", {"status": "STATUS_SUCCESS"}, None),
    ("kerberos", {"request_type": "AS", "client": "host/a/CORP"},
     {"client": "host/a", "realm": "CORP"}),
    ("kerberos", {"request_type": "KRB_TGS_REP", "client": "host/a"},
     {"request_type": "TGS", "client": "host/a", "success": True}),
    ("kerberos", {"request_type": "KRB_AS_REQ", "client": "<empty>", "error_msg": "KDC_ERR_POLICY"},
     {"request_type": "AS", "client": None, "success": False}),
    ("kerberos", {"shown_services": ["cifs", "a"]}, {"request_type": "AP", "service": "cifs/a"}),
    ("kerberos", {}, None),
    ("ldap", {"opcode": "bind simple", "mechanism": "hunter2", "result": "success"},
     {"opcode": "bind", "mechanism": "simple", "success": True}),
    ("ldap", {"opcode": "search_request", "scope": "2", "result": "no_such_object"},
     {"opcode": "search", "scope": "tree", "result": "no such object"}),
    ("ldap", {"scope": "base", "filter": "(userPassword=x)"},
     {"opcode": "search", "filter": "(userPassword=***)"}),
]
# fmt: on


@pytest.mark.parametrize(("table", "logged", "expected"), LOGGED)
def test_logs_are_spelled_as_packets_are(table, logged, expected):
    protocol = PROTOCOLS[table]
    schema = schema_of(protocol)
    frame = pl.DataFrame([dict.fromkeys(schema) | logged], schema)
    adapted = pkgutil.resolve_name(protocol.adapt)(frame)
    assert adapted.schema == frame.schema
    assert adapted.select(*expected or schema).to_dicts() == ([expected] if expected else [])
