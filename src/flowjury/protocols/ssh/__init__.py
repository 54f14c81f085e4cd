"""SSH: the two sides' banners."""

from flowjury.protocols.declaration import Parser, Pattern, Protocol
from flowjury.protocols.fields import Count, Flag, Text

# fmt: off
SSH = Protocol(
    "ssh",
    "The start of an SSH connection.",
    parts=2,
    zeek=("ssh",),
    eve=("ssh",),
    adapt="flowjury.protocols.ssh.derived:adapt",
    fields=(
        Text("client", "The client's banner, such as SSH-2.0-OpenSSH_9.6.",
             zeek="client", eve="ssh.client.software_version"),
        Text("server", "The server's banner.", zeek="server", eve="ssh.server.software_version"),
        Flag("auth_success", "Whether Zeek judged that a login worked.", zeek="auth_success"),
        Count("auth_attempts", "The logins that Zeek judged were tried.", zeek="auth_attempts"),
        Text("client_version", "The version in the client's banner, which EVE gives apart.",
             eve="ssh.client.proto_version", secret=True),
        Text("server_version", "The version in the server's banner, which EVE gives apart.",
             eve="ssh.server.proto_version", secret=True),
    ),
)
# fmt: on

PARSER = Parser("flowjury.protocols.ssh.parser", patterns=(Pattern(rb"SSH-\d\.\d"),))
