"""What the protocols of lines share: commands with their replies, and logins.

A command is written as its number among those that its protocol knows, and only a known argument
is ever copied. So a password that is typed in a command's place reaches no field.
"""

from collections.abc import Sequence

from flowjury.protocols.fields import Field, Flag, Text

MECHANISMS = (
    *("PLAIN", "LOGIN", "CRAM-MD5", "XOAUTH2", "OAUTHBEARER", "SCRAM-SHA-1", "SCRAM-SHA-256"),
    *("NTLM", "GSSAPI", "DIGEST-MD5", "EXTERNAL", "ANONYMOUS", "TLS", "SSL"),
)
COMMAND, USER, MECHANISM, AUTH_SUCCESS = range(4)


def session_fields(commands: Sequence[str], in_logs: bool = False) -> tuple[Field, ...]:
    """The first fields of a table, which the shared kernels fill. in_logs: as FTP's are."""
    return (
        Text(
            "command",
            f"One of {', '.join(commands)}.",
            names=dict(enumerate(commands)),
            zeek="command" if in_logs else None,
            eve="ftp.command" if in_logs else None,
        ),
        Text(
            "user",
            "The name in the connection's latest attempt to log in.",
            zeek="user" if in_logs else None,
        ),
        Text(
            "mechanism",
            "How the client asks to authenticate, such as PLAIN.",
            names=dict(enumerate(MECHANISMS)),
        ),
        Flag("auth_success", "Whether a login was accepted. Null if that was not seen."),
    )
