"""The records and codes that the packet kernels share with the flow meter."""

import numpy as np

NO_TIME = -1
MAX_FRAME_BYTES = 1 << 24
NO_DIRECTION, RECEIVED, SENT = 0, 1, -1  # by the machine that captured the packet

FRAME = np.dtype(
    [
        ("time", "i8"),  # nanoseconds since 1970, or NO_TIME
        ("start", "i4"),  # the captured bytes are chunk[start:end]
        ("end", "i4"),
        ("wire_bytes", "i4"),
        ("link", "u2"),  # a LINKTYPE number
        ("direction", "i1"),  # if known apart from the link header
    ],
    align=True,
)

# An address is the two halves of an IPv6 address. IPv4 is mapped to ::ffff:a.b.c.d.
ENDPOINTS = [
    ("key", "i8"),  # a hash that is the same in both directions
    ("src_hi", "i8"),
    ("src_lo", "i8"),
    ("dst_hi", "i8"),
    ("dst_lo", "i8"),
    ("src_port", "i4"),  # for ICMP the type
    ("dst_port", "i4"),  # for ICMP the type of the reply or, if there is none, the code
    ("protocol", "i4"),  # an IP protocol number, or ARP
]
IPV4_PREFIX = 0xFFFF << 32

PACKET = np.dtype(
    [
        *ENDPOINTS,
        ("frame", "i4"),  # index among the chunk's frames
        ("time", "i8"),  # as in FRAME
        ("clock", "f8"),  # seconds that never run backwards, set by flows.meter.clock
        ("flow", "i8"),  # the id of its flow, set by flows.meter
        ("digest", "i8"),  # of an echo's payload, or the key of the flow that an ICMP error quotes
        ("name", "i8"),  # the id of the target's name, or 0
        ("size", "i4"),  # IP bytes
        ("payload", "i4"),  # bytes after the transport header
        ("payload_start", "i4"),  # the captured part is chunk[payload_start:payload_end]
        ("payload_end", "i4"),  # short of the payload's end under a snap length
        ("sequence", "i4"),  # TCP sequence number, or an echo's identifier and number
        ("acknowledged", "i4"),  # TCP acknowledgment number
        ("window", "i4"),  # TCP window, unscaled
        ("lookup", "i4"),  # index among the chunk's lookups, under the DNS_QUERY hint
        ("slot", "i4"),  # where the meter keeps its flow, set by flows.meter
        ("hints", "i2"),  # the bits FRAGMENT to NAMELESS, below
        ("flags", "i2"),  # the TCP flags FIN to CWR, below
        ("header", "i2"),  # transport header bytes
        ("app", "i1"),  # an index into APPS, by this packet's payload alone
        ("direction", "i1"),  # none for a fragment, or for a packet inside a tunnel
    ],
    align=True,
)

LOOKUP = np.dtype(
    [
        ("packet", "i8"),  # index of the query among the chunk's packets
        ("name", "i8"),  # a hash of the name asked for
        ("domain", "i8"),  # the id of the registered domain
        ("length", "f8"),  # of the name
        ("prefix_length", "f8"),  # characters to the left of the domain
        ("entropy", "f8"),  # of the name's bytes, in bits
        ("unusual_type", "f8"),  # 1 for a type such as TXT, which clients seldom ask for
        ("domain_names", "f8"),  # this field and the next two are set by dns_counters
        ("domain_bytes", "f8"),
        ("domain_unusual", "f8"),
    ]
)

ICMP, TCP, UDP, ICMP6, SCTP = 1, 6, 17, 58, 132
ARP = 0x0806  # not an IP protocol, so it goes by its EtherType

ECHO_REQUEST, ECHO_REPLY, ECHO_REQUEST6, ECHO_REPLY6 = 8, 0, 128, 129  # types of ICMP and ICMPv6
ICMP_ERRORS, LAST_ICMP6_ERROR = (3, 5, 11, 12), 4  # unreachable, redirect, expired, bad parameter
FIRST_UNPRIVILEGED_PORT = 1024
QUIC_2, QUIC_2_DRAFT = 0x6B3343CF, 0x709A50C4  # versions

FIN, SYN, RST, PSH, ACK, URG, ECE, CWR = (1 << bit for bit in range(8))

(
    FRAGMENT,
    LATER_FRAGMENT,  # one without the start of its datagram
    REPLY,  # an ARP reply, an echo reply or a DNS answer
    ECHO,
    ECHO_DATA,  # an echo whose payload is not a ping's filler
    ICMP_ERROR,
    DNS_QUERY,
    DENIAL,  # a login is refused
    GRANT,  # a login is accepted, or HTTP answers 2xx or 3xx
    PASSWORD,  # a form with a password field is posted
    OWN_NAME,  # the packet itself names its target
    GUESS,  # a DENIAL of credentials, or a PASSWORD, that the client has not tried there before
    OPAQUE,  # a DENIAL of credentials that cannot be compared with others
    SHELL,  # a shell's prompt after a login
    NAMELESS,  # an HTTP response, or a request or hello that names no host
) = (1 << bit for bit in range(15))

APPS = ("unknown", "http", "tls", "dns", "ssh", "ftp", "mail", "telnet", "rdp", "vnc", "smb")
UNKNOWN, HTTP, TLS, DNS, SSH, FTP, MAIL, TELNET, RDP, VNC, SMB = range(len(APPS))

OUTCOMES = (
    "metered",
    "unsupported link type",
    "not IP or ARP",
    "headers cut short",
    "malformed IP header",
    "malformed transport header",
    "too many layers",
)
METERED, UNKNOWN_LINK, NOT_IP, CUT_SHORT, BAD_IP, BAD_TRANSPORT, TOO_DEEP = range(len(OUTCOMES))
