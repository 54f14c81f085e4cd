"""Clients that normal users and attackers share."""

import functools
import socket
import ssl
from http.client import HTTPResponse

from flowjury.lab.task import Task
from flowjury.lab.testbed.filesystem import PASSWORD, USER
from flowjury.lab.testbed.hosts import Host
from flowjury.lab.testbed.servers import TLS_PORTS, is_listening

SSH_FAILED, CURL_DENIED = 255, 67  # exit statuses
CURL = "curl -q -k --no-progress-meter --connect-timeout 8"
SSH = (
    "ssh -F /dev/null -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o LogLevel=error"
)


def ssh_login(address: str, port: int = 22, password: str = PASSWORD) -> str:
    """The command that logs in with one try of a password."""
    return f"sshpass -p {password} {SSH} -o NumberOfPasswordPrompts=1 -p {port} {USER}@{address}"


def await_server(task: Task, host: Host, port: int) -> None:
    with task.lab.machines.on(host):
        while not is_listening(port):
            task.pause(0.1)


@functools.cache
def _trusting() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def open_web(
    task: Task, target: tuple[str, int], name: str, host: Host | None = None, source: str = ""
) -> socket.socket:
    """A connection to a web server, with TLS on the ports that have it."""
    host = host or task.host
    source = host.address6 if ":" in target[0] else source
    with task.socket(socket.SOCK_STREAM, host, source) as raw:
        raw.connect(target)
        if target[1] in TLS_PORTS:
            return _trusting().wrap_socket(raw, server_hostname=name)
        return raw.dup()


def request(web: socket.socket, name: str, path: str, cookie: str = "", body: bytes = b"") -> None:
    """Make one request, and read its answer."""
    lines = [f"{'POST' if body else 'GET'} {path} HTTP/1.1", f"Host: {name}", "Accept: */*"]
    if cookie:
        lines.append(f"Cookie: id={cookie}")
    if body:
        lines.append(f"Content-Length: {len(body)}")
    web.sendall("\r\n".join([*lines, "", ""]).encode() + body)
    with HTTPResponse(web) as response:
        response.begin()
        response.read()
