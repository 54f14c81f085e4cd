"""People and programs on the web."""

import socket
from contextlib import ExitStack

from flowjury.lab.clients import CURL, open_web, request
from flowjury.lab.scripted_sessions import peer
from flowjury.lab.task import Task
from flowjury.lab.testbed.filesystem import OBJECTS, PAGES, PASSWORD, USER
from flowjury.lab.testbed.machine import FILES
from flowjury.lab.testbed.servers import HTTP_PORTS, TLS_PORTS


def site(task: Task) -> str:
    return list(task.net.names)[task.rng.rank(len(task.net.names))]


def _object(task: Task) -> str:
    return f"/{task.rng.randrange(OBJECTS)}.bin" if task.rng.chance(0.8) else "/status"


def browse(task: Task) -> None:
    """Pages whose objects come from up to dozens of hosts at once."""
    rng = task.rng
    options = rng.choice(("--http2", "--http1.1 --parallel-immediate"))
    for _ in task.now_and_then(12, 40):
        urls = []
        for _ in range(rng.size(1, 35)):
            base = f"{'https' if rng.chance(0.7) else 'http'}://{site(task)}"
            urls += [base + _object(task) for _ in range(1 + rng.rank(6))]
        cookie = rng.word(rng.size(100, 900))
        task.run(f"{CURL} -Z --parallel-max 24 {options} -b id={cookie} {' '.join(urls)}")


def tabs(task: Task) -> None:
    """A browser that opens spare connections, and keeps them all for a while."""
    rng = task.rng
    for _ in task.now_and_then(3, 20):
        with ExitStack() as held:
            used = []
            for name in [site(task) for _ in range(rng.size(1, 10))]:
                address = str(socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)[0][4][0])
                port = rng.choice((80, 443, 443))
                for spare in range(1 + rng.rank(6)):
                    web = held.enter_context(open_web(task, (address, port), name))
                    if not spare or rng.chance(0.6):
                        request(web, name, _object(task), rng.word(rng.size(200, 900)))
                        used.append((web, name))
            for web, name in rng.choices(used, k=rng.rank(10)):
                task.pause(rng.spread(0.2, 4))
                request(web, name, _object(task), rng.word(300))
            task.pause(rng.spread(2, 45))


def web_app(task: Task) -> None:
    """One long TLS session with a request now and then."""
    rng, name = task.rng, site(task)
    with open_web(task, (task.net.names[name][-1], 443), name) as web:
        for _ in task.every(rng.spread(2, 40), rng.choice((0, 0.5))):
            body = rng.randbytes(rng.size(30, 3000))
            request(web, name, *(("/upload", "", body) if rng.chance(0.4) else (_object(task),)))


def intranet(task: Task) -> None:
    """Small pages from an inside server, some behind a password, and from a site outside."""
    rng = task.rng
    for _ in task.now_and_then(4, 20):
        server, page = rng.choice(task.net.servers).address, f"{rng.randrange(PAGES)}.html"
        guarded = f"--anyauth -u {USER}:{PASSWORD} http://{server}/admin"
        bases = (f"http://{server}", f"https://{server}", f"https://{site(task)}", guarded)
        task.run(f"{CURL} -f {rng.choice(bases)}/{page}")


def visitors(task: Task) -> None:
    """The public, at one of the servers."""
    rng, server = task.rng, task.rng.choice(task.net.servers)
    for _ in task.now_and_then(0.2, 2):
        visitor, target = peer(task), (server.address, rng.choice((80, 443, 443)))
        for _ in range(1 + rng.rank(4)):
            with open_web(task, target, "www.example", visitor.host, visitor.address) as web:
                for _ in range(1 + rng.rank(4)):
                    request(web, "www.example", _object(task), rng.word(rng.size(20, 600)))


def api_client(task: Task) -> None:
    """A program that makes a batch of calls, each on a new connection."""
    rng = task.rng
    name = site(task)
    address = rng.choice((task.net.names[name][0], rng.choice(task.net.servers).address))
    port = rng.choice(HTTP_PORTS + TLS_PORTS) if address in task.net.names[name] else 8080
    for _ in task.now_and_then(20, 80):
        gap = rng.spread(0.02, 0.5)
        for _ in range(rng.size(5, 200)):
            with open_web(task, (address, port), name) as web:
                request(web, name, f"/{rng.randrange(PAGES)}.html", rng.word(rng.size(9, 90)))
            task.think(gap)


def download(task: Task) -> None:
    """Large files, down or up."""
    rng = task.rng
    for _ in task.now_and_then(50, 150):
        base, name = f"{rng.choice(('http', 'https'))}://{site(task)}", f"large{rng.rank(8)}.bin"
        way = f"-T {FILES}/www/{name} {base}/upload" if rng.chance(0.3) else f"{base}/{name}"
        task.run(f"{CURL} -f --limit-rate {rng.size(20, 5000)}k {way}")


def crawler(task: Task) -> None:
    """A search engine that walks a server's pages."""
    rng = task.rng
    for _ in task.now_and_then(40, 120):
        visitor, server = peer(task), rng.choice(task.net.servers)
        options = f"-w {rng.spread(0.1, 1):.2f} --random-wait"
        options += rng.maybe(0.7, " --no-http-keep-alive")
        task.run(
            f"wget --no-config -q -r -l {rng.randint(4, 9)} {options} --delete-after -nd"
            f" --bind-address {visitor.address} http://{server.address}/0.html",
            visitor.host,
        )


def updater(task: Task) -> None:
    """A program that asks a popular site for news, by a timer."""
    rng = task.rng
    name, port = list(task.net.names)[rng.rank(6)], rng.choice((80, 443, 443))
    period = rng.choice((15, 30, 60, 60))
    task.pause(rng.uniform(0, min(period, task.left / 3)))
    for _ in task.every(period):
        with open_web(task, (socket.gethostbyname(name), port), name) as web:
            request(web, name, "/upload", body=rng.randbytes(rng.size(200, 2500)))


def poller(task: Task) -> None:
    """A program that polls any site often: by an exact timer, or loosely and for changing news."""
    rng, name = task.rng, site(task)
    target, exact = (task.net.names[name][0], rng.choice((80, 443, 443))), rng.chance(0.5)
    for _ in task.every(rng.choice((2, 3, 5, 10)), 0 if exact else rng.uniform(0.1, 0.8)):
        with open_web(task, target, name) as web:
            if exact:
                request(web, name, "/status")
            else:
                request(web, name, f"/{rng.randrange(PAGES)}.html", rng.word(rng.size(20, 900)))


def health_checks(task: Task) -> None:
    """A monitor that fetches a status page from every server, or only connects."""
    rng = task.rng
    port, speaks = rng.choice(HTTP_PORTS + TLS_PORTS), rng.chance(0.6)
    for _ in task.every(rng.choice((2, 5, 10, 15))):
        for server in task.net.servers:
            with open_web(task, (server.address, port), "status.example") as web:
                if speaks:
                    request(web, "status.example", "/status")
