"""Who may use the console: checks of Host, Origin and token, and the headers of every answer.

A browser sends a cookie to every port of a host, so any other server on localhost would be handed
one whose path is `/`. The console therefore lives under a path that is derived from the token, and
its cookie is sent to that path alone. Neither the path nor the cookie reveals the token.
"""

import hmac
import ipaddress
import re
from dataclasses import dataclass
from http import HTTPStatus
from urllib.parse import parse_qsl, quote, urlencode

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from flowjury.console.links import Served
from flowjury.console.rendering import Page, problem, render

COOKIE = "flowjury"
MAX_FORM_BYTES = 1 << 16
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self';"
    " img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none';"
    " frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

_BASE = re.compile(r"^/c/[0-9a-f]{24}(?=/|$)")
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d+)?")


@dataclass(frozen=True)
class Access:
    """token: None lets everyone in.
    names: what the Host header may say, besides localhost and loopback addresses.
    any_address: it may also say any other IP address, which DNS rebinding cannot bring about.
    """

    token: str | None
    names: tuple[str, ...] = ()
    any_address: bool = False

    @property
    def base(self) -> str:
        return f"/c/{self._derived('path')[:24]}" if self.token else ""

    @property
    def session(self) -> str:
        return self._derived("session")

    def _derived(self, purpose: str) -> str:
        return hmac.new((self.token or "").encode(), purpose.encode(), "sha256").hexdigest()

    def knows(self, host: str) -> bool:
        """
        >>> [Access(None).knows(host) for host in ("[::1]:80", "LOCALHOST", "localhost.example")]
        [True, True, False]
        """
        if not (parts := _HOST.fullmatch(host.lower())):
            return False
        if (name := parts[1] or parts[2]) in ("localhost", *self.names):
            return True
        try:
            return ipaddress.ip_address(name).is_loopback or self.any_address
        except ValueError:
            return False


async def read_form(request: Request) -> dict[str, str]:
    return dict(parse_qsl((await request.body()).decode(errors="replace"), keep_blank_values=True))


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())


class Guard:
    """ASGI middleware. The routes behind it see paths without the base."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        scope = {**scope, "path": _BASE.sub("", scope["path"]) or "/"}
        request = Request(scope, receive)
        answer = self._refusal(request) or await self._sign_in(request) or self._app
        await answer(scope, receive, send_with_headers)

    def _refusal(self, request: Request) -> Response | None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        if not self._access.knows(host):
            advice = "To reach the console under this name, start `flowjury serve` with --name."
            return _shown(problem(400, "Unknown host name", advice))
        reads = request.method in ("GET", "HEAD")
        own = origin in (f"http://{host}", f"https://{host}")
        if not own and not (origin is None and (reads or self._bears_token(request))):
            advice = "The request did not come from the console's own pages. Nothing was changed."
            return _shown(problem(403, "Request refused", advice))
        size = request.headers.get("content-length", "0")
        if "transfer-encoding" in request.headers or int(size) > MAX_FORM_BYTES:
            advice = f"A form must state its size, of up to {MAX_FORM_BYTES:,} bytes."
            return _shown(problem(413, "Too much text", advice))
        return None

    def _bears_token(self, request: Request) -> bool:
        header, token = request.headers.get("authorization", ""), self._access.token
        return token is not None and _same(header, f"Bearer {token}")

    async def _sign_in(self, request: Request) -> Response | None:
        """The answer to a request that has yet to sign in, or None."""
        access, path = self._access, request.scope["path"]
        if access.token is None or path.startswith("/static/"):
            return None
        given = request.query_params.get("token")
        has_session = _same(request.cookies.get(COOKIE, ""), access.session)
        if given is None and (has_session or self._bears_token(request)):
            return None
        form = await read_form(request) if request.method == "POST" else {}
        given = form.pop("token", "") or given  # the address may still hold an old one
        if given is None or not _same(given.strip(), access.token):
            return _shown(Page("sign_in", "Sign in", {"wrong": bool(given), "unsaved": form}, 401))
        query = urlencode([item for item in request.query_params.items() if item[0] != "token"])
        # A form that met the sign-in page has come along, and is posted again.
        status = HTTPStatus.TEMPORARY_REDIRECT if "do" in form else HTTPStatus.SEE_OTHER
        response = RedirectResponse(access.base + quote(path) + (query and f"?{query}"), status)
        secure = request.scope["scheme"] == "https"
        response.set_cookie(COOKIE, access.session, path=access.base, httponly=True, secure=secure)
        return response


def _shown(page: Page) -> Response:
    """A page for a stranger, which must not give the base away."""
    return Response(render("gate", page, Served("")), page.status, media_type="text/html")
