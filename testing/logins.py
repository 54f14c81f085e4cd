"""Made-up logins. In each list the client speaks first, and the sides take turns."""

from base64 import b64encode

UNAUTHORIZED = b"HTTP/1.1 401 Unauthorized\r\nContent-Length: 0\r\n\r\n"
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
IMAP_NO = b"a NO [AUTHENTICATIONFAILED] Authentication failed.\r\n"
SMTP_NO = b"535 5.7.8 Bad credentials\r\n"


def request(number, header=b"X-None: 1", verb=b"GET", body=b""):
    lines = b"%s /page/%d HTTP/1.1\r\nHost: a.test\r\nCookie: n=%d\r\n%s\r\n\r\n%s"
    return lines % (verb, number, number, header, body)


def basic(password, number, verb=b"GET"):
    return request(number, b"authorization: Basic " + b64encode(b"ann:" + password), verb)


def digest(number, user=b"ann"):
    header = b'Authorization: Digest username="%s", nonce="%d", response="%032x"'
    return request(number, header % (user, number, number * 7919))


def bearer(token, number):
    return [request(number, b"Authorization: Bearer %s" % token), UNAUTHORIZED]


def form(password, number):
    return request(number, verb=b"POST", body=b"csrf=%d&user=ann&password=%s" % (number, password))


def telnet(typed, reply=b"\r\nLogin incorrect\r\n"):
    start = [b"\xff\xfb\x01\xff\xfb\x03", b"box login: ", b"root\r\n", b"Password: "]
    return [*start, *(part for key in typed for part in (key, b"")), b"\r\n", reply]


# Each takes a password, and a number that changes all that may change from try to try.
WITH_PASSWORD = {
    "Basic": lambda p, n: [request(n), UNAUTHORIZED, basic(p, n), UNAUTHORIZED],
    "Basic in WebDAV": lambda p, n: [basic(p, n, b"PROPFIND"), UNAUTHORIZED],
    "Basic in two packets": lambda p, n: [basic(p, n)[:30], b"", basic(p, n)[30:], UNAUTHORIZED],
    "a form": lambda p, n: [form(p, n), OK],
    "a query": lambda p, n: [b"GET /in?t=%d&pwd=%s HTTP/1.1\r\n\r\n" % (n, p), UNAUTHORIZED],
    "JSON after its headers": lambda p, n: [
        *(request(n, verb=b"POST"), b""),
        *(b'{"email": "a@b.test", "password": "%s", "time": %d}' % (p, n), UNAUTHORIZED),
    ],
    "FTP": lambda p, n: [
        *(b"AUTH TLS\r\n", b"530 Log in first\r\n", b"USER ann\r\n", b"331 Go on\r\n"),
        *(b"PASS %s\r\n" % p, b"530 Incorrect\r\n", b"STOR %d\r\n" % n, b"530 Log in first\r\n"),
    ],
    "FTP user names": lambda p, n: [
        b"USER %s\r\n" % p,
        b"331 Go\r\n",
        b"PASS a\r\n",
        b"530 No\r\n",
    ],
    "POP3": lambda p, n: [
        *(b"USER ann\r\n", b"+OK \r\n", b"PASS %s\r\n" % p, b"-ERR Authentication failed.\r\n")
    ],
    "IMAP": lambda p, n: [b'a%d LOGIN ann "%s"\r\n' % (n, p), IMAP_NO],
    "IMAP with SASL": lambda p, n: [
        *(b"%d authenticate plain\r\n" % n, b"+ \r\n", b64encode(b"\0ann\0" + p) + b"\r\n", IMAP_NO)
    ],
    "SMTP": lambda p, n: [
        *(b"EHLO h%d\r\n" % n, b"250 AUTH\r\n", b"AUTH LOGIN\r\n", b"334 VXNlcm5hbWU6\r\n"),
        *(b"YW5u\r\n", b"334 UGFzc3dvcmQ6\r\n", b64encode(p) + b"\r\n", SMTP_NO),
    ],
    "Redis": lambda p, n: [
        b"*2\r\n$4\r\nAUTH\r\n$%d\r\n%s\r\n" % (len(p), p),
        b"-WRONGPASS no\r\n",
    ],
    "Telnet": lambda p, n: telnet([p]),
    "Telnet key by key": lambda p, n: telnet([bytes([key]) for key in p]),
}


def ssh(*after, accept=44):
    """A session with packets of these sizes after the server has accepted the request to log in."""
    sizes = [1400, 1080, 48, 560, 16 + accept, accept, *after]
    return [b"SSH-2.0-client\r\n", b"SSH-2.0-server\r\n", *(b"\x80" * size for size in sizes)]
