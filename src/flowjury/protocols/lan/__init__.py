"""What DHCP, ARP and neighbour discovery share. Each of their messages is an event."""

from flowjury.protocols.fields import Count, Text

REPEAT_SECONDS = 1

# The first fields of each table, so that `frames.begin_message` can fill them.
FRAME_MACS = (
    Text("frame_src_mac", "The MAC address that sent the frame.", eve="ether.src_mac"),
    Text("frame_dst_mac", "The MAC address that the frame was sent to.", eve="ether.dest_mac"),
)
REPEATS = Count(
    "repeats",
    "How many copies of the previous such message between these addresses were left out, for "
    f"coming within {REPEAT_SECONDS} s of it.",
)
