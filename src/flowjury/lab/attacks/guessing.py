"""Password guessing. No guess is right."""

from collections.abc import Iterator
from contextlib import contextmanager

from flowjury.lab.actor import Raid
from flowjury.lab.clients import CURL, CURL_DENIED, SSH_FAILED, ssh_login
from flowjury.lab.distributions import WORDS
from flowjury.lab.scripted_sessions import End, connection
from flowjury.lab.testbed.filesystem import USER, write
from flowjury.lab.testbed.hosts import alive_in
from flowjury.lab.testbed.servers import FTP_PORT, SSH_PORTS


def _guess(raid: Raid) -> str:
    return raid.draw.choice(WORDS) + raid.draw.word(raid.draw.randint(1, 6), "0123456789")


@contextmanager
def _at(raid: Raid, target: str, port: int, note: str) -> Iterator[None]:
    with raid.marked("password_guessing", (raid.host.address, target), "tcp", note, port):
        yield


def _try(raid: Raid, target: str, port: int, service: str, command: str) -> None:
    """hydra when fast. When slow, a stock client runs `command` with one guess at a time."""
    if raid.fast and raid.slowdown < 4:
        tasks = max(round(raid.draw.randint(2, 8) / raid.slowdown), 1)
        count = raid.draw.size(60, 300)
        words = write(f"tmp/{raid.draw.word(12)}", *(_guess(raid) for _ in range(count)))
        with _at(raid, target, port, f"hydra, {tasks} tasks"):
            options = f"-I -l {USER} -P {words} -t {tasks} -s {port}"
            raid.run(f"hydra {options} {target} {service}", fine=(0, 255))
        return
    rate = raid.rate(slow=(0.15, 0.7), fast=(1, 3))
    with _at(raid, target, port, f"one at a time, {rate:.2f}/s"):
        for _ in raid.every(1 / rate, raid.draw.uniform(0, 0.6)):
            raid.run(command.replace("GUESS", _guess(raid)), fine=(0, SSH_FAILED, CURL_DENIED))


def ssh_guessing(raid: Raid) -> None:
    """At an SSH server."""
    target, port = raid.actor.victim.address, raid.draw.choices(SSH_PORTS, (4, 1))[0]
    _try(raid, target, port, "ssh", f"{ssh_login(target, port, 'GUESS')} true")


def ftp_guessing(raid: Raid) -> None:
    """At an FTP server."""
    target = raid.actor.victim.address
    _try(raid, target, FTP_PORT, "ftp", f"{CURL} -u {USER}:GUESS ftp://{target}/")


def mail_guessing(raid: Raid) -> None:
    """At a POP3 or IMAP server."""
    target = raid.cast.servers[0].address
    service, port = raid.draw.choice((("pop3", 110), ("imap", 143)))
    _try(raid, target, port, service, f"{CURL} -u {USER}:GUESS {service}://{target}/")


def http_guessing(raid: Raid) -> None:
    """At basic authentication, or at a form."""
    target, port = raid.actor.victim.address, raid.draw.choice((80, 80, 8080))
    curl = f"{CURL} http://{target}:{port}"
    basic = ("http-get /admin/0.html", f"{curl}/admin/0.html -u {USER}:GUESS")
    form = (
        "http-post-form '/login:user=^USER^&pass=^PASS^:Wrong'",
        f"{curl}/login -d 'user={USER}&pass=GUESS'",
    )
    _try(raid, target, port, *raid.draw.choice((basic, form)))


def telnet_guessing(raid: Raid) -> None:
    """At a gadget's Telnet prompt. Both ends are scripted."""
    draw, victim = raid.draw, raid.actor.victim
    rate, port = raid.rate(slow=(0.15, 0.5), fast=(0.7, 3)), draw.choice((23, 23, 2323))
    tries, wait = draw.choice((1, 1, 3)), draw.spread(0.1, 2)
    with _at(raid, victim.address, port, f"{rate:.2f}/s"):
        for _ in raid.every(1 / rate, 0.3):
            with connection(raid, End(victim, port=port)) as line:
                line.exchange(0, b"\xff\xfd\x01\xff\xfd\x1f\xff\xfb\x01\xff\xfb\x03")
                line.exchange(b"\xff\xfc\x01\xff\xfc\x1f", b"\r\ngadget login: ")
                for _ in range(tries):
                    line.exchange(b"root\r\n", b"root\r\nPassword: ")
                    line.exchange(_guess(raid).encode() + b"\r\n", b"\r\n")
                    raid.pause(wait)
                    line.exchange(0, b"Login incorrect\r\ngadget login: ")


def spraying(raid: Raid) -> None:
    """One SSH password after another, each on every host of the branch."""
    block, rate = raid.cast.branch.blocks[0], raid.rate(slow=(0.2, 0.5), fast=(0.7, 2))
    targets = alive_in(block)
    with _at(raid, block, 22, f"{len(targets)} hosts, {rate:.2f}/s"):
        for turn in raid.every(1 / rate, 0.3):
            login = ssh_login(targets[turn % len(targets)], 22, _guess(raid))
            raid.run(f"{login} true", fine=(SSH_FAILED,))
