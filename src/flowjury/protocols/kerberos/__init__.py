"""Kerberos 5: requests to a KDC, and tickets that are shown to a service."""

from flowjury.protocols.declaration import (
    CLIENT,
    OVER_TCP,
    OVER_UDP,
    SERVER,
    Parser,
    Pattern,
    Protocol,
)
from flowjury.protocols.fields import Address, Flag, Text, Texts
from flowjury.protocols.kerberos.codes import CIPHERS, ERRORS, REQUEST_TYPES

# fmt: off
KERBEROS = Protocol(
    "kerberos",
    "A request for a Kerberos ticket with its reply, or a ticket shown to a service.",
    parts=2,
    finish="flowjury.protocols.kerberos.derived:finish",
    zeek=("kerberos",),
    eve=("krb5", "smb"),
    adapt="flowjury.protocols.kerberos.derived:adapt",
    fields=(
        Text("request_type", "AS for a log-on, TGS for a ticket to a service, or AP for a ticket "
             "that is shown to its service.", names=REQUEST_TYPES,
             zeek="request_type", eve=("krb5.failed_request", "krb5.msg_type")),
        Text("client", "The account that the request names, or else the reply, without its realm.",
             zeek="client", eve="krb5.cname"),
        Text("client_realm", "The account's realm."),
        Text("ticket_client", "The account as the KDC spells it in the ticket that it gives."),
        Text("impersonated", "The account in whose name a service asks for a ticket (S4U2Self)."),
        Text("service", "The service that the ticket is for, or else the one that was asked for, "
             "such as cifs/files.example.com.", zeek="service", eve="krb5.sname"),
        Text("requested_service", "The service as the request names it."),
        Text("realm", "The realm that is asked, or that of the ticket which is shown.",
             eve=("krb5.realm", "smb.kerberos.realm")),
        Text("hostname", "The NetBIOS name among the addresses that the client gives."),
        Address("address", "The first IP address that the client gives as its own."),
        Text("cipher", "The cipher of the ticket, such as rc4-hmac.", names=CIPHERS,
             zeek="cipher", eve="krb5.ticket_encryption"),
        Text("reply_cipher", "The cipher of the reply's part for the client.", names=CIPHERS,
             eve="krb5.encryption"),
        Texts("offered_ciphers", "The ciphers that the client offers, in order.", names=CIPHERS),
        Texts("shown_services", "The services of the tickets that a TGS request holds.",
              eve="smb.kerberos.snames"),
        Texts("shown_ciphers", "The ciphers of the tickets that a TGS request holds.",
              names=CIPHERS),
        Flag("preauth", "Whether an AS request proves who the client is, by key or certificate. "
             "Null if that is encrypted."),
        Flag("forwardable", "Whether the client asks for a ticket that can be forwarded.",
             zeek="forwardable"),
        Flag("renewable", "Whether the client asks for a ticket that can be renewed.",
             zeek="renewable"),
        Flag("success", "Whether the ticket was given, or accepted.", zeek="success"),
        Text("error_msg", "The error, such as KDC_ERR_PREAUTH_FAILED.", names=ERRORS,
             zeek="error_msg", eve="krb5.error_code"),
    ),
)
# fmt: on

_STARTS = (
    (rb"[\x6a\x6c]", CLIENT),
    (rb"[\x6b\x6d\x7e]", SERVER),
    (rb"..[\x00\xff][\x01\x80]..\x6e", CLIENT),  # a change of password
)

PARSER = Parser(
    "flowjury.protocols.kerberos.parser",
    patterns=tuple(
        Pattern(framing + tag + length + rb"\x30", sender, over=over, ports=(88, 464))
        for framing, over in ((rb"\x00[\x00\x01]..", OVER_TCP), (b"", OVER_UDP))
        for tag, sender in _STARTS
        for length in (rb"[\x00-\x7f]", rb"\x81.", rb"\x82..", rb"\x84\x00...")
    ),
)
