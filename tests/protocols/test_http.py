import pkgutil
import zlib

import polars as pl
import pytest

from flowjury.protocols.events import schema_of
from flowjury.protocols.http import HTTP
from testing import craft, talk
from testing.talk import CLIENT, SERVER


def ask(line=b"GET / HTTP/1.1", *headers, body=b""):
    length = [b"Content-Length: %d" % len(body)] if body else []
    return CLIENT, b"\r\n".join([line, *headers, *length, b"", body])


def answer(status=b"200 OK", *headers, body=None):
    length = [] if body is None else [b"Content-Length: %d" % len(body)]
    return SERVER, b"\r\n".join([b"HTTP/1.1 " + status, *headers, *length, b"", body or b""])


CHUNKED = b"Transfer-Encoding: chunked"
EMPTY = answer(body=b"")
SESSION = [
    ask(b"GET /a HTTP/1.1", b"Host: Srv01:8080", b"User-Agent: t\xff\xc3\xa9", b"Cookie: a=b"),
    answer(b"200 OK", b"Content-Type: Image/PNG; q=1", body=b"MZ" + bytes(400)),
    ask(b"HEAD /b HTTP/1.1"),
    ask(b"FROBNICATE /c HTTP/1.1", CHUNKED),
    (CLIENT, b"2\r\n<?\r\n5;x=y\r\nphp 1\r\n0\r\nTrailer: 1\r\n\r\n"),
    answer(b"200 OK", b"Content-Length: 50"),
    answer(b"100 Continue"),
    answer(b"201 Created", CHUNKED),
    (SERVER, b"1\r\nP\r\n4\r\nK\3\4.\r\n0\r\n\r\n"),
    ask(b"POST /d HTTP/1.1", body=b"a\r\nHost: body.example\r\n\r\n"),
    answer(b"304 Not Modified", b"Content-Length: 9"),
    ask(b"GET /e HTTP/1.0"),
    answer(b"404 Not Found"),
    (SERVER, b"<html>" + b"x" * 300),
]


def columns(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def test_a_kept_alive_connection_however_it_is_delivered():
    rows = talk.check_any_delivery(SESSION, port=4444)["http"]
    names = "method", "uri", "host", "status_code", "request_body_len", "response_body_len"
    assert columns(rows, *names, "request_body_type", "response_body_type") == [
        ("GET", "/a", "srv01", 200, 0, 402, None, "executable"),
        ("HEAD", "/b", None, 200, 0, 0, None, None),
        ("FROBNICATE", "/c", None, 201, 7, 5, "script", "archive"),
        ("POST", "/d", None, 304, 25, 0, "text", None),
        ("GET", "/e", None, 404, 0, 306, None, "html"),
    ]
    assert columns(rows[:1], "user_agent", "header_names", "response_content_type") == [
        ("t\\xffé", ["Host", "User-Agent", "Cookie"], "image/png")
    ]
    assert [row["has_cookie"] for row in rows] == [True, False, False, False, False]
    assert rows[2]["body"] == "<?php 1"


def test_damaged_messages():
    talk.check_mutations(SESSION)


@pytest.mark.parametrize(
    ("turns", "expected"),
    [
        ([ask(b"GET http://u:p@A.example:81/x HTTP/1.1", b"Host: b")], {"host": "a.example"}),
        ([ask(b"GET / HTTP/1.1", b"host:[::1]:80")], {"host": "::1", "status_code": None}),
        ([ask(b"GET /a b HTTP/1.0")], {"uri": "/a b", "version": "1.0"}),
        ([(CLIENT, b"GET /old\r\n")], {"uri": "/old", "version": None}),
        ([(CLIENT, b"get / HTTP/1.1\nHost: a\n\n")], {"method": "get", "host": "a"}),
        ([(CLIENT, b"GET /x HTTP/1.1\r\nHost: par")], {"host": None, "truncated": True}),
        ([ask(b"GET / HTTP/1.1", b"Authorization: x")], {"has_authorization": True}),
        ([ask(b"PUT / HTTP/1.1", body=b"x" * 9000)], {"body": "x" * 4096}),
        ([ask(b"GET /" + b"x" * 200_000)], {"truncated": True}),
        (
            [ask(), answer(b"302 x", b"Location: /y", b"Server: z")],
            {"location": "/y", "server": "z"},
        ),
        (
            [ask(), answer(b"200 OK", b'Content-Disposition: inline; filename="a b.exe"')],
            {"filename": "a b.exe"},
        ),
        (
            [ask(body=b'--\r\nContent-Disposition: form-data; name="f"; filename="s.php"\r\n')],
            {"filename": "s.php"},
        ),
        (
            [ask(), answer(b"200 OK", b"Content-Encoding: gzip", body=b"\x1f\x8b\x08")],
            {"response_body_type": None, "response_encoding": "gzip"},
        ),
        *(
            (
                [ask(), answer(b"200 OK", b"Content-Encoding: " + name, body=body)],
                {"response_body_type": "executable", "response_body": "MZ\\x90" + "a" * 253},
            )
            for name, form in ((b"GZip", 31), (b"deflate", 15), (b"deflate", -15))
            for body in [zlib.compress(b"MZ\x90" + b"a" * 10**6, wbits=form)]
        ),
        (
            [ask(b"GET / HTTP/1.1", b"Upgrade: WebSocket"), answer(b"101 x"), ask()],
            {"upgrade": "websocket", "status_code": 101},
        ),
    ],
)
def test_one_exchange(turns, expected):
    (row,) = talk.events(turns, "http")
    assert {name: row[name] for name in expected} == expected


def test_the_types_that_bodies_show():
    bodies = {
        b"\x7fELF\2\1": "executable",
        b"\xcf\xfa\xed\xfe\7": "executable",
        b"#!/bin/sh\n": "script",
        b"\x1f\x8b\x08": "archive",
        b"%PDF-1.4": "document",
        b"\xd0\xcf\x11\xe0\xa1\xb1": "document",
        b"\x89PNG\r\n": "image",
        b"\xef\xbb\xbf\n<!DOCTYPE HTML>": "html",
        b"<?xml?><a/>": "xml",
        b'{"a": 1}': "json",
        b"a\1\2": "binary",
        b"hello": "text",
    }
    rows = talk.events([turn for body in bodies for turn in (ask(), answer(body=body))], "http")
    assert [row["response_body_type"] for row in rows] == list(bodies.values())


def test_a_tunnel_is_recognised_afresh():
    turns = [ask(b"CONNECT In.example:80 HTTP/1.1"), answer(), ask(b"GET /in HTTP/1.1"), EMPTY]
    assert columns(talk.check_any_delivery(turns)["http"], "uri", "host", "status_code") == [
        ("In.example:80", "in.example", 200),
        ("/in", None, 200),
    ]


def test_a_request_in_a_datagram():
    search = craft.udp(craft.CLIENT, 5000, "239.255.255.250", 1900, ask(b"M-SEARCH * HTTP/1.1")[1])
    assert columns(talk.tables([(0, search)])["http"], "method", "protocol") == [("M-SEARCH", 17)]


def test_no_secret_is_public():
    request = ask(
        b"POST http://me:hush@a/?q=1&Password=hush&api_key=hush&author=x HTTP/1.1",
        b"Referer: http://b/?next=%2Fa%3Fq%3D1%26token%3Dhush&b;jsessionid=hush",
        b"Cookie: hush",
        body=b"hush",
    )
    turns = [request, answer(b"302 x", b"Location: /#access_token=hush", body=b"hush")]
    ((batch,), _) = talk.read(talk.packets(talk.segments(turns)))
    (row,) = batch.public().to_dicts()
    assert "hush" in batch.frame["headers"][0]
    assert "hush" not in str(row)
    assert row["uri"] == "http://***@a/?q=1&Password=***&api_key=***&author=x"
    assert (row["event"], row["src"], row["dst_port"]) == ("http", craft.CLIENT, 80)
    assert row["community_id"] == craft.flows(craft.session(0, 40000))[0]["community_id"]


def test_a_log_is_adapted():
    logged = {"host": "A:80", "version": "HTTP/1.1", "resp_mime_types": ["application/x-dosexec"]}
    frame = pkgutil.resolve_name(HTTP.adapt)(pl.DataFrame([logged], schema=schema_of(HTTP)))
    assert frame.select("host", "version", "response_body_type").row(0) == (
        "a",
        "1.1",
        "executable",
    )
