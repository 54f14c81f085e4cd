"""`flowjury serve`"""

import contextlib
import ipaddress
import logging
import os
import secrets
from pathlib import Path
from typing import Annotated

import typer

from flowjury.cli.options import detection as options
from flowjury.errors import InputError

_TOKEN_LENGTHS = range(16, 1025)


def serve(
    store: options.Store = options.DEFAULT_STORE,
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="The port. 0 picks a free one.")
    ] = 8470,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="The IP address to listen on.")
    ] = "127.0.0.1",
    names: Annotated[
        list[str] | None,
        typer.Option("--name", metavar="NAME", help="Answer to this host name too. May repeat."),
    ] = None,
    token_file: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Read the token here. Else FLOWJURY_TOKEN, or a new one."
        ),
    ] = None,
    no_token: Annotated[
        bool, typer.Option("--no-token", help="Let in every user of this machine. Loopback only.")
    ] = False,
) -> None:
    """Open the store in a browser, to look into incidents and settle them."""
    from flowjury.console import server
    from flowjury.console.access import Access

    try:
        address = ipaddress.ip_address("127.0.0.1" if host == "localhost" else host)
    except ValueError as error:
        raise InputError("--host", "give an IP address, such as 127.0.0.1") from error
    if no_token and (token_file or not address.is_loopback):
        raise InputError("--no-token", "is for a loopback address, and not with --token-file")
    given = None if no_token else _given_token(token_file)
    made = None if no_token or given else secrets.token_urlsafe(24)
    access = Access(given or made, tuple(map(str.lower, names or ())), not address.is_loopback)
    with server.listen(address, port) as listener, contextlib.suppress(KeyboardInterrupt):
        running = server.prepare(store, access)
        log = logging.getLogger("flowjury")
        if not address.is_loopback:
            log.warning("Other hosts can reach this port, unencrypted. Put a TLS proxy before it.")
        log.info("Serving %s. Open this address; Ctrl-C stops the console.", store)
        print(server.url_of(listener) + (f"?token={made}" if made else ""), flush=True)
        running.run([listener])


def _given_token(file: Path | None) -> str | None:
    token = os.environ.get("FLOWJURY_TOKEN")
    if file:
        try:
            with file.open(encoding="utf-8-sig", errors="replace") as text:
                token = text.read(2 * _TOKEN_LENGTHS.stop)
        except OSError as error:
            raise InputError(file, error.strerror or str(error)) from error
    if token is None:
        return None
    token = token.strip()
    if len(token) not in _TOKEN_LENGTHS or not (token.isascii() and token.isprintable()):
        cause = "a token is one line of 16 to 1,024 ASCII characters, in UTF-8"
        raise InputError(file or "FLOWJURY_TOKEN", cause)
    return token
