"""Sends incidents to syslog, each as one line of JSON in printable ASCII."""

import contextlib
import json
import os
import socket
from urllib.parse import urlsplit

from flowjury.detection.incidents.incident import Incident, stamp
from flowjury.errors import printable

TIMEOUT = 10.0

_PORT, _DAEMON = 514, 3 << 3  # the facility, in its place in a priority
_LEVELS = {"high": 2, "medium": 4, "low": 5}  # critical, warning, notice
_FIELDS = ("id", "revision", "withdrawn", "kind", "severity", "first_seen", "last_seen", "flows")
_LISTED = 4
_MAX_TEXT = 1700  # with its header, within the 2,048 bytes that receivers should accept
_REFUSAL_SECONDS = 0.02  # how long to listen for word that nobody took a datagram


def check_destination(text: str) -> str:
    if not text.startswith("/"):
        parts = urlsplit(text)
        if parts.scheme not in ("udp", "tcp") or not parts.hostname or parts.port == 0:
            raise ValueError("give a socket such as /dev/log, udp://HOST:PORT or tcp://HOST:PORT")
        parts.hostname.encode("idna")
    return text


def _text(incident: Incident) -> str:
    whole = incident.as_json()
    fields = {name: whole[name] for name in (*_FIELDS, "source_count", "target_count")}
    fields |= {"case": incident.case, "next_step": incident.next_step}
    fields |= {
        name: whole[name][:_LISTED] for name in ("sources", "targets", "ports", "techniques")
    }
    reason = printable(incident.reason)
    while len(text := json.dumps(fields | {"reason": reason})) > _MAX_TEXT and reason:
        reason = reason[: len(reason) * 3 // 4]
    return text


class Syslog:
    """RFC 5424 over the network. A local socket gets the older header, which journald reads."""

    def __init__(self, destination: str) -> None:
        self._destination = destination

    def send(self, incident: Incident) -> None:
        priority, text = f"<{_DAEMON + _LEVELS[incident.severity]}>", _text(incident)
        if self._destination.startswith("/"):
            return _send_locally(self._destination, f"{priority}flowjury[{os.getpid()}]: {text}")
        origin = f"{socket.gethostname()} flowjury {os.getpid()}"
        line = f"{priority}1 {stamp(incident.last_seen)} {origin} incident - {text}"
        parts = urlsplit(self._destination)
        send = _send_stream if parts.scheme == "tcp" else _send_datagram
        return send(parts.hostname or "", parts.port or _PORT, line)


def _send_locally(path: str, line: str) -> None:
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as link:
        link.settimeout(TIMEOUT)
        link.connect(path)
        link.send(line.encode())


def _send_datagram(host: str, port: int, line: str) -> None:
    found = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)
    family, kind, _, _, address = min(found, key=lambda each: each[0])  # IPv4, if it has both
    with socket.socket(family, kind) as link:
        link.connect(address)
        link.send(line.encode())
        link.settimeout(_REFUSAL_SECONDS)
        with contextlib.suppress(TimeoutError):
            link.recv(1)


def _send_stream(host: str, port: int, line: str) -> None:
    """Syslog has no receipts. But a receiver that closes without a reset has read everything."""
    with socket.create_connection((host, port), TIMEOUT) as link:
        link.sendall(line.encode() + b"\n")
        link.shutdown(socket.SHUT_WR)
        link.recv(1)
