"""Serves the sensor's health in Prometheus's text format."""

import contextlib
import re
import socket
import socketserver
import threading
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler

from flowjury.errors import InputError
from flowjury.store.health import Health

_LISTEN = re.compile(r"(?:(?:\[(?P<six>.+)\]|(?P<host>[\w.-]*)):)?(?P<port>\d{1,5})", re.ASCII)
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


def _labelled(label: str, values: dict[str, int]) -> dict[str, int]:
    return {f'{{{label}="{key.translate(_ESCAPES)}"}}': value for key, value in values.items()}


def exposition(health: Health) -> str:
    modes = {mode: int(mode == health.blocking) for mode in ("off", "dry-run", "on")}
    metrics: dict[str, tuple[str, float | dict[str, int]]] = {
        "info": ("What is watched.", _labelled("source", {health.source: 1})),
        "start_time_seconds": ("When the sensor started.", health.started),
        "report_time_seconds": ("When these figures were taken.", health.time),
        "stopped": ("1 once the sensor has stopped.", int(health.stopped)),
        "packets_total": ("Packets read, or rows of a log.", health.packets),
        "flows_total": ("Flows judged.", health.flows),
        "drops_total": ("Packets that the kernel dropped.", health.drops),
        "skipped_total": ("Packets or rows that were unreadable, or copies.", health.skipped),
        "evictions_total": ("Entries dropped to make room.", _labelled("table", health.evictions)),
        "lag_seconds": ("How far judging is behind the traffic.", health.lag),
        "open_incidents": ("Incidents that may still grow.", health.open_incidents),
        "learning": ("1 while the baseline is being learned.", int(bool(health.learning))),
        "blocking": ("1 for the mode in use.", _labelled("mode", modes)),
        "backlog": ("Incidents that wait for an output.", _labelled("output", health.backlog)),
        "troubles": ("Faults that the sensor's log explains.", len(health.troubles)),
    }
    lines = []
    for short, (meaning, value) in metrics.items():
        name, kind = f"flowjury_{short}", "counter" if short.endswith("_total") else "gauge"
        lines += [f"# HELP {name} {meaning}", f"# TYPE {name} {kind}"]
        samples = value.items() if isinstance(value, dict) else [("", value)]
        lines += [f"{name}{labels} {number}" for labels, number in samples]
    return "\n".join(lines) + "\n"


class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True

    def __init__(self, host: str, port: int, latest: Callable[[], Health]) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.latest = latest
        super().__init__((host, port), _Scrape)


class _Scrape(BaseHTTPRequestHandler):
    server: _Server
    timeout = 5

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        if self.path.partition("?")[0] != "/metrics":
            self.send_error(404, "Try /metrics")
            return
        body = exposition(self.server.latest()).encode(errors="replace")
        self.send_response(200)
        self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        """Scrapes are not logged."""


@contextlib.contextmanager
def serve_metrics(listen: str, latest: Callable[[], Health]) -> Iterator[int | None]:
    """Yields the port. `listen` is PORT for loopback, or HOST:PORT; empty, nothing is served."""
    if not listen:
        yield None
        return
    parts = _LISTEN.fullmatch(listen)
    if not parts or int(parts["port"]) > 65535:
        raise InputError(f"metrics {listen}", "give PORT, HOST:PORT or [IPV6]:PORT")
    try:
        server = _Server(parts["six"] or parts["host"] or "127.0.0.1", int(parts["port"]), latest)
    except OSError as error:
        raise InputError(f"metrics {listen}", f"cannot listen: {error.strerror}") from error
    with server:
        threading.Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
