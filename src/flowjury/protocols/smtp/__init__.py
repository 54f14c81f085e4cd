"""SMTP: logins, and each message's envelope."""

from flowjury.protocols.declaration import CLIENT, SERVER, Parser, Pattern, Protocol
from flowjury.protocols.fields import Count, Flag, Text, Texts
from flowjury.protocols.text import session_fields

COMMANDS = ("MAIL", "AUTH", "STARTTLS", "VRFY", "EXPN")

# fmt: off
SMTP = Protocol(
    "smtp",
    "An SMTP command with its reply, where MAIL stands for a whole message. With no command, a "
    "connection that the server refuses in its greeting.",
    parts=2,
    wait=300.0,
    finish="flowjury.protocols.smtp.derived:finish",
    zeek=("smtp",),
    eve=("smtp",),
    adapt="flowjury.protocols.smtp.derived:adapt",
    fields=(
        *session_fields(COMMANDS),
        Text("helo", "The name that the client gives itself.", zeek="helo", eve="smtp.helo"),
        Text("mailfrom", "The envelope's sender, in lower case. It is empty for a bounce.",
             zeek="mailfrom", eve="smtp.mail_from"),
        Texts("rcptto", "The envelope's recipients, in lower case, refused ones too.",
              zeek="rcptto", eve="smtp.rcpt_to"),
        Text("subject", "The Subject header, not decoded.", zeek="subject", eve="email.subject"),
        Text("user_agent", "The User-Agent or X-Mailer header.",
             zeek="user_agent", eve="email.x_mailer"),
        Count("size", "The bytes of the message, as it was sent."),
        Flag("has_attachment", "Whether a part of the message is an attachment or has a name."),
        Count("reply_code", "The code of the last reply."),
        Text("last_reply", "The last line of the last reply. Only its code, where the text could "
             "repeat a secret.", zeek="last_reply"),
        Texts("replies", "The last line of each reply.", secret=True),
        Texts("attachments", "The files' names in EVE.", eve="email.attachment", secret=True),
        Flag("tls", "Whether Zeek saw the connection turn to TLS.", zeek="tls", secret=True),
    ),
)
# fmt: on

_PORTS = (25, 587, 2525)
PARSER = Parser(
    "flowjury.protocols.smtp.parser",
    patterns=(
        *(
            Pattern(rb"%d[- ]" % code, SERVER, ports=_PORTS, weak=True)
            for code in (220, 421, 550, 554)
        ),
        *(
            Pattern(start, CLIENT, ignore_case=True)
            for start in (rb"[EL]HLO[ \r]", rb"HELO[ \r]", b"MAIL FROM:", b"RCPT TO:")
        ),
    ),
)
