"""NTLM log-ons, inside SMB, RPC, LDAP and HTTP."""

from flowjury.protocols.declaration import Protocol
from flowjury.protocols.fields import Count, Flag, Text

# fmt: off
NTLM = Protocol(
    "ntlm",
    "An NTLM log-on: the server's challenge, the client's answer and the result.",
    parts=3,
    finish="flowjury.protocols.ntlm.derived:finish",
    zeek=("ntlm",),
    eve=("smb",),
    adapt="flowjury.protocols.ntlm.derived:adapt",
    fields=(
        Text("username", "The account. Null in an anonymous log-on.",
             zeek="username", eve="smb.ntlmssp.user"),
        Text("domainname", "The account's domain.", zeek="domainname", eve="smb.ntlmssp.domain"),
        Text("hostname", "The name that the client gives for its machine.",
             zeek="hostname", eve="smb.ntlmssp.host"),
        Text("os_version", "The client's version of Windows, such as 10.0.19041.",
             eve="smb.ntlmssp.version"),
        Count("version", "The version of NTLM that the client answers with: 1 or 2."),
        Text("server_nb_computer_name", "The server's NetBIOS name.",
             zeek="server_nb_computer_name"),
        Text("server_nb_domain_name", "The NetBIOS name of the server's domain."),
        Text("server_dns_computer_name", "The server's DNS name.", zeek="server_dns_computer_name"),
        Text("server_dns_domain_name", "The DNS name of the server's domain."),
        Text("server_tree_name", "The DNS name of the server's forest.", zeek="server_tree_name"),
        Flag("success", "Whether the server accepted the log-on.", zeek="success"),
        Text("status", "The status that an EVE record gives for the log-on.", secret=True,
             eve="smb.status"),
    ),
)
# fmt: on
