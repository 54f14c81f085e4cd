"""Password guessing. No guess is right."""

from contextlib import AbstractContextManager

from flowjury.lab.clients import CURL, CURL_DENIED, SSH_FAILED, ssh_login
from flowjury.lab.distributions import WORDS
from flowjury.lab.scripted_sessions import End, connection
from flowjury.lab.task import AttackTask
from flowjury.lab.testbed.filesystem import USER, write
from flowjury.lab.testbed.hosts import alive_in
from flowjury.lab.testbed.servers import FTP_PORT, SSH_PORTS


def _guess(task: AttackTask) -> str:
    return task.rng.choice(WORDS) + task.rng.word(task.rng.randint(1, 6), "0123456789")


def _at(task: AttackTask, target: str, port: int, note: str) -> AbstractContextManager[None]:
    return task.marked("password_guessing", (task.host.address, target), "tcp", note, port)


def _try(task: AttackTask, target: str, port: int, service: str, command: str) -> None:
    """hydra when fast. When slow, a stock client runs `command` with one guess at a time."""
    if task.fast and task.slowdown < 4:
        tasks = max(round(task.rng.randint(2, 8) / task.slowdown), 1)
        count = task.rng.size(60, 300)
        words = write(f"tmp/{task.rng.word(12)}", *(_guess(task) for _ in range(count)))
        with _at(task, target, port, f"hydra, {tasks} tasks"):
            options = f"-I -l {USER} -P {words} -t {tasks} -s {port}"
            task.run(f"hydra {options} {target} {service}", fine=(0, 255))
        return
    rate = task.rate(slow=(0.15, 0.7), fast=(1, 3))
    with _at(task, target, port, f"one at a time, {rate:.2f}/s"):
        for _ in task.every(1 / rate, task.rng.uniform(0, 0.6)):
            task.run(command.replace("GUESS", _guess(task)), fine=(0, SSH_FAILED, CURL_DENIED))


def ssh_guessing(task: AttackTask) -> None:
    """At an SSH server."""
    target, port = task.actor.victim.address, task.rng.choices(SSH_PORTS, (4, 1))[0]
    _try(task, target, port, "ssh", f"{ssh_login(target, port, 'GUESS')} true")


def ftp_guessing(task: AttackTask) -> None:
    """At an FTP server."""
    target = task.actor.victim.address
    _try(task, target, FTP_PORT, "ftp", f"{CURL} -u {USER}:GUESS ftp://{target}/")


def mail_guessing(task: AttackTask) -> None:
    """At a POP3 or IMAP server."""
    target = task.net.servers[0].address
    service, port = task.rng.choice((("pop3", 110), ("imap", 143)))
    _try(task, target, port, service, f"{CURL} -u {USER}:GUESS {service}://{target}/")


def http_guessing(task: AttackTask) -> None:
    """At basic authentication, or at a form."""
    target, port = task.actor.victim.address, task.rng.choice((80, 80, 8080))
    curl = f"{CURL} http://{target}:{port}"
    basic = ("http-get /admin/0.html", f"{curl}/admin/0.html -u {USER}:GUESS")
    form = (
        "http-post-form '/login:user=^USER^&pass=^PASS^:Wrong'",
        f"{curl}/login -d 'user={USER}&pass=GUESS'",
    )
    _try(task, target, port, *task.rng.choice((basic, form)))


def telnet_guessing(task: AttackTask) -> None:
    """At a gadget's Telnet prompt. Both ends are scripted."""
    rng, victim = task.rng, task.actor.victim
    rate, port = task.rate(slow=(0.15, 0.5), fast=(0.7, 3)), rng.choice((23, 23, 2323))
    tries, wait = rng.choice((1, 1, 3)), rng.spread(0.1, 2)
    with _at(task, victim.address, port, f"{rate:.2f}/s"):
        for _ in task.every(1 / rate, 0.3):
            with connection(task, End(victim, port=port)) as line:
                line.exchange(0, b"\xff\xfd\x01\xff\xfd\x1f\xff\xfb\x01\xff\xfb\x03")
                line.exchange(b"\xff\xfc\x01\xff\xfc\x1f", b"\r\ngadget login: ")
                for _ in range(tries):
                    line.exchange(b"root\r\n", b"root\r\nPassword: ")
                    line.exchange(_guess(task).encode() + b"\r\n", b"\r\n")
                    task.pause(wait)
                    line.exchange(0, b"Login incorrect\r\ngadget login: ")


def spraying(task: AttackTask) -> None:
    """One SSH password after another, each on every host of the branch."""
    block, rate = task.net.branch.blocks[0], task.rate(slow=(0.2, 0.5), fast=(0.7, 2))
    targets = alive_in(block)
    with _at(task, block, 22, f"{len(targets)} hosts, {rate:.2f}/s"):
        for turn in task.every(1 / rate, 0.3):
            login = ssh_login(targets[turn % len(targets)], 22, _guess(task))
            task.run(f"{login} true", fine=(SSH_FAILED,))
