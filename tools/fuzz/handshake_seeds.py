"""Sound captures of DNS, TLS, DTLS and QUIC, from the tests' own samples."""

from collections.abc import Iterator

from testing import craft, dns_samples, talk, tls_samples
from testing.dns_samples import datagrams, fragments


def captures() -> Iterator[bytes]:
    for turns in (dns_samples.framed(dns_samples.TURNS), tls_samples.tls12(99), tls_samples.TLS13):
        yield craft.pcap(talk.packets(talk.segments(turns)))
    for turns, port in (
        *((dns_samples.TURNS, port) for port in (53, 5353)),
        (dns_samples.NETBIOS_TURNS, 137),
        *((turns, 443) for turns in (tls_samples.DTLS, tls_samples.quic(), tls_samples.GOOGLE)),
    ):
        yield craft.pcap(datagrams(turns, port))
    yield craft.pcap([(0, piece) for version in (4, 6) for piece in fragments(version)])
