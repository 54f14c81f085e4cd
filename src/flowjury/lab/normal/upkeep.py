"""What keeps a network going: names, discovery, monitors, and retries that lead nowhere."""

import socket
from contextlib import ExitStack, suppress
from ipaddress import ip_network

from flowjury.lab.normal.web import site
from flowjury.lab.scripted_sessions import (
    DNS_A,
    DNS_NETBIOS,
    DNS_PTR,
    DNS_TXT,
    End,
    datagrams,
    dns_message,
    peer,
    start_connect,
)
from flowjury.lab.task import Task
from flowjury.lab.testbed.filesystem import write

_SEARCH = b'M-SEARCH * HTTP/1.1\r\nHOST: 239.255.255.250:1900\r\nMAN: "ssdp:discover"\r\n\r\n'


def _question(task: Task) -> str:
    rng, name = task.rng, site(task)
    reverse = ".".join(reversed(rng.address(task.net.peers.blocks[0]).split(".")))
    odd = (
        f"{reverse}.in-addr.arpa PTR",
        f"{reverse}.blocklist.example A",
        f"{rng.word(rng.size(8, 32), '0123456789abcdef')}.{name} A",
        f"{rng.word(rng.randint(7, 15))} A",
        f"_ldap._tcp.dc._msdcs.{name} SRV",
        f"{name} {rng.choice(('MX', 'TXT', 'TYPE65'))}",
    )
    return rng.choice(odd) if rng.chance(0.3) else f"{name} {rng.choice(('A', 'A', 'AAAA'))}"


def _edge(task: Task) -> str:
    """One of a content network's many names."""
    rng = task.rng
    label = rng.choice((f"e{rng.randrange(9999)}.a", rng.word(rng.randint(10, 30))))
    return f"{label}.edge.example {rng.choice(('A', 'AAAA'))}"


def lookups(task: Task) -> None:
    """Bursts of queries with dig: reverse names, block lists, hashes, names that do not exist."""
    rng = task.rng
    server = rng.choice((task.net.resolver, task.net.provider)).address
    for _ in task.now_and_then(8, 40):
        ask = rng.choice((_question, _question, _question, _edge))
        batch = write(f"tmp/{rng.word(12)}", *(ask(task) for _ in range(rng.size(1, 60))))
        task.run(f"dig -r +time=1 @{server} -f {batch}; rm {batch}")


def recursion(task: Task) -> None:
    """A busy resolver that asks hundreds of authorities. Scripted."""
    rng, near = task.rng, End(task.net.resolver)
    authorities = [peer(task, 53) for _ in range(400)]
    for _ in task.now_and_then(0.5, 3):
        for _ in range(rng.size(1, 25)):
            number, name = rng.getrandbits(16), _question(task).split()[0]
            answers = tuple(rng.randbytes(4) for _ in range(rng.size(1, 30)))
            response = rng.maybe(0.95, dns_message(number, name, DNS_A, answers))
            with datagrams(task, authorities[rng.rank(400)], near) as line:
                line.exchange(dns_message(number, name), response)


def name_service(task: Task) -> None:
    """Resolvers outside that ask the first server for names."""
    server = task.net.servers[0].address
    for number in task.now_and_then(0.15, 1):
        with task.socket(socket.SOCK_DGRAM, *peer(task)) as asker, suppress(TimeoutError):
            asker.settimeout(1)
            asker.sendto(dns_message(number, site(task)), (server, 53))
            asker.recv(1500)


def discovery(task: Task) -> None:
    """Multicast and broadcast: mDNS, LLMNR, NetBIOS, DHCP, and SSDP with its replies. Scripted."""
    rng, everyone = task.rng, str(ip_network(task.net.lan).broadcast_address)
    for number in task.now_and_then(3, 15):
        service = f"_{rng.choice(('ipp', 'airplay', 'googlecast', 'smb'))}._tcp.local"
        calls = (
            (5353, "224.0.0.251", 5353, dns_message(0, service, DNS_PTR)),
            (5353, "ff02::fb", 5353, dns_message(0, service, DNS_TXT, (b"\x63" + b"v" * 99,) * 3)),
            (0, rng.choice(("224.0.0.252", "ff02::1:3")), 5355, dns_message(number, rng.word(8))),
            (137, everyone, 137, dns_message(number, rng.word(32, "ABCDEF"), DNS_NETBIOS)),
            (138, everyone, 138, rng.randbytes(201)),
            (68, "255.255.255.255", 67, b"\x01\x01\x06" + bytes(297)),
            (17500, everyone, 17500, rng.randbytes(rng.randint(130, 200))),
            (0, "239.255.255.250", 1900, _SEARCH),
        )
        port, group, group_port, message = rng.choice(calls)
        address = task.host.address6 if ":" in group else ""
        with task.socket(socket.SOCK_DGRAM, task.host, address, port) as caller:
            caller.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
            for _ in range(rng.randint(1, 4)):
                caller.sendto(message, (group, group_port))
                if message == _SEARCH:
                    _answer_search(task, caller)
                task.pause(rng.choice((0.1, 0.75, 1)))


def _answer_search(task: Task, caller: socket.socket) -> None:
    for device in task.net.clients[::2]:
        with task.socket(socket.SOCK_DGRAM, device, port=1900) as answerer:
            for _ in range(task.rng.randint(1, 4)):
                reply = b"HTTP/1.1 200 OK\r\nST: " + b"u" * task.rng.randint(250, 400)
                answerer.sendto(reply, caller.getsockname())


def ping(task: Task) -> None:
    """Pings, short and long, small and fragmented, and traceroutes."""
    rng, net = task.rng, task.net
    for _ in task.now_and_then(10, 50):
        near = (net.gateway.address, rng.choice(net.servers).address6)
        far = (net.names[site(task)][-1], peer(task).address, rng.address(net.dead.blocks[0]))
        if rng.chance(0.3):
            method = rng.choice(("", "", "-I", "-T"))
            task.run(f"traceroute -n {method} -w 1 -m {rng.randint(8, 30)} {rng.choice(far)}")
            continue
        size, gap = rng.choice((32, 56, 56, 56, 1000, 1472, 4000)), rng.choice((0.2, 1, 1, 1))
        options = f"-nq -W 1 -c {rng.size(2, 100)} -s {size} -i {gap}"
        task.run(f"ping {options} {rng.choice(near + far)}", fine=(0, 1))


def monitor(task: Task) -> None:
    """Polls the same hosts again and again, by ping, TCP and a scripted SNMP. A few are off."""
    rng, net = task.rng, task.net
    hosts = [host for host in (*net.servers, *net.clients) if host != task.host]
    off = [block.removesuffix("/32") for block in rng.sample(net.dark.blocks, rng.rank(4))]
    addresses = " ".join([host.address for host in hosts] + off)
    connects = rng.chance(0.5)
    for _ in task.every(rng.choice((20, 30, 60))):
        task.run(f"for a in {addresses}; do ping -nq -c 1 -W 1 $a & done; wait")
        with ExitStack() as tries:
            for address in addresses.split() if connects else ():
                tries.enter_context(start_connect(task, address, 22))
            task.pause(0.5)
        for host in hosts[: len(net.servers) + 2]:
            with datagrams(task, End(host, port=161)) as line:
                for _ in range(rng.size(1, 20)):
                    line.exchange(rng.randint(40, 60), rng.size(45, 600))


def dead_service(task: Task) -> None:
    """A program that tries a service that is gone, backs off, and later tries again."""
    rng, net = task.rng, task.net
    for _ in task.now_and_then(15, 60):
        off = rng.choice(net.dark.blocks).removesuffix("/32")
        gone = [rng.address(net.dead.blocks[0]) for _ in range(1 + rng.rank(4))]
        addresses = rng.choice((gone, gone, [off], [rng.choice(net.servers).address]))
        port, by_tcp = rng.choice((81, 443, 515, 7680, 8081, rng.port())), rng.chance(0.7)
        for attempt in range(rng.size(2, 9)):
            with ExitStack() as tries:
                for address in addresses:
                    if by_tcp:
                        tries.enter_context(start_connect(task, address, port))
                    else:
                        sender = tries.enter_context(task.socket(socket.SOCK_DGRAM, task.host))
                        sender.sendto(rng.randbytes(48), (address, port))
                task.pause(min(0.5 * 2**attempt, 10))


def strays(task: Task) -> None:
    """The Internet's background: single packets from strangers, too few to be an attack."""
    rng = task.rng
    for _ in task.now_and_then(2, 10):
        target = rng.choice(task.net.servers + task.net.clients).address
        port = rng.choice((23, 445, 1433, 3389, 5060, rng.port()))
        kind = rng.choice((socket.SOCK_STREAM, socket.SOCK_STREAM, socket.SOCK_DGRAM))
        with task.socket(kind, *peer(task)) as stranger:
            stranger.setblocking(False)
            stranger.connect_ex((target, port))
            if kind == socket.SOCK_DGRAM:
                stranger.send(rng.randbytes(rng.size(20, 400)))
            task.pause(0.5)
