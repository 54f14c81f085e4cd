"""What the meter keeps for each flow. A reported record is a copy of the same structure."""

import numpy as np

from flowjury.packets.layout import ENDPOINTS

STATES = (
    "unanswered",  # a SYN, datagram or request, and no reply
    "refused",  # the reply was a reset or an ICMP error
    "half_open",  # the SYN was accepted, and the client never completed the handshake
    "stray",  # TCP with no SYN, and no reply but a reset
    "backscatter",  # as stray, and it began with a SYN-ACK or a reset
    "established",  # both sides took part, and no end was seen
    "closed",
    "reset",
)
UNANSWERED, REFUSED, HALF_OPEN, STRAY, BACKSCATTER, ESTABLISHED, CLOSED, RESET = range(len(STATES))

# Bits of SIDE.seen, above the TCP flags.
SENT_SYN, SENT_ACK, TOOK_PART = 1 << 8, 1 << 9, 1 << 10
GAVE_NO_NAME = 1 << 11  # in its first request, response or hello

SAMPLE = np.dtype(
    [("count", "i8"), ("total", "f8"), ("squares", "f8"), ("low", "f8"), ("high", "f8")]
)

SIDE = np.dtype(
    [
        ("payload", SAMPLE),  # bytes after the transport header, one value a packet
        ("gaps", SAMPLE),  # seconds between its packets
        ("latest", "i8"),  # the time of its latest packet
        ("bytes", "i8"),  # IP bytes
        ("header_bytes", "i8"),  # of transport headers
        ("bulk_bytes", "i8"),  # payload in all its bulks
        ("bulk_seconds", "f8"),  # the length of all its bulks
        ("bulk_packets", "i4"),  # packets in all its bulks
        ("bulks", "i4"),  # runs of at least counters.BULK_PACKETS
        ("data_packets", "i4"),  # packets with payload
        ("pushes", "i4"),  # packets with PSH
        ("urgents", "i4"),  # packets with URG
        ("zero_windows", "i4"),  # ACKs that offer no window
        ("first_window", "i4"),  # the TCP window in its first packet
        ("first_sequence", "i4"),  # the sequence number of its first packet
        ("data_sequence", "i4"),  # where its latest data ended
        ("monologue", "f4"),  # the longest run of data with none in return, in seconds
        ("seen", "i2"),  # all its TCP flags, and the bits from SENT_SYN on
        ("header_min", "i2"),  # its shortest transport header
        ("direction", "i1"),  # of its first packet
    ],
    align=True,
)

# Totals of which context and incidents need the part that is new in each record.
TOTALS = np.dtype(
    [
        ("fwd_packets", "i8"),
        ("bwd_packets", "i8"),
        ("bytes", "i8"),
        ("end", "i8"),
        ("denials", "i4"),
        ("grants", "i4"),
        ("passwords", "i4"),
        ("dns_queries", "i4"),
        ("guesses", "i4"),  # these three are set by `counters`, when they next may change
        ("opaque_denials", "i4"),
        ("form_guesses", "i4"),
    ],
    align=True,
)

# Times are nanoseconds since 1970, and clocks are seconds. The fields that every packet touches
# come first, up to `active`, so that the meter prefetches only those.
FLOW = np.dtype(
    [
        *ENDPOINTS,
        ("app", "i1"),  # an index into layout.APPS: the first that a packet showed
        ("handshake", "i1"),  # a step of `handshake`
        ("finished", "?"),  # TCP has ended, and only stragglers are awaited
        ("announced", "?"),  # its opening record has been reported
        ("id", "i8"),  # counts the flows in order of start
        ("start", "i8"),  # the time of its first packet
        ("end", "i8"),  # the time of its latest packet
        ("last_clock", "f8"),  # the clock at its latest packet
        ("gaps", SAMPLE),  # seconds between packets, in either direction
        ("fwd", SIDE),  # what the client sent
        ("bwd", SIDE),  # what the server sent
        ("fins", "i4"),  # packets with FIN
        ("syns", "i4"),  # packets with SYN
        ("resets", "i4"),  # packets with RST
        ("acks", "i4"),  # packets with ACK
        ("turn_start", "i8"),  # a turn is the data that one side sends before the other does
        ("last_data", "i8"),  # the time of the latest packet with payload
        ("run_start", "i8"),  # a run is a turn, or a part of one with no pause
        ("run_bytes", "i8"),  # payload in the current run
        ("run_packets", "i4"),  # packets in the current run
        ("turns", "i4"),  # turns so far
        ("unreported", "i4"),  # packets since the last record
        ("forward_turn", "?"),  # the current turn is the client's
        ("server_first", "?"),  # the first turn was the server's
        ("reply_first", "?"),  # the first packet was a reply, such as a SYN-ACK or a reset
        ("own_name", "?"),  # `name` came from its own TLS hello or HTTP request, not from DNS
        ("eces", "i4"),  # packets with ECE
        ("cwrs", "i4"),  # packets with CWR
        ("pauses", "i4"),  # gaps of over counters.PAUSE
        ("fragments", "i4"),  # IP fragments
        ("active_start", "i8"),  # when the current active period began
        ("active", SAMPLE),  # seconds in each active period, which a gap of over counters.IDLE ends
        ("idle", SAMPLE),  # seconds in each gap of over counters.IDLE
        ("name", "i8"),  # the id of the target's name, or 0
        ("denials", "i4"),  # refused logins
        ("grants", "i4"),  # accepted logins, and HTTP 2xx and 3xx replies
        ("passwords", "i4"),  # forms posted with a password field
        ("guesses", "i4"),  # denials of credentials that the client had not tried there
        ("opaque_denials", "i4"),  # denials of credentials that cannot be compared
        ("form_guesses", "i4"),  # passwords that the client had not posted there
        ("ssh_request", "u1"),  # the size of the client's latest data, kept by `ssh`
        ("ssh_accept", "u1"),  # the size of the packet that accepts authentication, or 0
        ("ssh_replies", "u1"),  # the server's turns since `ssh_accept`, up to 2
        ("logged_in", "?"),  # an SSH or Telnet session got past its login
        ("dns_queries", "i4"),  # on any port
        ("dns_answers", "i4"),  # on any port
        ("dns_name_max", "i4"),  # the length of the longest name asked for
        ("dns_name_total", "i8"),  # the sum of the lengths of the names
        ("dns_entropy_total", "f8"),  # the sum of the entropies of the names
        ("domain", "i8"),  # the busiest domain asked about since the last record
        ("domain_names", "f4"),  # distinct names in the source's recent queries under `domain`
        ("domain_bytes", "f4"),  # characters to the left of the domain in those names
        ("domain_unusual", "f4"),  # such names that were asked for with an unusual type
        ("echo_sequence", "i4"),  # the identifier and number of the latest echo request
        ("echo_digest", "i8"),  # a hash of the latest echo request's payload
        ("echo_seen", "i8"),  # one bit for each payload, by its hash
        ("echo_variety", "i4"),  # the bits that are set in `echo_seen`
        ("echo_mismatches", "i4"),  # echo replies that differ from their request
        ("unprovoked_errors", "i4"),  # ICMP errors in this flow that quote no open flow
        ("unreachable", "?"),  # an ICMP error quoted this flow
        ("indexed", "?"),  # packets still find it: no new connection has taken its ports
        ("opens", "?"),  # this is its first record
        ("closes", "?"),  # this is its last record
        ("slot", "i4"),  # its row in the table, which a later flow may reuse
        ("state", "i4"),  # an index into STATES, as of the last record
        ("start_clock", "f8"),  # the clock at its first packet
        ("clock", "f8"),  # of the last record
        ("reported", TOTALS),  # as of the record before
    ],
    align=True,
)
