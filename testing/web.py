"""HTTP conversations, and a signature over them."""

from testing import talk
from testing.talk import CLIENT, SERVER

SIGNATURE = """
[[signature]]
kind = "admin_page"
event = "http"
events = 'uri.startswith("/admin")'
scope = ["src", "dst"]
[[signature.trigger]]
when = "count() >= 1"
sentence = "{sources} asked {targets} for {uri}, coming from {referrer}."
"""


def fetch(uri, sport=40000, start=0.0, method=b"GET", headers=b"", host=b"www.shop.test"):
    """The packets of one connection with one request."""
    request = b"%b %b HTTP/1.1\r\nHost: %b\r\n%b\r\n" % (method, uri, host, headers)
    turns = [(CLIENT, request), (SERVER, b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi")]
    return talk.packets(talk.segments(turns), 80, sport, start)


def signature_file(folder, text=SIGNATURE):
    (folder / "own.toml").write_text(text)
    return folder / "own.toml"
