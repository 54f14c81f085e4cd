"""POP3, as far as the login."""

from flowjury.protocols.declaration import CLIENT, SERVER, Parser, Pattern, Protocol
from flowjury.protocols.text import session_fields

COMMANDS = ("STLS", "PASS", "APOP", "AUTH", "USER")

POP3 = Protocol(
    "pop3",
    "A POP3 login, or a request for TLS. USER is a login only if it is refused.",
    parts=2,
    fields=session_fields(COMMANDS),
)

PARSER = Parser(
    "flowjury.protocols.pop3.parser",
    patterns=(
        Pattern(rb"\+OK ", SERVER),
        *(
            Pattern(start, CLIENT, ports=(110,), weak=start == b"USER ")
            for start in (b"USER ", b"APOP ", rb"CAPA\r", rb"STLS\r")
        ),
    ),
)
