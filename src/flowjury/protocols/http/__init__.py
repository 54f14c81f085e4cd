"""HTTP/1: a request with its reply. Also the requests that SSDP sends in datagrams."""

from flowjury.protocols.declaration import CLIENT, OVER_UDP, SERVER, Parser, Pattern, Protocol
from flowjury.protocols.fields import Count, Flag, Text, Texts

INFLATED = ("gzip", "x-gzip", "deflate")
REPLY_BODY_BYTES = 256
_TYPES = "executable, script, archive, document, html, xml, json, image, media, text or binary"

# fmt: off
HTTP = Protocol(
    "http",
    "An HTTP/1 request with its reply.",
    parts=4,
    wait=120.0,
    target_name="host",
    finish="flowjury.protocols.http.derived:finish",
    zeek=("http",),
    eve=("http",),
    adapt="flowjury.protocols.http.derived:adapt",
    fields=(
        Text("method", "The request's method, as it was sent.",
             zeek="method", eve="http.http_method"),
        Text("host", "The host that the URI or else the Host header names, in lower case and "
             "without its port.", zeek="host", eve="http.hostname", indicator="domain"),
        Text("uri", "The request's target, not decoded.",
             zeek="uri", eve="http.url", indicator="url", url=True),
        Text("version", "The version of HTTP, such as 1.1.", zeek="version", eve="http.protocol"),
        Text("user_agent", "The User-Agent header.",
             zeek="user_agent", eve="http.http_user_agent"),
        Text("referrer", "The Referer header.", zeek="referrer", eve="http.http_refer", url=True),
        Texts("header_names", "The names of the request's headers, in order.",
              zeek="client_header_names"),
        Flag("has_cookie", "Whether the request has a Cookie header."),
        Flag("has_authorization", "Whether the request has credentials for a server or a proxy."),
        Text("upgrade", "The protocol that the client asks to change to, or that the server "
             "changes to with status 101, in lower case."),
        Count("request_body_len", "The bytes of the request's body: its Content-Length, or else "
              "those that were sent.", zeek="request_body_len"),
        Text("request_content_type", "The media type that the request declares for its body."),
        Text("request_body_type", f"What the first bytes of the request's body show: {_TYPES}."),
        Count("status_code", "The status of the final reply.",
              zeek="status_code", eve="http.status"),
        Count("response_body_len", "The bytes of the reply's body: its Content-Length, or else "
              "those that were sent.", zeek="response_body_len", eve="http.length"),
        Text("response_content_type", "The media type that the reply declares for its body.",
             eve="http.http_content_type"),
        Text("response_encoding", "The reply's Content-Encoding, such as gzip."),
        Text("response_body_type", f"What the first bytes of the reply's body show: {_TYPES}. "
             "Null if it is compressed for the transfer, other than by gzip or deflate."),
        Text("filename", "The file name in the reply's Content-Disposition, or else in the "
             "request's, or in the first part of a form that it uploads.",
             zeek=("filename", "resp_filenames", "orig_filenames")),
        Text("location", "The Location header.", eve="http.redirect", url=True),
        Text("server", "The Server header."),
        Flag("truncated", "Whether the request's line or headers were not seen to their end."),
        Texts("orig_mime_types", "The media types that Zeek saw in the request's body.",
              zeek="orig_mime_types"),
        Texts("resp_mime_types", "The media types that Zeek saw in the reply's body.",
              zeek="resp_mime_types"),
        Text("headers", "The request's headers, as they were sent.", secret=True),
        Text("body", "The first 4,096 bytes of the request's body.", secret=True),
        Text("response_body", "The first 256 bytes of the reply's body, after gzip or deflate is "
             "undone.", secret=True),
    ),
)
# fmt: on

PARSER = Parser(
    "flowjury.protocols.http.parser",
    empty_calls=True,
    patterns=(
        *(Pattern(start, CLIENT) for start in (b"GET ", b"POST ", b"HEAD ", b"PUT ", b"CONNECT ")),
        *(
            Pattern(rb"[a-z][-a-z0-9_]{%d} %b" % (letters, target), CLIENT, ignore_case=True)
            for letters in range(2, 20)
            for target in (rb"[/*]", rb"http")
        ),
        Pattern(rb"\r\n[A-Z]{3}", CLIENT),
        Pattern(rb"HTTP/[01]\.\d ", SERVER),
        Pattern(rb"M-SEARCH \* HTTP/", CLIENT, over=OVER_UDP),
        Pattern(rb"NOTIFY \* HTTP/", CLIENT, over=OVER_UDP),
    ),
)
