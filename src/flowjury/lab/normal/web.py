"""People and programs on the web."""

import socket
from contextlib import ExitStack

from flowjury.lab.actor import Part
from flowjury.lab.clients import CURL, open_web, request
from flowjury.lab.scripted_sessions import peer
from flowjury.lab.testbed.filesystem import OBJECTS, PAGES, PASSWORD, USER
from flowjury.lab.testbed.machine import FILES
from flowjury.lab.testbed.servers import HTTP_PORTS, TLS_PORTS


def site(part: Part) -> str:
    return list(part.cast.names)[part.draw.rank(len(part.cast.names))]


def _object(part: Part) -> str:
    return f"/{part.draw.randrange(OBJECTS)}.bin" if part.draw.chance(0.8) else "/status"


def browse(part: Part) -> None:
    """Pages whose objects come from up to dozens of hosts at once."""
    draw = part.draw
    options = draw.choice(("--http2", "--http1.1 --parallel-immediate"))
    for _ in part.now_and_then(12, 40):
        urls = []
        for _ in range(draw.size(1, 35)):
            base = f"{'https' if draw.chance(0.7) else 'http'}://{site(part)}"
            urls += [base + _object(part) for _ in range(1 + draw.rank(6))]
        cookie = draw.word(draw.size(100, 900))
        part.run(f"{CURL} -Z --parallel-max 24 {options} -b id={cookie} {' '.join(urls)}")


def tabs(part: Part) -> None:
    """A browser that opens spare connections, and keeps them all for a while."""
    draw = part.draw
    for _ in part.now_and_then(3, 20):
        with ExitStack() as held:
            used = []
            for name in [site(part) for _ in range(draw.size(1, 10))]:
                address = str(socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)[0][4][0])
                port = draw.choice((80, 443, 443))
                for spare in range(1 + draw.rank(6)):
                    web = held.enter_context(open_web(part, (address, port), name))
                    if not spare or draw.chance(0.6):
                        request(web, name, _object(part), draw.word(draw.size(200, 900)))
                        used.append((web, name))
            for web, name in draw.choices(used, k=draw.rank(10)):
                part.pause(draw.spread(0.2, 4))
                request(web, name, _object(part), draw.word(300))
            part.pause(draw.spread(2, 45))


def web_app(part: Part) -> None:
    """One long TLS session with a request now and then."""
    draw, name = part.draw, site(part)
    with open_web(part, (part.cast.names[name][-1], 443), name) as web:
        for _ in part.every(draw.spread(2, 40), draw.choice((0, 0.5))):
            body = draw.randbytes(draw.size(30, 3000))
            request(web, name, *(("/upload", "", body) if draw.chance(0.4) else (_object(part),)))


def intranet(part: Part) -> None:
    """Small pages from an inside server, some behind a password, and from a site outside."""
    draw = part.draw
    for _ in part.now_and_then(4, 20):
        server, page = draw.choice(part.cast.servers).address, f"{draw.randrange(PAGES)}.html"
        guarded = f"--anyauth -u {USER}:{PASSWORD} http://{server}/admin"
        bases = (f"http://{server}", f"https://{server}", f"https://{site(part)}", guarded)
        part.run(f"{CURL} -f {draw.choice(bases)}/{page}")


def visitors(part: Part) -> None:
    """The public, at one of the servers."""
    draw, server = part.draw, part.draw.choice(part.cast.servers)
    for _ in part.now_and_then(0.2, 2):
        visitor, target = peer(part), (server.address, draw.choice((80, 443, 443)))
        for _ in range(1 + draw.rank(4)):
            with open_web(part, target, "www.example", visitor.host, visitor.address) as web:
                for _ in range(1 + draw.rank(4)):
                    request(web, "www.example", _object(part), draw.word(draw.size(20, 600)))


def api_client(part: Part) -> None:
    """A program that makes a batch of calls, each on a new connection."""
    draw = part.draw
    name = site(part)
    address = draw.choice((part.cast.names[name][0], draw.choice(part.cast.servers).address))
    port = draw.choice(HTTP_PORTS + TLS_PORTS) if address in part.cast.names[name] else 8080
    for _ in part.now_and_then(20, 80):
        gap = draw.spread(0.02, 0.5)
        for _ in range(draw.size(5, 200)):
            with open_web(part, (address, port), name) as web:
                request(web, name, f"/{draw.randrange(PAGES)}.html", draw.word(draw.size(9, 90)))
            part.think(gap)


def download(part: Part) -> None:
    """Large files, down or up."""
    draw = part.draw
    for _ in part.now_and_then(50, 150):
        base, name = f"{draw.choice(('http', 'https'))}://{site(part)}", f"large{draw.rank(8)}.bin"
        way = f"-T {FILES}/www/{name} {base}/upload" if draw.chance(0.3) else f"{base}/{name}"
        part.run(f"{CURL} -f --limit-rate {draw.size(20, 5000)}k {way}")


def crawler(part: Part) -> None:
    """A search engine that walks a server's pages."""
    draw = part.draw
    for _ in part.now_and_then(40, 120):
        visitor, server = peer(part), draw.choice(part.cast.servers)
        options = (
            f"-w {draw.spread(0.1, 1):.2f} --random-wait"
            + " --no-http-keep-alive" * draw.chance(0.7)
        )
        part.run(
            f"wget --no-config -q -r -l {draw.randint(4, 9)} {options} --delete-after -nd"
            f" --bind-address {visitor.address} http://{server.address}/0.html",
            visitor.host,
        )


def updater(part: Part) -> None:
    """A program that asks a popular site for news, by a timer."""
    draw = part.draw
    name, port = list(part.cast.names)[draw.rank(6)], draw.choice((80, 443, 443))
    period = draw.choice((15, 30, 60, 60))
    part.pause(draw.uniform(0, min(period, part.left / 3)))
    for _ in part.every(period):
        with open_web(part, (socket.gethostbyname(name), port), name) as web:
            request(web, name, "/upload", body=draw.randbytes(draw.size(200, 2500)))


def poller(part: Part) -> None:
    """A program that polls any site often: by an exact timer, or loosely and for changing news."""
    draw, name = part.draw, site(part)
    target, exact = (part.cast.names[name][0], draw.choice((80, 443, 443))), draw.chance(0.5)
    for _ in part.every(draw.choice((2, 3, 5, 10)), 0 if exact else draw.uniform(0.1, 0.8)):
        with open_web(part, target, name) as web:
            if exact:
                request(web, name, "/status")
            else:
                request(web, name, f"/{draw.randrange(PAGES)}.html", draw.word(draw.size(20, 900)))


def health_checks(part: Part) -> None:
    """A monitor that fetches a status page from every server, or only connects."""
    draw = part.draw
    port, speaks = draw.choice(HTTP_PORTS + TLS_PORTS), draw.chance(0.6)
    for _ in part.every(draw.choice((2, 5, 10, 15))):
        for server in part.cast.servers:
            with open_web(part, (server.address, port), "status.example") as web:
                if speaks:
                    request(web, "status.example", "/status")
