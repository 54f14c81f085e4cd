"""Logins, files, mail and databases."""

from contextlib import ExitStack

from flowjury.lab.actor import Part
from flowjury.lab.clients import CURL, CURL_DENIED, SSH, SSH_FAILED, ssh_login
from flowjury.lab.scripted_sessions import End, connection, peer
from flowjury.lab.testbed.filesystem import PAGES, PASSWORD, USER
from flowjury.lab.testbed.machine import FILES
from flowjury.lab.testbed.servers import CHRONY, SSH_PORTS

_LOGIN = f"-u {USER}:{PASSWORD}"


def _server(part: Part) -> str:
    """An inside server or, less often, one outside."""
    if part.draw.chance(0.3):
        return part.draw.address(part.cast.sites[0].blocks[0])
    return part.draw.choice(part.cast.servers).address


def typing(part: Part, commands: int) -> str:
    """A script that prints commands as a person types them."""
    draw, keys = part.draw, []
    for _ in range(commands):
        for key in f"seq {draw.size(2, 2000)}":
            keys.append(f"printf '{key}'; sleep {draw.spread(0.08, 0.5):.2f}")
        keys.append(f"echo; sleep {draw.spread(0.5, 12):.1f}")
    return f"({'; '.join(keys)}; echo exit)"


def ssh_session(part: Part) -> None:
    """Someone at a remote shell."""
    for _ in part.now_and_then(20, 60):
        login = ssh_login(_server(part), part.draw.choices(SSH_PORTS, (4, 1))[0])
        part.run(f"{typing(part, part.draw.size(2, 20))} | {login} -tt")


def ssh_jobs(part: Part) -> None:
    """Automation that logs in for one command at a time."""
    server = _server(part)
    for _ in part.now_and_then(30, 90):
        for _ in range(part.draw.size(2, 25)):
            part.run(f"{ssh_login(server)} seq {part.draw.size(1, 5000)}")
            part.think(1)


def mistyped_password(part: Part) -> None:
    """One to four slips, and then the right password."""
    draw = part.draw
    for _ in part.now_and_then(60, 150):
        server, by_ssh = _server(part), draw.chance(0.7)
        for password in (*[PASSWORD[:-1]] * (1 + draw.rank(4)), PASSWORD):
            ssh = f"{ssh_login(server, 22, password)} 'seq 2000; sleep {draw.size(2, 20)}; seq 500'"
            ftp = f"{CURL} -u {USER}:{password} ftp://{server}/"
            refused = () if password == PASSWORD else (SSH_FAILED, CURL_DENIED)
            part.run(ssh if by_ssh else ftp, fine=(0, *refused))
            part.pause(draw.uniform(2, 6))


def backup(part: Part) -> None:
    """rsync over SSH, to a server."""
    draw = part.draw
    for _ in part.now_and_then(80, 200):
        part.run(
            f"sshpass -p {PASSWORD} rsync -IW --bwlimit {draw.size(200, 5000)} -e '{SSH}'"
            f" {FILES}/www/large{draw.rank(8)}.bin {USER}@{_server(part)}:{FILES}/tmp/"
        )


def ftp(part: Part) -> None:
    """Up to dozens of files in a session, each on a port of its own."""
    draw = part.draw
    for _ in part.now_and_then(30, 90):
        first, mode = draw.randrange(PAGES - 50), "-P -" * draw.chance(0.25)
        files = f"[{first}-{first + draw.rank(50)}].html"
        part.run(f"{CURL} {_LOGIN} {mode} 'ftp://{_server(part)}/{files}'")


def mail(part: Part) -> None:
    """A mail program that polls its box and sometimes sends, and mail from outside."""
    draw, server = part.draw, part.cast.servers[0].address
    box = draw.choice(("pop3://{}/", "pop3s://{}/", "imap://{}/INBOX", "imaps://{}/INBOX"))
    one = ";MAILINDEX=" * box.startswith("imap")
    for _ in part.every(draw.choice((15, 30, 60)), 0.1):
        message = f"{one}{draw.randint(1, 12)}" * draw.chance(0.4)
        part.run(f"{CURL} {_LOGIN} '{box.format(server)}{message}'")
        if draw.chance(0.6):
            sender = draw.choice((peer(part), End(part.host, part.host.address)))
            part.run(
                f"{CURL} --interface {sender.address} smtp://{server} --mail-from a@mail.example"
                f" --mail-rcpt b@mail.example --crlf -T {FILES}/www/{draw.randrange(PAGES)}.html",
                sender.host,
            )


def ntp(part: Part) -> None:
    """chrony, with a few time servers."""
    draw, poll = part.draw, part.draw.randint(3, 6)
    pool = [draw.address(part.cast.sites[1].blocks[0]) for _ in range(draw.randint(1, 4))]
    sources = draw.choice((pool, pool, [part.cast.servers[0].address]))
    lines = " ".join(f"'server {a} iburst minpoll {poll} maxpoll {poll}'" for a in sources)
    part.run(f"{CHRONY} 'port 0' 'pidfile {FILES}/{draw.word(12)}.ntp' {lines}")


def database(part: Part) -> None:
    """A pool of connections, mostly idle. Scripted."""
    draw = part.draw
    server = End(draw.choice(part.cast.servers), port=draw.choice((5432, 3306, 6379, 1433, 27017)))
    with ExitStack() as held:
        pool = [held.enter_context(connection(part, server)) for _ in range(draw.size(3, 40))]
        for line in pool:
            line.exchange(draw.size(40, 200), draw.size(40, 400))
        for _ in part.now_and_then(0.2, 2):
            pool[draw.rank(len(pool))].exchange(draw.size(30, 600), draw.size(20, 9000))


def workgroup(part: Part) -> None:
    """Short sessions with file, directory, print and desktop services. Scripted."""
    draw = part.draw
    for _ in part.now_and_then(5, 25):
        server = draw.choice(part.cast.servers)
        ports = (88, 135, 139, 389, 445, 445, 631, 3389, 5900, 9100, draw.randint(20000, 30000))
        for port in draw.sample(ports, 1 + draw.rank(5)):
            with connection(part, End(server, port=port)) as line:
                for _ in range(draw.size(40, 200) if port in (3389, 5900) else draw.size(1, 30)):
                    line.exchange(draw.size(40, 1500), draw.size(40, 6000))
                    part.think(0.08)
