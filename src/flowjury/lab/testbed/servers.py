"""Debian's servers on the lab's hosts, with throw-away keys."""

import shlex
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from flowjury.errors import InputError
from flowjury.lab.distributions import Rng
from flowjury.lab.testbed.filesystem import write
from flowjury.lab.testbed.hosts import Host, Topology
from flowjury.lab.testbed.machine import FILES, Machines, shell

HTTP_PORTS, TLS_PORTS = (80, 8080, 8000), (443, 8443)
SSH_PORTS, FTP_PORT = (22, 2222), 21
CHRONY = "chronyd -d -x -u root 'cmdport 0' 'bindcmdaddress /'"  # -x: never touch the clock
_PATIENCE = 60


class Server(NamedTuple):
    programs: str
    port: int
    hosts: Callable[[Topology], list[Host]]
    command: Callable[[Topology, Host, Rng], str]


def _certificate(host: Host, rng: Rng) -> str:
    """A key and a certificate in one file. Many names make it as long as a real chain."""
    path = f"{FILES}/{host.name}.pem"
    names = ",".join(f"DNS:{rng.word(20)}.example" for _ in range(rng.randint(5, 130)))
    if not Path(path).exists():
        shell(
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=lab"
            f" -addext subjectAltName={names} -keyout {path} -out {path}"
        )
    return path


def nginx(net: Topology, host: Host, rng: Rng) -> str:
    """Pages, basic authentication at /admin, a form that refuses everyone, and uploads."""
    pem = _certificate(host, rng)
    ports = [*map(str, HTTP_PORTS), *(f"{port} ssl http2" for port in TLS_PORTS)]
    settings = write(
        f"{host.name}/nginx.conf",
        f"daemon off; user nobody nobody; pid {FILES}/{host.name}/nginx.pid;",
        "worker_rlimit_nofile 4000; events { worker_connections 4000; }",
        "http { access_log off; default_type text/html; client_max_body_size 0;",
        f"keepalive_timeout {rng.choice((65, 120, 300))}; client_header_timeout 120;",
        *(f"{k}_temp_path tmp;" for k in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")),
        "server { root www;",
        *(f"listen {port}; listen [::]:{port};" for port in ports),
        f"ssl_certificate {pem}; ssl_certificate_key {pem};",
        f"ssl_protocols TLSv1.2 {rng.maybe(0.6, 'TLSv1.3')};",
        "location /admin/ { alias www/; auth_basic office;",
        f"auth_basic_user_file {FILES}/logins; }}",
        "location /login { return 200 '<form method=post>Wrong password</form>'; }",
        "location /upload { proxy_pass http://127.0.0.1/status; }",
        "location /status { return 200 ok; } } }",
    )
    return f"nginx -e stderr -p {FILES} -c {settings}"


def _sshd(net: Topology, host: Host, rng: Rng) -> str:
    key = f"{FILES}/{host.name}.key"
    shell(f"ssh-keygen -q -t {rng.choice(('ed25519', 'ecdsa'))} -N '' -f {key}")
    settings = write(
        f"{host.name}/sshd.conf",
        *(f"Port {port}" for port in SSH_PORTS),
        f"HostKey {key}\nPidFile none\nMaxStartups 100\nKbdInteractiveAuthentication no",
        f"MaxAuthTries {rng.choice((3, 6))}\nUsePAM {'yes' if rng.chance(0.7) else 'no'}",
        "KexAlgorithms curve25519-sha256,ecdh-sha2-nistp256,diffie-hellman-group14-sha256",
    )
    return f"/usr/sbin/sshd -D -e -f {settings}"


def _vsftpd(net: Topology, host: Host, rng: Rng) -> str:
    return "vsftpd " + write(
        f"{host.name}/vsftpd.conf",
        "listen=YES\nlocal_enable=YES\nanonymous_enable=NO\npam_service_name=vsftpd",
        f"seccomp_sandbox=NO\nisolate=NO\nisolate_network=NO\nsecure_chroot_dir={FILES}/empty",
        f"max_login_fails={rng.choice((1, 3, 10))}",
    )


def _dovecot(net: Topology, host: Host, rng: Rng) -> str:
    pem, box = _certificate(host, rng), f"{FILES}/mail"
    for number in range(12):
        write(f"mail/new/{number}", "Subject: Notes", "", *["Office notes."] * rng.size(20, 4000))
    shell(f"mkdir {box}/cur {box}/tmp; chown -R 2000:2000 {box}")
    return "dovecot -F -c " + write(
        f"{host.name}/dovecot.conf",
        f"base_dir = {FILES}/dovecot\nstate_dir = {FILES}/dovecot-state\nlog_path = /dev/stderr",
        "protocols = imap pop3\nlisten = *\ndisable_plaintext_auth = no",
        f"ssl_cert = <{pem}\nssl_key = <{pem}\nmail_location = maildir:{box}",
        "auth_mechanisms = plain login",
        f"passdb {{\ndriver = passwd-file\nargs = {FILES}/logins\n}}",
        "userdb {\ndriver = passwd\n}",
        *(f"service {name}-login {{\nservice_count = 0\n}}" for name in ("imap", "pop3")),
        "service anvil {\nunix_listener anvil-auth-penalty {\nmode = 0\n}\n}",
    )


def _smtp(net: Topology, host: Host, rng: Rng) -> str:
    return "aiosmtpd -n -l 0.0.0.0:25 -c aiosmtpd.handlers.Sink"


def _dnsmasq(net: Topology, host: Host, rng: Rng) -> str:
    """The provider knows the sites' names, and the rest ask it. Attackers' zones are delegated."""
    options = [f"--server=/{actor.domain}/{actor.remote.address}" for actor in net.actors]
    if host == net.provider:
        ttl = rng.size(20, 200)
        options += [f"--addn-hosts={FILES}/names", "--local=/#/", f"--local-ttl={ttl}"]
    else:
        options += [f"--server={net.provider.address}", "--cache-size=1000"]
    plain = "-k -C /dev/null --pid-file= -u root -g root --log-facility=- --no-resolv --no-hosts"
    return f"dnsmasq {plain} {' '.join(options)}"


def _chronyd(net: Topology, host: Host, rng: Rng) -> str:
    return f"{CHRONY} 'local stratum 2' allow 'pidfile {FILES}/{host.name}.ntp'"


SERVERS = {
    "web": Server("nginx", 80, lambda net: [*net.sites, *net.servers], nginx),
    "ssh": Server("sshd", 22, lambda net: [net.sites[0], net.branch, *net.servers], _sshd),
    "ftp": Server("vsftpd", FTP_PORT, lambda net: [net.sites[0], *net.servers], _vsftpd),
    "mailbox": Server("dovecot", 110, lambda net: net.servers[:1], _dovecot),
    "smtp": Server("aiosmtpd", 25, lambda net: net.servers[:1], _smtp),
    "dns": Server("dnsmasq", 53, lambda c: [c.provider, c.resolver, c.servers[0]], _dnsmasq),
    "ntp": Server("chronyd", 123, lambda net: [net.sites[1], net.servers[0]], _chronyd),
}


def is_listening(port: int) -> bool:
    """Whether a server has the port, on the host that this thread is on."""
    tables = (Path("/proc/thread-self/net", name).read_text() for name in ("tcp", "udp"))
    return any(f":{port:04X} 00000000:0000" in table for table in tables)


def start(names: list[str], net: Topology, machines: Machines, seed: int) -> None:
    """Start the servers of these kinds, and wait until all of them listen."""
    started = []
    for name in names:
        server = SERVERS[name]
        for host in server.hosts(net):
            command = shlex.split(server.command(net, host, Rng(f"{name} {host.name} {seed}")))
            log = Path(write(f"{host.name}/{name}.log"))
            with machines.on(host), log.open("w") as out:
                process = subprocess.Popen(
                    command, stdin=subprocess.DEVNULL, stdout=out, stderr=out
                )
            started.append((server, host, process, log))
    deadline = time.monotonic() + _PATIENCE
    for server, host, process, log in started:
        with machines.on(host):
            while not is_listening(server.port):
                if process.poll() is not None or time.monotonic() > deadline:
                    said = " ".join(log.read_text(errors="replace").split())[-200:]
                    raise InputError("lab", f"{server.programs} did not start: {said}")
                time.sleep(0.05)
