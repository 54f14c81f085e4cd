"""IMAP: logins, and the messages that a client uploads."""

from flowjury.protocols.declaration import CLIENT, SERVER, Parser, Pattern, Protocol
from flowjury.protocols.fields import Count, Text
from flowjury.protocols.text import session_fields

COMMANDS = ("LOGIN", "AUTHENTICATE", "APPEND", "STARTTLS")
STATUSES = ("OK", "NO", "BAD")

IMAP = Protocol(
    "imap",
    "An IMAP login, upload or request for TLS, with its result.",
    parts=2,
    wait=120.0,
    finish="flowjury.protocols.imap.derived:finish",
    fields=(
        *session_fields(COMMANDS),
        Text("mailbox", "The mailbox that a message is appended to."),
        Count("size", "The bytes of the message that is appended."),
        Text("status", "The command's result: OK, NO or BAD.", names=dict(enumerate(STATUSES))),
    ),
)

# Any word can be a tag, but not every line whose second word is "login" is IMAP.
_TAGS = (rb"[\w.]", *(rb"[\w.]{%d}\d" % size for size in range(1, 6)))
PARSER = Parser(
    "flowjury.protocols.imap.parser",
    patterns=(
        *(Pattern(rb"\* %b" % word, SERVER) for word in (rb"OK[ \r]", b"PREAUTH ", b"BYE ")),
        *(
            Pattern(b"%b %b" % (tag, command), CLIENT, ignore_case=True)
            for tag in _TAGS
            for command in (b"LOGIN ", b"AUTHENTICATE ", rb"CAPABILITY\r", rb"STARTTLS\r")
        ),
    ),
)
