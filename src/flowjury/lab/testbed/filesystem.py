"""The runner's own view of the file system: a throw-away account, and pages to serve."""

from pathlib import Path

from flowjury.lab.distributions import Rng
from flowjury.lab.testbed.hosts import Topology
from flowjury.lab.testbed.machine import FILES, shell

USER, PASSWORD = "backup", "winter-orchard-7"
PAGES = OBJECTS = 150
_DAEMONS = ("nobody", "sshd", "ftp", "dovecot", "dovenull", "_chrony")
_PAM = ("auth required pam_unix.so", "account required pam_permit.so")


def write(name: str, *lines: str) -> str:
    """Write a file that every host sees, and return its path."""
    path = Path(FILES, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines))
    return str(path)


def populate(net: Topology, rng: Rng) -> None:
    """Hide the machine's accounts, logs and local sockets behind files that live in memory."""
    shell("mount -t tmpfs -o mode=755 lab /run; mount -t tmpfs lab /var/log")
    digest = shell(f"openssl passwd -6 {PASSWORD}").strip()
    accounts = {"root": 0, USER: 2000} | {name: 900 + n for n, name in enumerate(_DAEMONS)}
    write("etc/passwd", *(f"{a}:x:{n}:{n}::{FILES}/www:/bin/sh" for a, n in accounts.items()))
    write("etc/group", *(f"{name}:x:{n}:" for name, n in accounts.items()))
    write("etc/shadow", f"{USER}:{digest}:19000:0:99999:7:::")
    write("etc/nsswitch.conf", "passwd: files", "group: files", "shadow: files", "hosts: files dns")
    write("etc/hosts", "127.0.0.1 localhost lab")
    write("etc/resolv.conf", f"nameserver {net.resolver.address}", "options timeout:2")
    for service in ("sshd", "vsftpd"):
        write(f"etc/pam.d/{service}", *_PAM, "session required pam_permit.so")
    write("logins", f"{USER}:{digest}")
    write("names", *(f"{a} {name}" for name, addresses in net.names.items() for a in addresses))
    _publish(rng)
    shell(
        f"cd {FILES}; mkdir work empty /run/sshd; mkdir -m 1777 tmp; hostname lab\n"
        f"mount -t overlay -o lowerdir=/etc,upperdir={FILES}/etc,workdir={FILES}/work lab /etc"
    )


def _publish(rng: Rng) -> None:
    """Small linked pages, objects of every size, and large files."""
    for page in range(PAGES):
        links = (f'<a href="/{(2 * page + step) % PAGES}.html">more</a>' for step in (1, 2))
        write(f"www/{page}.html", *links, *["Office notes."] * rng.size(5, 400))
    for number in range(OBJECTS):
        write(f"www/{number}.bin", "x" * min(int(rng.lognormvariate(8, 1.6)), 300_000))
    for number in range(8):
        write(f"www/large{number}.bin", "x" * rng.size(200_000, 3_000_000))
