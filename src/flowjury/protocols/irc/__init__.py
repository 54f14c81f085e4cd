"""IRC: who a client says it is, and where it goes. What it says there is not read."""

from flowjury.protocols.declaration import CLIENT, SERVER, Parser, Pattern, Protocol
from flowjury.protocols.fields import Text

COMMANDS = ("NICK", "USER", "JOIN", "PART", "MODE", "TOPIC", "PRIVMSG", "NOTICE", "OPER", "QUIT")

# fmt: off
IRC = Protocol(
    "irc",
    "A command from an IRC client.",
    zeek=("irc",),
    adapt="flowjury.protocols.irc.derived:adapt",
    fields=(
        Text("command", f"One of {', '.join(COMMANDS)}.",
             zeek="command", names=dict(enumerate(COMMANDS))),
        Text("value", "The name that the client takes, or the channel or nickname that it "
             "addresses.", zeek="value"),
        Text("nick", "The client's latest nickname.", zeek="nick"),
        Text("user", "The client's user name.", zeek="user"),
    ),
)
# fmt: on

_STARTS = (b"NICK ", b"USER ", b"PASS ", b"CAP LS", b"CAP REQ", b"JOIN #", b"PRIVMSG ", b"PONG :")
PARSER = Parser(
    "flowjury.protocols.irc.parser",
    patterns=(
        *(Pattern(start, CLIENT, ports=(6667,)) for start in _STARTS),
        Pattern(b"NOTICE AUTH ", SERVER),
    ),
)
