"""The fields of an X.509 certificate, for a kernel."""

import functools
import hashlib
import struct
import warnings
from collections.abc import Iterator
from datetime import datetime

from cryptography import x509
from cryptography.x509.oid import NameOID

from flowjury.protocols.tls import TLS

F = TLS.ids()
TEXT, NUMBER, UNREADABLE = range(3)
MAX_NAMES, MAX_NAME, MAX_SUBJECT = 200, 255, 2048
_CACHED_BYTES = 8192
_LATEST = (1 << 63) // 10**9  # seconds that fit a `Time`

_ATTRIBUTES = {  # as OpenSSL, and so Zeek, names them
    NameOID.EMAIL_ADDRESS: "emailAddress",
    NameOID.SERIAL_NUMBER: "serialNumber",
    NameOID.BUSINESS_CATEGORY: "businessCategory",
    NameOID.POSTAL_CODE: "postalCode",
    NameOID.STREET_ADDRESS: "street",
    NameOID.JURISDICTION_COUNTRY_NAME: "jurisdictionC",
    NameOID.JURISDICTION_STATE_OR_PROVINCE_NAME: "jurisdictionST",
    NameOID.JURISDICTION_LOCALITY_NAME: "jurisdictionL",
}


def _value(kind: int, field: int, content: bytes) -> bytes:
    return struct.pack(">BBH", kind, field, len(content)) + content


def _text(field: int, text: str, most: int = MAX_SUBJECT) -> bytes:
    return _value(TEXT, field, text.encode(errors="replace")[:most])


def _time(field: int, moment: datetime) -> bytes:
    seconds = max(-_LATEST, min(int(moment.timestamp()), _LATEST))
    return _value(NUMBER, field, struct.pack(">q", seconds * 10**9))


def _values(der: bytes) -> Iterator[bytes]:
    """Those that fail least come first."""
    yield _text(F.cert_sha1, hashlib.sha1(der, usedforsecurity=False).hexdigest())
    yield _text(F.cert_sha256, hashlib.sha256(der).hexdigest())
    certificate = x509.load_der_x509_certificate(der)
    yield _text(F.subject, certificate.subject.rfc4514_string(_ATTRIBUTES))
    yield _text(F.issuer, certificate.issuer.rfc4514_string(_ATTRIBUTES))
    yield _time(F.not_valid_before, certificate.not_valid_before_utc)
    yield _time(F.not_valid_after, certificate.not_valid_after_utc)
    for extension in certificate.extensions:
        if isinstance(extension.value, x509.SubjectAlternativeName):
            for name in extension.value[:MAX_NAMES]:
                if isinstance(name, x509.DNSName | x509.IPAddress):
                    yield _text(F.san, str(name.value), MAX_NAME)


@functools.lru_cache(2048)
def _describe(der: bytes) -> bytes:
    answer = bytearray()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of serial numbers and countries that break the rules
        try:
            for value in _values(der):
                answer += value
        except Exception:  # noqa: BLE001  # the library's errors have no common base
            answer += _value(UNREADABLE, 0, b"")
    return bytes(answer)


def describe(der: bytes) -> bytes:
    """Under 64 kB of values. Each has a byte for its kind, one for its field and two of length."""
    return _describe(der) if len(der) <= _CACHED_BYTES else _describe.__wrapped__(der)
