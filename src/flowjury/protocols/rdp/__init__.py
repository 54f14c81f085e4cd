"""RDP, as far as the choice of how to secure it."""

from flowjury.protocols.declaration import CLIENT, SERVER, Parser, Pattern, Protocol
from flowjury.protocols.fields import Text, Texts

SECURITY = {0: "RDP", 1: "SSL", 2: "HYBRID", 4: "RDSTLS", 8: "HYBRID_EX", 16: "RDSAAD"}
FLAGS = {
    1: "restricted_admin_mode_required",
    2: "redirected_authentication_mode_required",
    8: "correlation_info_present",
}
FAILURES = {
    1: "SSL_REQUIRED_BY_SERVER",
    2: "SSL_NOT_ALLOWED_BY_SERVER",
    3: "SSL_CERT_NOT_ON_SERVER",
    4: "INCONSISTENT_FLAGS",
    5: "HYBRID_REQUIRED_BY_SERVER",
    6: "SSL_WITH_USER_AUTH_REQUIRED_BY_SERVER",
}

# fmt: off
RDP = Protocol(
    "rdp",
    "An RDP connection request with its reply.",
    parts=2,
    zeek=("rdp",),
    eve=("rdp",),
    adapt="flowjury.protocols.rdp.derived:adapt",
    fields=(
        Text("cookie", "The client's mstshash cookie, which is usually the start of a user's name.",
             zeek="cookie", eve="rdp.cookie"),
        Texts("requested_protocols", "The kinds of security that the client offers: "
              f"{', '.join(SECURITY.values())}.", names=SECURITY),
        Texts("flags", f"What the client asks for: {', '.join(FLAGS.values())}.",
              eve="rdp.flags", names=FLAGS),
        Text("security_protocol", "The kind of security that the server chooses.",
             zeek="security_protocol", names=SECURITY),
        Text("failure", "Why the server refuses, such as HYBRID_REQUIRED_BY_SERVER.",
             zeek="result", names=FAILURES),
        Text("step", "The message that EVE tells of.", eve="rdp.event_type", secret=True),
    ),
)
# fmt: on

PARSER = Parser(
    "flowjury.protocols.rdp.parser",
    patterns=(
        Pattern(rb"\x03\x00[\x00\x01]..\xe0\x00\x00...", CLIENT),
        Pattern(rb"\x03\x00\x00\x13\x0e\xd0.{5}[\x02\x03].\x08\x00", SERVER),
    ),
)
