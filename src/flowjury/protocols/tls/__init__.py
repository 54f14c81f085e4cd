"""What a TLS handshake says in the clear: over TCP, in QUIC's Initial packets and in DTLS."""

from flowjury.protocols.declaration import CLIENT, OVER_UDP, SERVER, Parser, Pattern, Protocol
from flowjury.protocols.fields import Count, Flag, Text, Texts, Time
from flowjury.protocols.tls import codes

OVER_TCP, QUIC, DTLS = range(3)

# fmt: off
TLS = Protocol(
    "tls",
    "A TLS, QUIC or DTLS handshake.",
    target_name="server_name",
    parts=3,
    wait=15.0,
    finish="flowjury.protocols.tls.derived:finish",
    zeek=("ssl", "quic", "x509"),
    eve=("tls", "quic"),
    adapt="flowjury.protocols.tls.derived:adapt",
    fields=(
        Text("service", "The protocol: tls, quic or dtls.",
             names={OVER_TCP: "tls", QUIC: "quic", DTLS: "dtls"}),
        Text("server_name", "The name that the client asks for, in lower case.",
             zeek="server_name", eve=("tls.sni", "quic.sni"), indicator="domain"),
        Texts("client_protocols", "The application protocols that the client offers (ALPN).",
              zeek=("orig_alpn", "client_protocol"),
              eve=("tls.client_alpns", "quic.extensions.values")),
        Text("next_protocol", "The application protocol that the server chooses. TLS 1.3 hides it.",
             zeek="next_protocol", eve="tls.server_alpns"),
        Text("version", "The version that the server chooses, such as TLSv12.",
             names=codes.VERSIONS, zeek="version", eve="tls.version"),
        Text("quic_version", "The version of QUIC, such as 1, quicv2, draft-29 or Q050.",
             names=codes.QUIC_VERSIONS, eve="quic.version"),
        Text("cipher", "The cipher suite that the server chooses. A rare one is a number.",
             names=codes.CIPHERS, zeek="cipher"),
        Flag("resumed", "Whether an earlier session is resumed, so that no certificate is sent.",
             zeek="resumed", eve="tls.session_resumed"),
        Flag("established", "Whether the handshake was completed. Null if its end was not seen.",
             zeek="established"),
        Text("last_alert", "The alert in the clear that ended the handshake, such as unknown_ca.",
             names=codes.ALERTS, zeek="last_alert"),
        Text("ja3", "The JA3 fingerprint of the client's hello.",
             zeek="ja3", eve=("tls.ja3.hash", "quic.ja3.hash"), indicator="ja3"),
        Text("ja3s", "The JA3S fingerprint of the server's hello.",
             zeek="ja3s", eve=("tls.ja3s.hash", "quic.ja3s.hash"), indicator="ja3"),
        Text("ja4", "The JA4 fingerprint of the client's hello.",
             zeek="ja4", eve=("tls.ja4", "quic.ja4"), indicator="ja4"),
        Text("subject", "Whom the server's certificate is for, as in CN=a,O=b. TLS 1.3 hides "
             "certificates.", zeek=("subject", "certificate.subject"), eve="tls.subject"),
        Text("issuer", "Who issued the server's certificate.",
             zeek=("issuer", "issuer_subject", "certificate.issuer"), eve="tls.issuerdn"),
        Flag("self_signed", "Whether the server's certificate names its subject as its issuer."),
        Time("not_valid_before", "When the server's certificate becomes valid.",
             zeek=("not_valid_before", "certificate.not_valid_before"), eve="tls.notbefore"),
        Time("not_valid_after", "When the server's certificate expires.",
             zeek=("not_valid_after", "certificate.not_valid_after"), eve="tls.notafter"),
        Texts("san", "The names and addresses among the subject alternative names of the "
              "server's certificate.", zeek=("san.dns", "san.ip"), eve="tls.subjectaltname"),
        Text("cert_sha1", "The SHA-1 fingerprint of the server's certificate, in hexadecimal.",
             zeek="resp_certificate_sha1", eve="tls.fingerprint", indicator="hash"),
        Text("cert_sha256", "The SHA-256 fingerprint of the server's certificate, in hexadecimal.",
             indicator="hash"),
        Count("chain_length", "How many certificates the server sends."),
        Texts("cert_chain", "Zeek's fingerprint or file id for each of the server's certificates. "
              "The first links a line of ssl.log to one of x509.log.",
              zeek=("cert_chain_fps", "cert_chain_fuids", "fingerprint", "id")),
    ),
)
# fmt: on

_RECORD = rb"\x03[\x00-\x04][\x00-\x48]."
TLS_PARSER = Parser(
    "flowjury.protocols.tls.parser",
    patterns=(
        Pattern(rb"\x16" + _RECORD + rb"\x01", CLIENT),
        Pattern(rb"\x16" + _RECORD + rb"\x02", SERVER),
        Pattern(rb"\x17" + _RECORD),
        Pattern(rb"[\x80-\x83].\x01[\x00\x03][\x00-\x03][\x00-\x03].\x00.\x00", CLIENT),  # SSL 2
    ),
)

_DTLS_RECORD = rb"\x16\xfe[\xfd\xff]\x00{4}.{6}"
DTLS_PARSER = Parser(
    "flowjury.protocols.tls.dtls",
    patterns=(
        Pattern(_DTLS_RECORD + rb"\x01", CLIENT, over=OVER_UDP),
        Pattern(_DTLS_RECORD + rb"[\x02\x03]", SERVER, over=OVER_UDP),
    ),
)

QUIC_PARSER = Parser(
    "flowjury.protocols.tls.quic",
    patterns=tuple(
        Pattern(start, CLIENT, over=OVER_UDP)
        for start in (
            rb"[\x80-\x8f\xc0-\xcf]\x00\x00\x00\x01[\x00-\x14]",
            rb"[\x90-\x9f\xd0-\xdf][\x6b\x70][\x33\x9a][\x43\x50][\xcf\xc4]",
            rb"[\xc0-\xcf]\xff\x00\x00[\x16-\x22]",
            rb"[\xc0-\xcf]\xfa\xce\xb0",
            rb"[\xc0-\xff][QT]0[45]\d",
            rb"[\x01-\x7f].{8}Q0[0-4]\d",
        )
    ),
)
