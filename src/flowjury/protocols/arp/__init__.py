"""ARP for IPv4. An event's source is the message's sender."""

from flowjury.protocols.declaration import OVER_ARP, Parser, Pattern, Protocol
from flowjury.protocols.fields import Address, Flag, Text
from flowjury.protocols.lan import FRAME_MACS, REPEATS

# fmt: off
ARP = Protocol(
    "arp",
    "An ARP request or reply.",
    finish="flowjury.protocols.arp.derived:finish",
    eve=("arp",),
    adapt="flowjury.protocols.arp.derived:adapt",
    fields=(
        *FRAME_MACS,
        Text("operation", "request or reply.", eve="arp.opcode", names={1: "request", 2: "reply"}),
        Text("sender_mac", "The MAC address that the sender claims.", eve="arp.src_mac"),
        Address("sender_addr", "The address that the sender claims. It is 0.0.0.0 in a probe for "
                "an address conflict.", eve="arp.src_ip"),
        Text("target_mac", "The target's MAC address, which a request may leave as zeros.",
             eve="arp.dest_mac"),
        Address("target_addr", "The address that is asked for, or answered to.", eve="arp.dest_ip"),
        Flag("gratuitous", "Whether the sender announces its address, by being its own target."),
        REPEATS,
    ),
)
# fmt: on

PARSER = Parser(
    "flowjury.protocols.arp.parser", patterns=(Pattern(rb"..\x08\x00.\x04", over=OVER_ARP),)
)
