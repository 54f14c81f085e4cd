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

SAMPLE = np.dtype(
    [("count", "i8"), ("total", "f8"), ("squares", "f8"), ("low", "f8"), ("high", "f8")]
)

SIDE = np.dtype(
    [
        ("payload", SAMPLE),  # one value a packet
        ("gaps", SAMPLE),
        ("latest", "i8"),
        ("bytes", "i8"),
        ("header_bytes", "i8"),
        ("bulk_bytes", "i8"),
        ("bulk_seconds", "f8"),
        ("bulk_packets", "i4"),
        ("bulks", "i4"),
        ("data_packets", "i4"),
        ("pushes", "i4"),
        ("urgents", "i4"),
        ("zero_windows", "i4"),
        ("first_window", "i4"),
        ("first_sequence", "i4"),
        ("data_sequence", "i4"),  # where its latest data ended
        ("monologue", "f4"),  # the longest run of data with none in return, in seconds
        ("seen", "i2"),
        ("header_min", "i2"),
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
        ("guesses", "i4"),  # these three are set by `accounting`, when they next may change
        ("opaque_denials", "i4"),
        ("form_guesses", "i4"),
    ],
    align=True,
)

FLOW = np.dtype(
    [
        *ENDPOINTS,
        ("app", "i1"),
        ("handshake", "i1"),  # a step of flows.handshake
        ("finished", "?"),  # TCP has ended, and only stragglers are awaited
        ("announced", "?"),
        ("id", "i8"),
        ("start", "i8"),
        ("end", "i8"),
        ("last_clock", "f8"),
        ("gaps", SAMPLE),
        ("fwd", SIDE),
        ("bwd", SIDE),
        ("fins", "i4"),
        ("syns", "i4"),
        ("resets", "i4"),
        ("acks", "i4"),
        ("turn_start", "i8"),  # a turn is the data that one side sends before the other does
        ("last_data", "i8"),
        ("run_start", "i8"),  # a run is a turn, or a part of one with no pause
        ("run_bytes", "i8"),
        ("run_packets", "i4"),
        ("turns", "i4"),
        ("unreported", "i4"),  # packets since the last record
        ("forward_turn", "?"),
        ("server_first", "?"),
        ("reply_first", "?"),
        ("own_name", "?"),
        ("eces", "i4"),
        ("cwrs", "i4"),
        ("pauses", "i4"),
        ("fragments", "i4"),
        ("active_start", "i8"),
        ("active", SAMPLE),
        ("idle", SAMPLE),
        ("name", "i8"),
        ("denials", "i4"),
        ("grants", "i4"),
        ("passwords", "i4"),
        ("guesses", "i4"),
        ("opaque_denials", "i4"),
        ("form_guesses", "i4"),
        ("ssh_request", "u1"),  # these three are kept by flows.ssh
        ("ssh_accept", "u1"),
        ("ssh_replies", "u1"),
        ("logged_in", "?"),
        ("dns_queries", "i4"),
        ("dns_answers", "i4"),
        ("dns_name_max", "i4"),
        ("dns_name_total", "i8"),
        ("dns_entropy_total", "f8"),
        ("domain", "i8"),
        ("domain_names", "f4"),
        ("domain_bytes", "f4"),
        ("domain_unusual", "f4"),
        ("echo_sequence", "i4"),
        ("echo_digest", "i8"),
        ("echo_seen", "i8"),  # one bit for each payload, by its hash
        ("echo_variety", "i4"),
        ("echo_mismatches", "i4"),
        ("unprovoked_errors", "i4"),
        ("unreachable", "?"),
        ("indexed", "?"),
        ("opens", "?"),
        ("closes", "?"),
        ("slot", "i4"),
        ("state", "i4"),
        ("start_clock", "f8"),
        ("clock", "f8"),  # of the last record
        ("reported", TOTALS),  # as of the record before
    ],
    align=True,
)
