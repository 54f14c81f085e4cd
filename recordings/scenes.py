"""What test hosts do to each other. A scene starts its servers, then plays its traffic."""

import random

from recordings.network import Host
from recordings.servers import PASSWORD, USER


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
