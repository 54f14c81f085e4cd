"""LDAP over TCP, and over UDP as Windows uses it to find a controller."""

from flowjury.protocols.declaration import OVER_TCP, OVER_UDP, Parser, Pattern, Protocol
from flowjury.protocols.fields import Count, Flag, Text, Texts

OPCODES = {
    0: "bind",
    3: "search",
    6: "modify",
    8: "add",
    10: "delete",
    12: "modify DN",
    14: "compare",
    23: "extended",
}
SCOPES = {0: "base", 1: "single", 2: "tree"}
_RUNS = {  # of results, from the first one's code (RFC 4511, appendix A)
    0: "success, operations error, protocol error, time limit exceeded, size limit exceeded, "
    "compare false, compare true, auth method not supported, stronger auth required",
    10: "referral, admin limit exceeded, unavailable critical extension, confidentiality required, "
    "SASL bind in progress",
    16: "no such attribute, undefined attribute type, inappropriate matching, "
    "constraint violation, attribute or value exists, invalid attribute syntax",
    32: "no such object, alias problem, invalid DN syntax",
    36: "alias dereferencing problem",
    48: "inappropriate authentication, invalid credentials, insufficient access rights, busy, "
    "unavailable, unwilling to perform, loop detect",
    64: "naming violation, object class violation, not allowed on non-leaf, not allowed on RDN, "
    "entry already exists, object class mods prohibited",
    71: "affects multiple DSAs",
    80: "other",
}
RESULTS = {n: name for first, run in _RUNS.items() for n, name in enumerate(run.split(", "), first)}


def _of_reply(name: str) -> tuple[str, ...]:
    operations = "bind", "modify", "add", "del", "mod_dn", "compare", "extended"
    replies = "search_result_done", *(f"{operation}_response" for operation in operations)
    return tuple(f"ldap.responses.{reply}.{name}" for reply in replies)


# fmt: off
LDAP = Protocol(
    "ldap",
    "An LDAP request with its result.",
    parts=2,
    wait=60.0,
    finish="flowjury.protocols.ldap.derived:finish",
    zeek=("ldap", "ldap_search"),
    eve=("ldap",),
    adapt="flowjury.protocols.ldap.derived:adapt",
    fields=(
        Text("opcode", f"One of {', '.join(OPCODES.values())}.", names=OPCODES,
             zeek="opcode", eve="ldap.request.operation"),
        Count("message_id", "The request's number in its connection.",
              zeek="message_id", eve="ldap.request.message_id"),
        Text("object", "The name that binds, the entry that is changed or compared, or the OID "
             "of an extended request.", zeek="object",
             eve=("ldap.request.bind_request.name", "ldap.request.modify_request.object",
                  "ldap.request.add_request.entry", "ldap.request.del_request.dn",
                  "ldap.request.mod_dn_request.entry", "ldap.request.compare_request.entry",
                  "ldap.request.extended_request.name")),
        Text("mechanism", "How a bind proves its name: simple, NTLM, or a SASL mechanism such as "
             "GSS-SPNEGO.", zeek="argument", eve="ldap.request.bind_request.sasl.mechanism"),
        Text("base_object", "Where a search begins.",
             zeek="base_object", eve="ldap.request.search_request.base_object"),
        Text("scope", "How far a search reaches: base, single (one level) or tree.", names=SCOPES,
             zeek="scope", eve="ldap.request.search_request.scope"),
        Text("filter", "A search's filter as RFC 4515 writes it, with any password masked. `...` "
             "stands for what is too deep, too long or cut off.", zeek="filter"),
        Texts("attributes", "The attributes that are asked for, changed or added, up to 256.",
              zeek="attributes", eve="ldap.request.search_request.attributes"),
        Count("result_count", "The entries that a search returned.", zeek="result_count"),
        Text("result", "The result, such as success or invalid credentials.", names=RESULTS,
             zeek="result", eve=_of_reply("result_code")),
        Flag("success", "Whether the result is success. Null for a bind that has further steps."),
        Text("diagnostic_message", "What the server says of a failure.",
             zeek="diagnostic_message", eve=_of_reply("message")),
    ),
)
# fmt: on

PARSER = Parser(
    "flowjury.protocols.ldap.parser",
    patterns=(
        *(
            Pattern(rb"\x30%b\x02[\x01-\x04]" % length, over=over, ports=(389, 3268))
            for over in (OVER_TCP, OVER_UDP)
            for length in (rb"[\x05-\x7f]", rb"\x81.", rb"\x82..", rb"\x83...", rb"\x84\x00...")
        ),
        # Signed by Kerberos or by NTLM, in a stream whose bind was not seen.
        Pattern(rb"\x00...\x05\x04[\x00\x01\x04\x05]\xff\x00.\x00", ports=(389,)),
        Pattern(rb"\x00...\x01\x00\x00\x00.{12}\x30\x84\x00", ports=(389,)),
    ),
)
