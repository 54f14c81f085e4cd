"""What test hosts do to each other. A scene starts its servers, then plays its traffic."""

import random
import struct
from socket import SOCK_DGRAM, SOCK_STREAM, socket

from recordings import servers
from recordings.network import Host, require
from recordings.servers import PAGES, PASSWORD, USER

CROWD = "198.18.0.0/16"


def ssh_login(server: Host, port: int, password: str = PASSWORD) -> str:
    """The command that logs in to a test host with one try of a password."""
    options = "-F /dev/null -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null"
    options += " -o NumberOfPasswordPrompts=1"
    return f"sshpass -p {password} ssh {options} -p {port} {USER}@{server.address}"


def through_iodine(client: Host, resolver: Host, record: str, pages: int) -> None:
    """Open an iodine tunnel and fetch pages from its far end."""
    client.start(f"iodine -f -r -P {PASSWORD} -T {record} {resolver.address} t.relay.test")
    client.run("timeout 40 sh -c 'until ip route | grep -q ^10.99.0; do sleep 0.5; done'; sleep 5")
    for page in range(pages):
        client.run(f"curl -fsS -m 20 http://10.99.0.1/{page}.html")
        client.network.pause(random.uniform(0.2, 3))


def crowd(owner: Host, size: int) -> list[str]:
    """Give a host a block, and draw addresses from it. They answer no TCP, like forged ones."""
    owner.own(CROWD)
    owner.run(f"ip rule add from {CROWD} ipproto tcp blackhole")
    return [f"198.18.{n // 250}.{n % 250 + 1}" for n in random.sample(range(62_500), size)]


def connect(client: Host, listener: socket) -> tuple[socket, socket]:
    """Both ends of a new TCP connection."""
    near = client.socket(SOCK_STREAM)
    near.connect(listener.getsockname())
    return near, client.network.cleanup.enter_context(listener.accept()[0])


def exchange(near: socket, far: socket, asked: int, answered: int) -> None:
    """Send one request and one answer of random bytes."""
    for sender, receiver, size in ((near, far, asked), (far, near, answered)):
        sender.sendall(random.randbytes(size))
        while size and (received := receiver.recv(size)):
            size -= len(received)


def command(client: Host, server: Host, line: str) -> None:
    """Run a stock tool against a host that serves SSH on 22, HTTP on 8080 and TLS on 8443."""
    require(line.split()[0])
    servers.web(server, 8080, 8443)
    servers.ssh(server)
    client.run(line.replace("SERVER", server.address))


def sweep(client: Host, server: Host, options: str) -> None:
    """Look for live hosts in the server's subnet, where a dozen addresses answer."""
    require("nmap")
    for n in random.sample(range(200, 255), 12):
        server.run(f"ip addr add {server.subnet}.{n}/24 dev eth0")
    client.run(f"nmap -n {options} {server.subnet}.0/24")


def flood(client: Host, server: Host, options: str, packets: int, sources: int = 0) -> None:
    """Flood with hping3, from the client's address or from `sources` addresses of its block."""
    require("hping3")
    servers.web(server, 8080, 8443)
    hping = f"hping3 -nq {options} -c {packets // (sources or 1)} {server.address}"
    addresses = " ".join(crowd(client, sources) or [client.address])
    client.run(f"for a in {addresses}; do timeout 30 {hping} -a $a & done; wait")


def reflect(client: Host, server: Host, port: int, sources: int, packets: int) -> None:
    """Send DNS answers (port 53) or NTP monitor lists that the server never asked for."""
    question = b"\x03big\x07example\x00" + struct.pack("!HH", 255, 1)
    record = struct.pack("!HHHIHB", 0xC00C, 16, 1, 300, 201, 200) + b"v" * 200
    dns = struct.pack("!6H", 7, 0x8180, 1, 6, 0, 0) + question + record * 6
    ntp = struct.pack("!4B2H", 0xD7, 0, 3, 42, 6, 72) + bytes(6 * 72)
    reflectors = [client.socket(SOCK_DGRAM, port, address) for address in crowd(client, sources)]
    for _ in range(packets):
        payload, target = (dns, random.randint(1024, 65535)) if port == 53 else (ntp, 27015)
        random.choice(reflectors).sendto(payload, (server.address, target))
        client.network.pause(0.002)


def guess(client: Host, server: Host, service: str, port: int, tries: int, tasks: int) -> None:
    """Try wrong passwords with hydra."""
    require("hydra")
    {"ssh": servers.ssh, "ftp": servers.ftp}.get(service, servers.web)(server, port)
    client.network.write("guesses", *(f"summer{7**n % 10 ** (n % 5 + 1)}{n}" for n in range(tries)))
    paths = {"http-get": "/admin", "http-post-form": "'/login:user=^USER^&pass=^PASS^:Wrong'"}
    target = f"-s {port} {server.address} {service} {paths.get(service, '')}"
    client.run(f"hydra -I -l {USER} -P /srv/guesses -t {tasks} {target}")


def beacon(
    client: Host, server: Host, scheme: str, port: int, calls: int, period: float, jitter: float
) -> None:
    """Call home every `period` seconds, give or take the share `jitter` of it."""
    if scheme == "tcp":
        listener = server.socket(SOCK_STREAM, port)
        listener.listen()
    else:
        servers.web(server, *((port, 443) if scheme == "http" else (80, port)))
    for _ in range(calls):
        if scheme == "tcp":
            near, far = connect(client, listener)
            with near, far:
                exchange(near, far, random.randint(60, 90), 16)
        else:
            client.run(f"curl -fsSk {scheme}://{server.address}:{port}/status?id=4f1c")
        client.network.pause(period * random.uniform(1 - jitter, 1 + jitter))


def iodine(client: Host, server: Host, record: str, direct: bool = False) -> None:
    """Browse through iodine, straight to its server or by way of the router's resolver."""
    servers.web(server)
    servers.iodine(server)
    servers.dns(client.network.router, server, server)
    through_iodine(client, server if direct else client.network.router, record, pages=15)


def dns2tcp(client: Host, server: Host, record: str) -> None:
    """Hold an SSH session through dns2tcp, by way of the router's resolver."""
    require("dns2tcpc")
    router = client.network.router
    servers.dns(router, server, server)
    settings = (f"listen = {server.address}", "port = 53", "domain = t.relay.test")
    client.network.write("dns2tcpd.conf", *settings, "resources = ssh:127.0.0.1:22")
    servers.launch(server, "dns2tcpd -F -f /srv/dns2tcpd.conf", 53)
    near_end = f"dns2tcpc -z t.relay.test -r ssh -l 2222 -T {record} {router.address}"
    _tunnelled_session(client, server, near_end, lines=600)


def ptunnel(client: Host, server: Host, lines: int) -> None:
    """Hold an SSH session through ICMP echoes."""
    require("ptunnel-ng")
    server.start("ptunnel-ng -r127.0.0.1 -R22")
    near_end = f"ptunnel-ng -p {server.address} -l 2222 -r127.0.0.1 -R22"
    _tunnelled_session(client, server, near_end, lines)


def _tunnelled_session(client: Host, server: Host, near_end: str, lines: int) -> None:
    servers.ssh(server)
    servers.launch(client, near_end, 2222)
    typing = f"for n in 1 3 1 2 4 1 2 1 3 2 1 2; do seq $((n * {lines})); sleep $n; done"
    login = ssh_login(server, 2222).replace(server.address, "127.0.0.1")
    client.run(f"{typing} | timeout 100 {login} 'cut -c 1'")


def mistype(client: Host, server: Host) -> None:
    """Get the password wrong twice, then right."""
    servers.ssh(server)
    for slip in (PASSWORD[:-1], PASSWORD.upper()):
        client.run(f"{ssh_login(server, 22, slip)} true || sleep 4")
    client.run(f"{ssh_login(server, 22)} 'seq 2000; sleep 9; seq 500'")


def fetch_by_ftp(client: Host, server: Host) -> None:
    """Download every page in one passive FTP session, so each on a port of its own."""
    servers.ftp(server)
    client.run(f"curl -fsS -u {USER}:{PASSWORD} 'ftp://{server.address}/[0-{PAGES - 1}].html'")


def pool(client: Host, server: Host) -> None:
    """Hold 40 database-like connections open for a minute, and query over them at random."""
    listener = server.socket(SOCK_STREAM, 5432)
    listener.listen()
    connections = [connect(client, listener) for _ in range(40)]
    for ends in connections + random.choices(connections, k=260):
        exchange(*ends, random.randint(30, 300), random.randint(20, 4000))
        client.network.pause(random.expovariate(5))
    for ends in connections:
        for end in ends:
            end.close()


def look_up(client: Host, server: Host) -> None:
    """Resolve 600 ordinary names, some of them long, as content networks' names are."""
    require("dig")
    servers.dns(server, server)
    words = ("mail", "news", "shop", "cloud", "photo", "bank", "city", "travel", "game", "data")
    for n in range(600):
        host = random.choice(("www", "api", "static", f"e{n}.{random.randbytes(6).hex()}.cdn"))
        name = f"{host}.{''.join(random.sample(words, 2))}.example"
        client.network.write(f"names{n // 30}", f"{name} {random.choice(('A', 'A', 'AAAA'))}")
    for burst in range(20):
        client.run(f"dig @{server.address} -f /srv/names{burst}")
        client.network.pause(random.expovariate(1))


def media(client: Host, server: Host) -> None:
    """Stream 20 s of RTP-like video one way, with a small report back every second."""
    sender, receiver = client.socket(SOCK_DGRAM, 40002), server.socket(SOCK_DGRAM, 5004)
    for frame in range(600):
        for part in range(10):
            header = struct.pack("!BBHII", 0x80, 96, frame * 10 + part, frame * 3000, 1)
            sender.sendto(header + random.randbytes(1200), receiver.getsockname())
        if frame % 30 == 29:
            receiver.sendto(b"\x81\xc9\x00\x07" + bytes(28), sender.getsockname())
        client.network.pause(1 / 30)
