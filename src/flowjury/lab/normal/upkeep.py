"""What keeps a network going: names, discovery, monitors, and retries that lead nowhere."""

import socket
from contextlib import ExitStack, suppress
from ipaddress import ip_network

from flowjury.lab.actor import Part
from flowjury.lab.normal.web import site
from flowjury.lab.scripted_sessions import End, datagrams, dns_message, knock, peer
from flowjury.lab.testbed.filesystem import write

_SEARCH = b'M-SEARCH * HTTP/1.1\r\nHOST: 239.255.255.250:1900\r\nMAN: "ssdp:discover"\r\n\r\n'


def _question(part: Part) -> str:
    draw, name = part.draw, site(part)
    reverse = ".".join(reversed(draw.address(part.cast.peers.blocks[0]).split(".")))
    odd = (
        f"{reverse}.in-addr.arpa PTR",
        f"{reverse}.blocklist.example A",
        f"{draw.word(draw.size(8, 32), '0123456789abcdef')}.{name} A",
        f"{draw.word(draw.randint(7, 15))} A",
        f"_ldap._tcp.dc._msdcs.{name} SRV",
        f"{name} {draw.choice(('MX', 'TXT', 'TYPE65'))}",
    )
    return draw.choice(odd) if draw.chance(0.3) else f"{name} {draw.choice(('A', 'A', 'AAAA'))}"


def _edge(part: Part) -> str:
    """One of a content network's many names."""
    draw = part.draw
    label = draw.choice((f"e{draw.randrange(9999)}.a", draw.word(draw.randint(10, 30))))
    return f"{label}.edge.example {draw.choice(('A', 'AAAA'))}"


def lookups(part: Part) -> None:
    """Bursts of queries with dig: reverse names, block lists, hashes, names that do not exist."""
    draw = part.draw
    server = draw.choice((part.cast.resolver, part.cast.provider)).address
    for _ in part.now_and_then(8, 40):
        ask = draw.choice((_question, _question, _question, _edge))
        batch = write(f"tmp/{draw.word(12)}", *(ask(part) for _ in range(draw.size(1, 60))))
        part.run(f"dig -r +time=1 @{server} -f {batch}; rm {batch}")


def recursion(part: Part) -> None:
    """A busy resolver that asks hundreds of authorities. Scripted."""
    draw, near = part.draw, End(part.cast.resolver)
    authorities = [peer(part, 53) for _ in range(400)]
    for _ in part.now_and_then(0.5, 3):
        for _ in range(draw.size(1, 25)):
            number, name = draw.getrandbits(16), _question(part).split()[0]
            answers = tuple(draw.randbytes(4) for _ in range(draw.size(1, 30)))
            response = dns_message(number, name, 1, answers) * draw.chance(0.95)
            with datagrams(part, authorities[draw.rank(400)], near) as line:
                line.exchange(dns_message(number, name), response)


def name_service(part: Part) -> None:
    """Resolvers outside that ask the first server for names."""
    server = part.cast.servers[0].address
    for number in part.now_and_then(0.15, 1):
        with part.socket(socket.SOCK_DGRAM, *peer(part)) as asker, suppress(TimeoutError):
            asker.settimeout(1)
            asker.sendto(dns_message(number, site(part)), (server, 53))
            asker.recv(1500)


def discovery(part: Part) -> None:
    """Multicast and broadcast: mDNS, LLMNR, NetBIOS, DHCP, and SSDP with its replies. Scripted."""
    draw, everyone = part.draw, str(ip_network(part.cast.lan).broadcast_address)
    for number in part.now_and_then(3, 15):
        service = f"_{draw.choice(('ipp', 'airplay', 'googlecast', 'smb'))}._tcp.local"
        calls = (
            (5353, "224.0.0.251", 5353, dns_message(0, service, 12)),
            (5353, "ff02::fb", 5353, dns_message(0, service, 16, (b"\x63" + b"v" * 99,) * 3)),
            (0, draw.choice(("224.0.0.252", "ff02::1:3")), 5355, dns_message(number, draw.word(8))),
            (137, everyone, 137, dns_message(number, draw.word(32, "ABCDEF"), 32)),
            (138, everyone, 138, draw.randbytes(201)),
            (68, "255.255.255.255", 67, b"\x01\x01\x06" + bytes(297)),
            (17500, everyone, 17500, draw.randbytes(draw.randint(130, 200))),
            (0, "239.255.255.250", 1900, _SEARCH),
        )
        port, group, group_port, message = draw.choice(calls)
        address = part.host.address6 * (":" in group)
        with part.socket(socket.SOCK_DGRAM, part.host, address, port) as caller:
            caller.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
            for _ in range(draw.randint(1, 4)):
                caller.sendto(message, (group, group_port))
                if message == _SEARCH:
                    _answer_search(part, caller)
                part.pause(draw.choice((0.1, 0.75, 1)))


def _answer_search(part: Part, caller: socket.socket) -> None:
    for device in part.cast.clients[::2]:
        with part.socket(socket.SOCK_DGRAM, device, port=1900) as answerer:
            for _ in range(part.draw.randint(1, 4)):
                reply = b"HTTP/1.1 200 OK\r\nST: " + b"u" * part.draw.randint(250, 400)
                answerer.sendto(reply, caller.getsockname())


def ping(part: Part) -> None:
    """Pings, short and long, small and fragmented, and traceroutes."""
    draw, cast = part.draw, part.cast
    for _ in part.now_and_then(10, 50):
        near = (cast.gateway.address, draw.choice(cast.servers).address6)
        far = (cast.names[site(part)][-1], peer(part).address, draw.address(cast.dead.blocks[0]))
        if draw.chance(0.3):
            method = draw.choice(("", "", "-I", "-T"))
            part.run(f"traceroute -n {method} -w 1 -m {draw.randint(8, 30)} {draw.choice(far)}")
            continue
        size, gap = draw.choice((32, 56, 56, 56, 1000, 1472, 4000)), draw.choice((0.2, 1, 1, 1))
        options = f"-nq -W 1 -c {draw.size(2, 100)} -s {size} -i {gap}"
        part.run(f"ping {options} {draw.choice(near + far)}", fine=(0, 1))


def monitor(part: Part) -> None:
    """Polls the same hosts again and again, by ping, TCP and a scripted SNMP. A few are off."""
    draw, cast = part.draw, part.cast
    hosts = [host for host in (*cast.servers, *cast.clients) if host != part.host]
    off = [block.removesuffix("/32") for block in draw.sample(cast.dark.blocks, draw.rank(4))]
    addresses = " ".join([host.address for host in hosts] + off)
    connects = draw.chance(0.5)
    for _ in part.every(draw.choice((20, 30, 60))):
        part.run(f"for a in {addresses}; do ping -nq -c 1 -W 1 $a & done; wait")
        with ExitStack() as tries:
            for address in addresses.split() * connects:
                tries.enter_context(knock(part, address, 22))
            part.pause(0.5)
        for host in hosts[: len(cast.servers) + 2]:
            with datagrams(part, End(host, port=161)) as line:
                for _ in range(draw.size(1, 20)):
                    line.exchange(draw.randint(40, 60), draw.size(45, 600))


def dead_service(part: Part) -> None:
    """A program that tries a service that is gone, backs off, and later tries again."""
    draw, cast = part.draw, part.cast
    for _ in part.now_and_then(15, 60):
        off = draw.choice(cast.dark.blocks).removesuffix("/32")
        gone = [draw.address(cast.dead.blocks[0]) for _ in range(1 + draw.rank(4))]
        addresses = draw.choice((gone, gone, [off], [draw.choice(cast.servers).address]))
        port, by_tcp = draw.choice((81, 443, 515, 7680, 8081, draw.port())), draw.chance(0.7)
        for attempt in range(draw.size(2, 9)):
            with ExitStack() as tries:
                for address in addresses:
                    if by_tcp:
                        tries.enter_context(knock(part, address, port))
                    else:
                        sender = tries.enter_context(part.socket(socket.SOCK_DGRAM, part.host))
                        sender.sendto(draw.randbytes(48), (address, port))
                part.pause(min(0.5 * 2**attempt, 10))


def strays(part: Part) -> None:
    """The Internet's background: single packets from strangers, too few to be an attack."""
    draw = part.draw
    for _ in part.now_and_then(2, 10):
        target = draw.choice(part.cast.servers + part.cast.clients).address
        port = draw.choice((23, 445, 1433, 3389, 5060, draw.port()))
        kind = draw.choice((socket.SOCK_STREAM, socket.SOCK_STREAM, socket.SOCK_DGRAM))
        with part.socket(kind, *peer(part)) as stranger:
            stranger.setblocking(False)
            stranger.connect_ex((target, port))
            if kind == socket.SOCK_DGRAM:
                stranger.send(draw.randbytes(draw.size(20, 400)))
            part.pause(0.5)
