"""DNS, and the protocols that share its format: LLMNR, NetBIOS name service and multicast DNS."""

from flowjury.protocols.declaration import CLIENT, OVER_UDP, SERVER, Parser, Pattern, Protocol
from flowjury.protocols.fields import Address, Count, Flag, Text, Texts

SERVICES = {53: "dns", 137: "nbns", 5353: "mdns", 5355: "llmnr"}  # by port
NETBIOS = 1 << 16  # is added to a type or an opcode, to which NBNS gives meanings of its own

# fmt: off
_TYPES = {
    1: "A", 2: "NS", 5: "CNAME", 6: "SOA", 10: "NULL", 11: "WKS", 12: "PTR", 13: "HINFO", 15: "MX",
    16: "TXT", 17: "RP", 18: "AFSDB", 24: "SIG", 25: "KEY", 28: "AAAA", 29: "LOC", 33: "SRV",
    35: "NAPTR", 37: "CERT", 38: "A6", 39: "DNAME", 41: "OPT", 43: "DS", 44: "SSHFP", 46: "RRSIG",
    47: "NSEC", 48: "DNSKEY", 50: "NSEC3", 51: "NSEC3PARAM", 52: "TLSA", 59: "CDS", 60: "CDNSKEY",
    64: "SVCB", 65: "HTTPS", 99: "SPF", 249: "TKEY", 250: "TSIG", 251: "IXFR", 252: "AXFR",
    255: "ANY", 256: "URI", 257: "CAA",
    NETBIOS + 10: "NULL", NETBIOS + 32: "NB", NETBIOS + 33: "NBSTAT",
}
_OPCODES = {
    0: "query", 1: "iquery", 2: "status", 4: "notify", 5: "update", NETBIOS: "query",
    NETBIOS + 5: "registration", NETBIOS + 6: "release", NETBIOS + 7: "wack",
    NETBIOS + 8: "refresh", NETBIOS + 9: "refresh", NETBIOS + 15: "registration",
}
_CODES = (
    "NOERROR", "FORMERR", "SERVFAIL", "NXDOMAIN", "NOTIMP", "REFUSED", "YXDOMAIN", "YXRRSET",
    "NXRRSET", "NOTAUTH", "NOTZONE",
)
_EVE = ("dns", "mdns", "llmnr")


def _eve(*paths: str) -> tuple[str, ...]:
    return tuple(f"{kind}.{path}" for kind in _EVE for path in paths)


DNS = Protocol(
    "dns",
    "One question for a name, with its reply.",
    parts=2,
    wait=10.0,
    across_flows=True,
    finish="flowjury.protocols.dns.derived:finish",
    zeek=("dns",),
    eve=_EVE,
    adapt="flowjury.protocols.dns.derived:adapt",
    fields=(
        Text("service", "The protocol: dns, llmnr, nbns or mdns.", names=SERVICES),
        Text("seen", "What the event was read from: question, reply or both. Suricata logs a "
             "question and its reply apart.", eve=_eve("type")),
        Count("trans_id", "The number that pairs a reply with its question.",
              zeek="trans_id", eve=_eve("id")),
        Text("opcode_name", "What is asked for, such as query, update or registration.",
             names=_OPCODES, zeek="opcode_name"),
        Text("query", "The name that is asked for, in lower case. The root is a dot. A NetBIOS "
             "name is decoded, keeps its case, and has no padding or suffix.",
             zeek="query", eve=_eve("queries.rrname", "rrname"), indicator="domain"),
        Text("qtype_name", "The type of record that is asked for, such as A or TXT.",
             names=_TYPES, zeek="qtype_name", eve=_eve("queries.rrtype", "rrtype")),
        Count("netbios_suffix", "The last byte of a NetBIOS name, which tells the service."),
        Text("rcode_name", "The reply's code, such as NOERROR or NXDOMAIN.",
             names=dict(enumerate(_CODES)), zeek="rcode_name", eve=_eve("rcode")),
        Texts("answers", "The addresses, names and texts in the reply's answers.",
              zeek="answers", indicator="address",
              eve=_eve("answers.rdata", "rdata", "grouped.A", "grouped.AAAA", "grouped.TXT",
                       "grouped.CNAME", "grouped.PTR", "grouped.MX", "answers.srv.name")),
        Text("answer_name", "The name that the answers are for, in a multicast DNS reply that "
             "repeats no question.", eve="mdns.answers.rrname"),
        Count("ttl", "The seconds for which the first answer may be kept.",
              zeek="TTLs", eve=_eve("answers.ttl", "ttl")),
        Address("responder", "Who sent the reply, in LLMNR, NBNS and multicast DNS, where a "
                "question goes to a group."),
        Flag("conflicting", "Whether this is a further reply to a question that was just "
             "answered, with another code or other answers."),
        Count("request_len", "The bytes of the message with the question."),
        Count("response_len", "The bytes of the message with the reply."),
        Text("domain", "The query's registered domain, by the Public Suffix List. Null for a "
             "name of one label."),
        Count("query_length", "The characters of the query."),
        Count("prefix_length", "The characters of the query to the left of its domain, without "
              "the dot between them."),
        Flag("reverse", "Whether the query is an address under in-addr.arpa or ip6.arpa."),
        Flag("block_list", "Whether the query is an IPv4 or IPv6 address under another zone, as "
             "when a mail server asks a block list."),
    ),
)
# fmt: on

# After the flags: the counts of the four sections, and the length of a label.
_ONE_QUESTION = rb"\x00[\x01-\x04]\x00.\x00.\x00.[\x00-\x3f]"
PARSER = Parser(
    "flowjury.protocols.dns.parser",
    patterns=(
        Pattern(rb"....\x00.\x00.\x00.\x00.", over=OVER_UDP, ports=tuple(SERVICES)),
        Pattern(rb"....[\x00-\x07\x20-\x2f]." + _ONE_QUESTION, CLIENT, ports=(53,)),
        Pattern(rb"....[\x80-\x87\xa0-\xaf]." + _ONE_QUESTION, SERVER, ports=(53,)),
    ),
)
