"""IPv6 neighbour discovery. An event's source is the message's sender."""

from flowjury.protocols.declaration import OVER_ICMP6, Parser, Pattern, Protocol
from flowjury.protocols.fields import Address, Count, Flag, Text, Texts
from flowjury.protocols.lan import FRAME_MACS, REPEATS

TYPES = {
    133: "router_solicitation",
    134: "router_advertisement",
    135: "neighbor_solicitation",
    136: "neighbor_advertisement",
    137: "redirect",
}

# fmt: off
NDP = Protocol(
    "ndp",
    "An IPv6 neighbour or router message.",
    fields=(
        *FRAME_MACS,
        Text("msg_type", f"One of {', '.join(TYPES.values())}.", names=TYPES),
        Address("target_addr", "The address that is asked for or advertised, or the better first "
                "hop in a redirect."),
        Address("destination_addr", "The address whose traffic is redirected."),
        Text("mac", "The link-layer address that is claimed: the target's in a neighbour "
             "advertisement or a redirect, and otherwise the sender's."),
        Flag("router", "Whether a neighbour advertisement says that it is from a router."),
        Flag("solicited", "Whether a neighbour advertisement says that it was asked for."),
        Flag("override", "Whether a neighbour advertisement is to replace a cached address."),
        Flag("managed", "Whether a router says that addresses come from DHCPv6."),
        Flag("other_config", "Whether a router says that other settings come from DHCPv6."),
        Text("preference", "How a router ranks itself: low, medium or high.",
             names={0: "medium", 1: "high", 2: "medium", 3: "low"}),
        Count("router_lifetime", "The seconds for which the sender may be a default router."),
        Texts("prefixes", "The prefixes that a router advertises, such as 2001:db8::/64."),
        Texts("routes", "The prefixes that a router offers a route to."),
        Texts("name_servers", "The addresses of the DNS servers that a router advertises."),
        REPEATS,
    ),
)
# fmt: on

PARSER = Parser(
    "flowjury.protocols.ndp.parser", patterns=(Pattern(rb"[\x85-\x89]\x00", over=OVER_ICMP6),)
)
