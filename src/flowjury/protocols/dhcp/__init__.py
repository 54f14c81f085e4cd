"""DHCP for IPv4 and IPv6. A server's message has that server as its event's destination."""

from flowjury.protocols.declaration import OVER_UDP, Parser, Pattern, Protocol
from flowjury.protocols.fields import Address, Real, Text, Texts
from flowjury.protocols.lan import FRAME_MACS

VERSION_6 = 256  # added to a message's type
_TYPES_4 = "DISCOVER OFFER REQUEST DECLINE ACK NAK RELEASE INFORM FORCERENEW LEASEQUERY"
_TYPES_6 = (
    "SOLICIT ADVERTISE REQUEST CONFIRM RENEW REBIND REPLY RELEASE DECLINE RECONFIGURE "
    "INFORMATION_REQUEST"
)
_TYPES = dict(enumerate(_TYPES_4.split(), 1)) | dict(enumerate(_TYPES_6.split(), VERSION_6 + 1))

# fmt: off
DHCP = Protocol(
    "dhcp",
    "A DHCP or DHCPv6 message, or a whole exchange in Zeek's log.",
    finish="flowjury.protocols.dhcp.derived:finish",
    zeek=("dhcp",),
    eve=("dhcp",),
    adapt="flowjury.protocols.dhcp.derived:adapt",
    fields=(
        *FRAME_MACS,
        Text("msg_type", "The message's type, such as DISCOVER, OFFER, ACK, SOLICIT or REPLY. Of "
             "an exchange, the last. Null for BOOTP.", eve="dhcp.dhcp_type", names=_TYPES),
        Text("mac", "The client's MAC address. In DHCPv6, the one in its identifier, if any.",
             zeek="mac", eve="dhcp.client_mac"),
        Text("host_name", "The client's host name.", zeek="host_name", eve="dhcp.hostname"),
        Text("client_fqdn", "The name that the client is to have in the DNS.", zeek="client_fqdn"),
        Text("client_software", "The client's vendor class, such as MSFT 5.0.",
             zeek="client_software", eve="dhcp.vendor_class_identifier"),
        Address("client_addr", "The address that the client has.",
                zeek="client_addr", eve="dhcp.client_ip"),
        Address("requested_addr", "The address that the client asks for.",
                zeek="requested_addr", eve="dhcp.requested_ip"),
        Address("assigned_addr", "The address that the server offers or assigns.",
                zeek="assigned_addr", eve="dhcp.assigned_ip"),
        Address("server_addr", "The server identifier, or in Zeek's log the address that answered.",
                zeek="server_addr"),
        Address("relay_addr", "The relay's address on the client's network.", eve="dhcp.relay_ip"),
        Texts("routers", "The addresses of the routers that are offered.", eve="dhcp.routers"),
        Texts("name_servers", "The addresses of the DNS servers that are offered.",
              eve="dhcp.dns_servers"),
        Text("domain", "The domain that is offered.", zeek="domain"),
        Real("lease_time", "The seconds for which the server leases the address.",
             zeek="lease_time", eve="dhcp.lease_time"),
        Text("wpad", "The URL of the proxy settings that are offered.", indicator="url", url=True),
        Texts("msg_types", "The types of an exchange's messages.", zeek="msg_types", secret=True),
    ),
)
# fmt: on

PORTS_4, PORTS_6 = (67, 68), (546, 547)

# The patterns are padded to be tried first: these parsers can verify more than others can.
PARSER = Parser(
    "flowjury.protocols.dhcp.version4",
    patterns=(Pattern(rb"[\x01\x02][\x01\x06\x20][\x00\x06][\x00-\x10].{28}", over=OVER_UDP),),
)
PARSER_6 = Parser(
    "flowjury.protocols.dhcp.version6",
    patterns=tuple(
        Pattern(start, over=OVER_UDP, ports=PORTS_6)
        for start in (
            rb"[\x01-\x0b]...\x00\x01\x00[\x06-\x82]\x00[\x01-\x04].{8}",
            rb"[\x01-\x0b]...\x00[\x02-\x90]\x00.{7}",
            rb"[\x0c\x0d][\x00-\x20].{16}\xfe\x80\x00{6}",
            rb"[\x0c\x0d][\x00-\x20][\x00\x20-\x3f\xfc-\xfe].{15}[\x20-\x3f\xfc\xfd]",
        )
    ),
)
