"""Messages of NTLM, Kerberos, RPC, SMB and LDAP, and a conversation in each."""

import base64
import struct
import uuid

from testing.talk import CLIENT, SERVER

SECRET = b"s3cr3t-s3cr3t-s3cr3t-s3!"  # stands for every password, response and ticket
SVCCTL, SAMR = "367abb81-9844-35f1-ad32-98f038001003", "12345778-1234-abcd-ef00-0123456789ac"
MORE, LOGON_FAILURE, DENIED = 0xC0000016, 0xC000006D, 0xC0000022


def columns(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def wide(text):
    return text.encode("utf-16-le")


def tlv(tag, *parts):
    body = b"".join(parts)
    length = bytes([len(body)]) if len(body) < 128 else b"\x82" + len(body).to_bytes(2, "big")
    return bytes([tag]) + length + body


def number(value, tag=2):
    return tlv(tag, value.to_bytes(value.bit_length() // 8 + 1, "big", signed=True))


def tagged(members):
    return tlv(0x30, *(tlv(0xA0 | n, member) for n, member in members.items() if member))


def challenge():
    names = enumerate(["FILES", "CORP", "files.corp.test"], 1)
    pairs = b"".join(struct.pack("<HH", n, 2 * len(s)) + wide(s) for n, s in names) + bytes(4)
    return struct.pack("<8sI8xI16xHHI", b"NTLMSSP", 2, 1, len(pairs), 0, 48) + pairs


def authenticate(user="zoë"):
    values, fields, at = [b"", SECRET * 2, wide("CORP"), wide(user), wide("DESK7"), b""], b"", 72
    for value in values:
        fields += struct.pack("<HHI", len(value), 0, at)
        at += len(value)
    version = struct.pack("<IBBH4x", 0x2000001, 10, 0, 19041)
    return b"NTLMSSP\0\3\0\0\0" + fields + version + b"".join(values)


def spnego(token):
    return tlv(0xA1, tagged({2: tlv(4, token)}))


def principal(name):
    parts = (tlv(0x1B, part.encode()) for part in name.split("/"))
    return name and tagged({0: number(1), 1: tlv(0x30, *parts)})


REALM = tlv(0x1B, b"CORP.TEST")


def encrypted(cipher):
    return tagged({0: number(cipher), 2: tlv(4, SECRET)})


def ticket(service, cipher=18):
    return tlv(0x61, tagged({0: number(5), 1: REALM, 2: principal(service), 3: encrypted(cipher)}))


def ap_request(service):
    return tlv(0x6E, tagged({0: number(5), 1: number(14), 3: ticket(service), 4: encrypted(18)}))


def kerberos_token(service):
    inner = tlv(0x60, tlv(6, bytes.fromhex("2a864886f712010202")), b"\1\0", ap_request(service))
    return tlv(0x60, tlv(6, bytes.fromhex("2b0601050502")), tlv(0xA0, tagged({2: tlv(4, inner)})))


def kdc_request(kind, client, service, padata=()):
    host = tagged({0: number(20), 1: tlv(4, b"DESK7".ljust(16))})
    body = {0: tlv(3, b"\0\x40\0\0\0"), 1: principal(client), 2: REALM, 3: principal(service)}
    body |= {8: tlv(0x30, *map(number, (18, 23, -135))), 9: tlv(0x30, host)}
    padata = tlv(0x30, *(tagged({1: number(n), 2: tlv(4, value)}) for n, value in padata))
    return CLIENT, tlv(
        0x60 | kind, tagged({1: number(5), 2: number(kind), 3: padata, 4: tagged(body)})
    )


def kdc_reply(kind, service, cipher):
    members = {0: number(5), 1: number(kind), 3: REALM, 4: principal("Ann")}
    return SERVER, tlv(
        0x60 | kind, tagged(members | {5: ticket(service, cipher), 6: encrypted(17)})
    )


KDC = [
    kdc_request(10, "ann", "krbtgt/CORP"),
    (SERVER, tlv(0x7E, tagged({0: number(5), 1: number(30), 6: number(25), 9: REALM}))),
    kdc_request(10, "ann", "krbtgt/CORP", [(2, encrypted(18))]),
    kdc_reply(11, "krbtgt/CORP.TEST", 18),
    kdc_request(
        12,
        "",
        "sql/db",
        [(1, ap_request("krbtgt/CORP.TEST")), (129, tagged({0: principal("bob")}))],
    ),
    kdc_reply(13, "sql/db", 23),
]
KERBEROS = [(side, struct.pack(">I", len(data)) + data) for side, data in KDC]


def pdu(kind, call, body, flags=3, token=b"", order="<", level=5):
    body += bytes([10, level]) + bytes(6) + token if token else b""
    start = bytes([5, 0, kind, flags, 0x10 if order == "<" else 0, 0, 0, 0])
    return start + struct.pack(order + "HHI", 16 + len(body), len(token), call) + body


def bind(contexts, kind=11, order="<", **options):
    body = bytes(8) + bytes([len(contexts), 0, 0, 0])
    for context, interface in contexts:
        name = uuid.UUID(interface)
        body += struct.pack(order + "HBx", context, 1)
        body += (name.bytes_le if order == "<" else name.bytes) + bytes(24)
    return pdu(kind, 1, body, order=order, **options)


def bind_ack(*results, kind=12, address=b"49667\0", **options):
    body = bytes(8) + struct.pack("<H", len(address)) + address
    body += bytes(-len(body) % 4) + struct.pack("<I", len(results))
    return pdu(kind, 1, body + b"".join(struct.pack("<H22x", r) for r in results), **options)


def request(call, context, opnum, order="<", **options):
    body = struct.pack(order + "4xHH", context, opnum) + SECRET
    return pdu(0, call, body, order=order, **options)


def response(call, code=0, **options):
    return pdu(2, call, bytes(12) + struct.pack("<I", code), **options)


def fault(call, code):
    return pdu(3, call, struct.pack("<8xI4x", code))


RPC = [
    (CLIENT, bind([(0, SVCCTL), (1, SVCCTL), (2, SAMR)])),
    (SERVER, bind_ack(2, 0, 0, token=challenge())),
    (CLIENT, pdu(16, 1, bytes(4), token=authenticate())),
    (CLIENT, request(2, 1, 12, flags=1) + request(2, 1, 12, flags=2)),
    (SERVER, response(2, 9, flags=1) + response(2, 1073, flags=2, token=bytes(16))),
    (CLIENT, bind([(2, SVCCTL)], kind=14)),
    (SERVER, bind_ack(2, kind=15, address=b"")),
    (CLIENT, request(3, 2, 13)),
    (SERVER, fault(3, 5)),
    (CLIENT, request(4, 1, 999)),
    (SERVER, response(4, 7)),
    (CLIENT, request(5, 1, 19)),
    (SERVER, response(5, 7, token=bytes(16), level=6)),
]


def framed(side, message):
    return side, struct.pack(">I", len(message)) + message


def smb2(side, *commands, tree=1, status=0, flags=0):
    """Each command is its number, its message id and its body. Later ones are related."""
    message = b""
    for place, (command, message_id, body) in enumerate(commands):
        following = 0
        if place + 1 < len(commands):
            body += bytes(-len(body) % 8)
            following = 64 + len(body)
        fields = status, command, side | flags | (4 if place else 0), following, message_id
        ids = (2**32 - 1, 2**64 - 1) if place else (tree, 77)
        message += struct.pack("<4s4xIH2xIIQ4xIQ16x", b"\xfeSMB", *fields, *ids) + body
    return framed(side, message)


def setup(message_id, token):
    return smb2(CLIENT, (1, message_id, struct.pack("<12xHH8x", 88, len(token)) + token))


def setup_reply(message_id, status, token=b""):
    body = struct.pack("<4xHH", 72, len(token)) + token
    return smb2(SERVER, (1, message_id, body), status=status)


def connect(message_id, path, tree, kind):
    return [
        smb2(CLIENT, (3, message_id, struct.pack("<4xHH", 72, 2 * len(path)) + wide(path)), tree=0),
        smb2(SERVER, (3, message_id, struct.pack("<2xB13x", kind)), tree=tree),
    ]


def create(message_id, name, options=0):
    fields = struct.pack("<24xI8xIIHH8x", 2, 5, options, 120, 2 * len(name))
    return 5, message_id, fields + wide(name)


def created(message_id, handle, size=0):
    return 5, message_id, struct.pack("<48xQ16xQ8x", size, handle)


def write(message_id, handle, data, offset=0):
    return 9, message_id, struct.pack("<2xHIQ8xq16x", 112, len(data), offset, handle) + data


def read(message_id, handle):
    return 8, message_id, struct.pack("<24xq17x", handle)


def was_read(message_id, data):
    return 8, message_id, struct.pack("<2xBxI8x", 80, len(data)) + data


def transceive(message_id, handle, data):
    return 11, message_id, struct.pack("<4xI8xqII24x", 0x11C017, handle, 120, len(data)) + data


def set_info(message_id, handle, kind, info):
    return 17, message_id, struct.pack("<2xBBIH14xq", 1, kind, len(info), 96, handle) + info


_BIND, _CALL = bind([(0, SVCCTL)]), request(2, 0, 12)
SMB2 = [
    (CLIENT, b"\x81\0\0\x44" + (b"\x20" + b"CA" * 16 + b"\0") * 2),
    (SERVER, b"\x82\0\0\0"),
    setup(1, spnego(b"NTLMSSP\0\1\0\0\0")),
    setup_reply(1, MORE, spnego(challenge())),
    setup(2, spnego(authenticate())),
    setup_reply(2, 0),
    *connect(3, r"\\files\admin$", 1, 1),
    *connect(4, r"\\files\IPC$", 5, 2),
    smb2(CLIENT, create(5, "a.exe"), write(6, -1, b"MZ" + bytes(1100))),
    smb2(SERVER, created(5, 40, size=3), (9, 6, bytes(16))),
    smb2(CLIENT, write(7, 40, b"more", offset=1102)),
    smb2(CLIENT, set_info(8, 40, 10, struct.pack("<16xI", 10) + wide("b.exe"))),
    smb2(SERVER, (17, 8, bytes(2))),
    smb2(CLIENT, read(9, 40)),
    smb2(SERVER, was_read(9, b"PK\3\4")),
    smb2(CLIENT, set_info(10, 40, 13, b"\1")),
    smb2(SERVER, (17, 10, bytes(9)), status=DENIED),
    smb2(CLIENT, create(11, "svcctl"), tree=5),
    smb2(SERVER, created(11, 41), tree=5),
    smb2(CLIENT, write(12, 41, _BIND[:1]), write(13, -1, _BIND[1:40]), tree=5),
    smb2(CLIENT, write(14, 41, _BIND[40:]), read(15, -1), tree=5),
    smb2(SERVER, (8, 15, bytes(9)), status=0x103, flags=2, tree=0),
    smb2(SERVER, was_read(15, bind_ack(0, address=b"\\pipe\\ntsvcs\0")), flags=2, tree=0),
    smb2(CLIENT, write(16, 41, _CALL[:30]), tree=5),
    smb2(CLIENT, transceive(17, 41, _CALL[30:]), tree=5),
    smb2(SERVER, (11, 17, struct.pack("<32xII8x", 112, 32) + response(2)), tree=5),
    framed(CLIENT, b"\xfdSMB" + bytes(80)),
    framed(SERVER, b"\xfdSMB" + bytes(80)),
]


def smb1(side, *blocks, tree=1, status=0, unicode=False):
    """Each block is a command, its words and its bytes. AndX fields are filled in."""
    flags = side << 7, 0x8000 if unicode else 0
    message = struct.pack("<4sBIBH12x4H", b"\xffSMB", blocks[0][0], status, *flags, tree, 1, 9, 0)
    for (_, words, data), following in zip(blocks, [*blocks[1:], None], strict=True):
        if following:
            end = len(message) + 3 + len(words) + len(data)
            words = struct.pack("<BxH", following[0], end) + words[4:]
        message += bytes([len(words) // 2]) + words + struct.pack("<H", len(data)) + data
    return framed(side, message)


def transaction(data):
    return 0x25, struct.pack("<22xHHBxHH", len(data), 67, 2, 0x26, 8), data


SMB1 = [
    smb1(
        CLIENT,
        (0x73, struct.pack("<14xHH8x", len(SECRET), 0), SECRET + b"ann\0CORP\0Unix\0"),
        (0x75, struct.pack("<6xH", 1), b"\0\\\\files\\docs\0?????\0"),
        tree=0,
    ),
    smb1(SERVER, (0x73, struct.pack("<4xH", 1), b""), (0x75, bytes(6), b"A:\0")),
    smb1(CLIENT, (0xA2, bytes(48), b"\0" + wide("\\né.sh\0")), unicode=True),
    smb1(SERVER, (0xA2, struct.pack("<5xH61x", 7), b"")),
    smb1(CLIENT, (0x2F, struct.pack("<4xH14xHH", 7, 9, 59), b"#!/bin/sh")),
    smb1(SERVER, (0x2F, bytes(12), b"")),
    smb1(CLIENT, (0x07, bytes(2), b"\4\\old\0\4\\new\0")),
    smb1(SERVER, (0x07, b"", b"")),
    smb1(CLIENT, (0x06, bytes(2), b"\4\\new\0")),
    smb1(SERVER, (0x06, b"", b""), status=DENIED),
    smb1(CLIENT, (0x75, bytes(8), b"\\\\files\\ipc$\0"), (0x2D, bytes(30), b"\\samr\0"), tree=0),
    smb1(SERVER, (0x75, bytes(6), b"IPC\0"), (0x2D, struct.pack("<4xH24x", 8), b""), tree=2),
    smb1(CLIENT, transaction(bind([(0, SAMR)])), tree=2),
    smb1(CLIENT, transaction(request(2, 0, 13)[:10]), tree=2),
    smb1(CLIENT, (0x26, struct.pack("<10xHH2x", 38, 51), request(2, 0, 13)[10:]), tree=2),
    smb1(SERVER, (0x25, struct.pack("<12xHH4x", 32, 55), response(2, 5)), tree=2),
]


def ldap(message_id, operation, *parts):
    return tlv(0x30, number(message_id), tlv(operation, *parts))


def ldap_result(message_id, operation, code, *more):
    return ldap(message_id, operation, number(code, 10), tlv(4), tlv(4), *more)


def compared(name, value, tag=0xA3):
    return tlv(tag, tlv(4, name), tlv(4, value))


def search(message_id, wanted):
    limits = number(2, 10), number(0, 10), number(0), number(0), tlv(1, b"\0")
    return ldap(message_id, 0x63, tlv(4, b"dc=corp"), *limits, wanted, tlv(0x30, tlv(4, b"cn")))


def signed(data, rotation=12, flags=0):
    token = struct.pack(">HBBHH8x", 0x504, flags, 255, 12, rotation)
    return framed(0, token + bytes(rotation) + data + bytes(12 - rotation))[1]


_ENTRY = ldap(3, 0x64, tlv(4, b"cn=ann,ou=people,dc=corp"), tlv(0x30, tlv(4, SECRET * 3)))
_SASL = tlv(0xA3, tlv(4, b"GSS-SPNEGO"), tlv(4, kerberos_token("ldap/dc")))
_CHANGE = tlv(0x30, number(2, 10), tlv(0x30, tlv(4, b"unicodePwd"), tlv(0x31, tlv(4, SECRET))))
LDAP = [
    (CLIENT, ldap(1, 0x60, number(3), tlv(4, b"cn=ann"), tlv(0x80, SECRET))),
    (SERVER, ldap_result(1, 0x61, 49)),
    (CLIENT, ldap(2, 0x60, number(3), tlv(4), _SASL)),
    (SERVER, ldap_result(2, 0x61, 0)),
    (CLIENT, signed(search(3, compared(b"userPassword", SECRET)))),
    (SERVER, signed(_ENTRY + _ENTRY[:50], 0) + signed(_ENTRY[50:] + ldap_result(3, 0x65, 0), 0)),
    (CLIENT, signed(search(4, compared(b"a", b"b")), flags=2)),
    (CLIENT, signed(ldap(5, 0x66, tlv(4, b"cn=bob"), tlv(0x30, _CHANGE)))),
    (SERVER, signed(ldap_result(5, 0x67, 50))),
]


def http_logon(value, status, answer=b"NTLM"):
    reply = b"HTTP/1.1 %d \r\nWWW-Authenticate: %b\r\nContent-Length: 0\r\n\r\n" % (status, answer)
    return [(CLIENT, b"GET / HTTP/1.1\r\nAuthorization: %b\r\n\r\n" % value), (SERVER, reply)]


HTTP = [
    *http_logon(b"NTLM TlRMTVNTUAABAAAA", 401, b"NTLM " + base64.b64encode(challenge())),
    *http_logon(b"NTLM " + base64.b64encode(authenticate()), 401),
    *http_logon(b"Negotiate " + base64.b64encode(kerberos_token("HTTP/web")), 200),
]

CONVERSATIONS = {"kerberos": KERBEROS, "rpc": RPC, "smb1": SMB1, "smb2": SMB2, "ldap": LDAP}
CONVERSATIONS["http"] = HTTP
