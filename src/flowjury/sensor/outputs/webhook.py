"""Posts incidents as JSON. The URL may hold a secret, so no message here quotes any part of it."""

import base64
import contextlib
import http.client
import json
import re
import socket
import ssl
import threading
from urllib.parse import unquote, urlsplit

from pydantic import SecretStr

from flowjury.detection.incidents.incident import Incident
from flowjury.sensor.outputs.delivery import Rejected, Undelivered

TIMEOUT = 10.0

_BUSY = (429, 502, 503, 504)
_PLAIN = re.compile(r"[!-~]+")


def check_url(url: SecretStr) -> SecretStr:
    with contextlib.suppress(ValueError):
        parts = urlsplit(url.get_secret_value())
        reachable = (parts.hostname or "").encode("idna") and parts.port != 0
        if parts.scheme in ("http", "https") and reachable and _is_plain(url):
            return url
    raise ValueError("give an http:// or https:// URL, in ASCII and without spaces")


def check_token(token: SecretStr) -> SecretStr:
    if not _is_plain(token):
        raise ValueError("give the token alone, in ASCII and without spaces")
    return token


def _is_plain(secret: SecretStr) -> bool:
    return bool(_PLAIN.fullmatch(secret.get_secret_value()))


def _hang_up(link: socket.socket) -> None:
    with contextlib.suppress(OSError):
        link.shutdown(socket.SHUT_RDWR)


class Webhook:
    """It connects straight to the URL's host: no proxy, and no redirect."""

    def __init__(self, url: SecretStr, token: SecretStr | None) -> None:
        self._url = parts = urlsplit(url.get_secret_value())
        self._target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        self._tls = ssl.create_default_context() if parts.scheme == "https" else None
        self._headers = {"Content-Type": "application/json", "User-Agent": "flowjury"}
        if token:
            self._headers["Authorization"] = f"Bearer {token.get_secret_value()}"
        elif parts.username:
            login = unquote(f"{parts.username}:{parts.password or ''}").encode()
            self._headers["Authorization"] = f"Basic {base64.b64encode(login).decode()}"

    def send(self, incident: Incident) -> None:
        try:
            status = self._post(incident)
        except ssl.SSLError as error:
            raise Undelivered(f"TLS failed ({error.reason})") from None
        except http.client.HTTPException:
            raise Undelivered("the receiver gave no HTTP answer") from None
        if not 200 <= status < 300:
            advice = ", and redirects are not followed" * (300 <= status < 400)
            failure = Undelivered if status in _BUSY else Rejected
            raise failure(f"the receiver answered {status} to incident {incident.id}{advice}")

    def _post(self, incident: Incident) -> int:
        headers = self._headers | {"Idempotency-Key": f"{incident.id}-{incident.revision}"}
        with contextlib.closing(self._connection()) as connection:
            connection.connect()
            # The socket's timeout alone would let a receiver trickle its answer for ever.
            limit = threading.Timer(TIMEOUT, _hang_up, [connection.sock])
            limit.start()
            try:
                connection.request("POST", self._target, json.dumps(incident.as_json()), headers)
                with connection.getresponse() as response:
                    return response.status
            finally:
                limit.cancel()

    def _connection(self) -> http.client.HTTPConnection:
        host, port = self._url.hostname or "", self._url.port
        if self._tls:
            return http.client.HTTPSConnection(
                host, port or 443, timeout=TIMEOUT, context=self._tls
            )
        return http.client.HTTPConnection(host, port or 80, timeout=TIMEOUT)
