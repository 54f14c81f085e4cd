"""The protection of QUIC's Initial packets, whose keys anyone can derive (RFC 9001, RFC 9369)."""

import functools
import struct

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF, HKDFExpand

from flowjury.packets.layout import QUIC_2, QUIC_2_DRAFT

_DRAFT, _MVFST = 0xFF000000, 0xFACEB000
_VERSIONS_BY_SALT = {
    "38762cf7f55934b34d179ae6a4c80cadccbb7f0a": (1, _DRAFT + 33, _DRAFT + 34),
    "0dede3def700a6db819381be6e269dcbf9bd2ed9": (QUIC_2,),
    "a707c203a59b47184a1d62ca570406ea7ae3e5d3": (QUIC_2_DRAFT,),
    "afbfec289993d24c9e9786f19c6111e04390a899": range(_DRAFT + 29, _DRAFT + 33),
    "c3eef712c72ebb5a11a7d2432bb46365bef9f502": (
        *range(_DRAFT + 23, _DRAFT + 29),
        *(_MVFST + 2, _MVFST + 14),
    ),
    "7fbcdb0e7c66bbe9193a96cd21519ebd7a02644a": (_DRAFT + 22, _MVFST + 1),
    "504574efd066fe2f9d945cfcdbd3a7f0d3b56b45": struct.unpack(">I", b"Q050"),
    "7ff579e5acd072915580304c43a2367c60488310": struct.unpack(">I", b"T050"),
    "7a4edef4e7ccee5fa4506c19124fc8ccda6e033d": struct.unpack(">I", b"T051"),
}
SALTS = {v: bytes.fromhex(salt) for salt, versions in _VERSIONS_BY_SALT.items() for v in versions}

# Whether the client sent it, where its packet number starts, and the connection ID with its length.
REQUEST = struct.Struct(">?H21p")
# Packets decrypted in a second of the traffic's time. One client cannot use up the share of all.
MAX_DECRYPTED, MAX_DECRYPTED_FOR_CLIENT = 4000, 1000
SAMPLE_START, SAMPLE_END = 4, 20  # from the start of the packet number


def _label(name: bytes, size: int) -> bytes:
    return struct.pack(">HB", size, len(name) + 6) + b"tls13 " + name + b"\0"


@functools.lru_cache(256)
def keys(version: int, connection: bytes, from_client: bool) -> tuple[bytes, ...]:
    """The key, the IV, and the key that protects the header."""
    side = _label(b"client in" if from_client else b"server in", 32)
    secret = HKDF(SHA256(), 32, SALTS[version], side).derive(connection)
    prefix = b"quicv2 " if version in (QUIC_2, QUIC_2_DRAFT) else b"quic "
    return tuple(
        HKDFExpand(SHA256(), size, _label(prefix + name, size)).derive(secret)
        for name, size in ((b"key", 16), (b"iv", 12), (b"hp", 16))
    )


def decrypt(request: bytes) -> bytes:
    """The frames of the packet that follows a `REQUEST`, or nothing if the keys are not its own."""
    from_client, at, connection = REQUEST.unpack_from(request)
    packet = request[REQUEST.size :]
    version = int.from_bytes(packet[1:5], "big")
    if version not in SALTS:
        return b""
    key, iv, header_key = keys(version, connection, from_client)
    masker = Cipher(algorithms.AES(header_key), modes.ECB()).encryptor()
    mask = masker.update(packet[at + SAMPLE_START : at + SAMPLE_END])
    first = packet[0] ^ mask[0] & 0x0F
    size = (first & 3) + 1
    number = int.from_bytes(packet[at : at + size], "big") ^ int.from_bytes(mask[1:][:size], "big")
    header = bytes([first]) + packet[1:at] + number.to_bytes(size, "big")
    nonce = (int.from_bytes(iv, "big") ^ number).to_bytes(len(iv), "big")
    try:
        return AESGCM(key).decrypt(nonce, packet[at + size :], header)
    except InvalidTag:
        return b""
