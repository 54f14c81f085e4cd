"""Logins, files, mail and databases."""

from contextlib import ExitStack

from flowjury.lab.clients import CURL, CURL_DENIED, SSH, SSH_FAILED, ssh_login
from flowjury.lab.scripted_sessions import End, connection, peer
from flowjury.lab.task import Task
from flowjury.lab.testbed.filesystem import PAGES, PASSWORD, USER
from flowjury.lab.testbed.machine import FILES
from flowjury.lab.testbed.servers import CHRONY, SSH_PORTS

_LOGIN = f"-u {USER}:{PASSWORD}"


def _server(task: Task) -> str:
    """An inside server or, less often, one outside."""
    if task.rng.chance(0.3):
        return task.rng.address(task.net.sites[0].blocks[0])
    return task.rng.choice(task.net.servers).address


def typing(task: Task, commands: int) -> str:
    """A script that prints commands as a person types them."""
    rng, keys = task.rng, []
    for _ in range(commands):
        for key in f"seq {rng.size(2, 2000)}":
            keys.append(f"printf '{key}'; sleep {rng.spread(0.08, 0.5):.2f}")
        keys.append(f"echo; sleep {rng.spread(0.5, 12):.1f}")
    return f"({'; '.join(keys)}; echo exit)"


def ssh_session(task: Task) -> None:
    """Someone at a remote shell."""
    for _ in task.now_and_then(20, 60):
        login = ssh_login(_server(task), task.rng.choices(SSH_PORTS, (4, 1))[0])
        task.run(f"{typing(task, task.rng.size(2, 20))} | {login} -tt")


def ssh_jobs(task: Task) -> None:
    """Automation that logs in for one command at a time."""
    server = _server(task)
    for _ in task.now_and_then(30, 90):
        for _ in range(task.rng.size(2, 25)):
            task.run(f"{ssh_login(server)} seq {task.rng.size(1, 5000)}")
            task.think(1)


def mistyped_password(task: Task) -> None:
    """One to four slips, and then the right password."""
    rng = task.rng
    for _ in task.now_and_then(60, 150):
        server, by_ssh = _server(task), rng.chance(0.7)
        for password in (*[PASSWORD[:-1]] * (1 + rng.rank(4)), PASSWORD):
            ssh = f"{ssh_login(server, 22, password)} 'seq 2000; sleep {rng.size(2, 20)}; seq 500'"
            ftp = f"{CURL} -u {USER}:{password} ftp://{server}/"
            refused = () if password == PASSWORD else (SSH_FAILED, CURL_DENIED)
            task.run(ssh if by_ssh else ftp, fine=(0, *refused))
            task.pause(rng.uniform(2, 6))


def backup(task: Task) -> None:
    """rsync over SSH, to a server."""
    rng = task.rng
    for _ in task.now_and_then(80, 200):
        task.run(
            f"sshpass -p {PASSWORD} rsync -IW --bwlimit {rng.size(200, 5000)} -e '{SSH}'"
            f" {FILES}/www/large{rng.rank(8)}.bin {USER}@{_server(task)}:{FILES}/tmp/"
        )


def ftp(task: Task) -> None:
    """Up to dozens of files in a session, each on a port of its own."""
    rng = task.rng
    for _ in task.now_and_then(30, 90):
        first, mode = rng.randrange(PAGES - 50), rng.maybe(0.25, "-P -")
        files = f"[{first}-{first + rng.rank(50)}].html"
        task.run(f"{CURL} {_LOGIN} {mode} 'ftp://{_server(task)}/{files}'")


def mail(task: Task) -> None:
    """A mail program that polls its box and sometimes sends, and mail from outside."""
    rng, server = task.rng, task.net.servers[0].address
    box = rng.choice(("pop3://{}/", "pop3s://{}/", "imap://{}/INBOX", "imaps://{}/INBOX"))
    one = ";MAILINDEX=" if box.startswith("imap") else ""
    for _ in task.every(rng.choice((15, 30, 60)), 0.1):
        message = rng.maybe(0.4, f"{one}{rng.randint(1, 12)}")
        task.run(f"{CURL} {_LOGIN} '{box.format(server)}{message}'")
        if rng.chance(0.6):
            sender = rng.choice((peer(task), End(task.host, task.host.address)))
            task.run(
                f"{CURL} --interface {sender.address} smtp://{server} --mail-from a@mail.example"
                f" --mail-rcpt b@mail.example --crlf -T {FILES}/www/{rng.randrange(PAGES)}.html",
                sender.host,
            )


def ntp(task: Task) -> None:
    """chrony, with a few time servers."""
    rng, poll = task.rng, task.rng.randint(3, 6)
    pool = [rng.address(task.net.sites[1].blocks[0]) for _ in range(rng.randint(1, 4))]
    sources = rng.choice((pool, pool, [task.net.servers[0].address]))
    lines = " ".join(f"'server {a} iburst minpoll {poll} maxpoll {poll}'" for a in sources)
    task.run(f"{CHRONY} 'port 0' 'pidfile {FILES}/{rng.word(12)}.ntp' {lines}")


def database(task: Task) -> None:
    """A pool of connections, mostly idle. Scripted."""
    rng = task.rng
    server = End(rng.choice(task.net.servers), port=rng.choice((5432, 3306, 6379, 1433, 27017)))
    with ExitStack() as held:
        pool = [held.enter_context(connection(task, server)) for _ in range(rng.size(3, 40))]
        for line in pool:
            line.exchange(rng.size(40, 200), rng.size(40, 400))
        for _ in task.now_and_then(0.2, 2):
            pool[rng.rank(len(pool))].exchange(rng.size(30, 600), rng.size(20, 9000))


def workgroup(task: Task) -> None:
    """Short sessions with file, directory, print and desktop services. Scripted."""
    rng = task.rng
    for _ in task.now_and_then(5, 25):
        server = rng.choice(task.net.servers)
        ports = (88, 135, 139, 389, 445, 445, 631, 3389, 5900, 9100, rng.randint(20000, 30000))
        for port in rng.sample(ports, 1 + rng.rank(5)):
            with connection(task, End(server, port=port)) as line:
                for _ in range(rng.size(40, 200) if port in (3389, 5900) else rng.size(1, 30)):
                    line.exchange(rng.size(40, 1500), rng.size(40, 6000))
                    task.think(0.08)
