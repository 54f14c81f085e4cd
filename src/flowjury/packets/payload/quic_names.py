"""The server name in a QUIC client's first packets (RFC 9000), or in Google's older QUIC."""

import collections
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from flowjury.packets.layout import QUIC_2, QUIC_2_DRAFT
from flowjury.packets.payload import quic_keys
from flowjury.packets.payload.server_names import MORE, NO_NAME, hello_name, spell_host

MAX_CONNECTIONS = 1 << 12
MAX_DATAGRAMS, MAX_DATAGRAM_BYTES, MAX_PIECES = 8, 1 << 12, 256  # that are read for one hello

_SECOND = 10**9
_HELLO_SECONDS = 10  # after which the same ports may carry another connection
_LONG_HEADER, _MAX_CONNECTION_ID = 0x80, 20
_ACK, _ACK_ECN, _CRYPTO, _GOOGLE_CRYPTO = 2, 3, 6, 8
_PADDING_AND_PINGS = re.compile(rb"[\x00\x01]*")
_IN_CLEAR = re.compile(rb"([\x80-\xff]|[\x01-\x7f].{8})Q0[0-4]\d.{0,64}?(?=CHLO)", re.DOTALL)
_TAG = struct.Struct("<4sI")


@dataclass(slots=True)
class _Hello:
    since: int
    datagrams: int = 0
    pieces: list[tuple[int, bytes]] = field(default_factory=list)


class QuicNames:
    def __init__(self) -> None:
        self.unread = 0  # datagrams that came in a flood
        self._hellos: collections.OrderedDict[int, _Hello] = collections.OrderedDict()
        self._second, self._spent = 0, collections.Counter[tuple[int, ...]]()

    def read(self, chunk: np.ndarray, packet: np.void, spelling: np.ndarray) -> int:
        """Spell the name that this datagram completes. Returns its length, or 0."""
        key, time = int(packet["key"]), int(packet["time"])
        hello = self._hellos.get(key)
        if not hello or abs(time - hello.since) > _HELLO_SECONDS * _SECOND:
            hello = self._hellos[key] = _Hello(time)
            self._hellos.move_to_end(key)
            if len(self._hellos) > MAX_CONNECTIONS:
                self._hellos.popitem(last=False)
        if hello.datagrams == MAX_DATAGRAMS:
            return 0
        hello.datagrams += 1
        datagram = chunk[packet["payload_start"] : packet["payload_end"]]
        try:
            for piece in self._pieces(datagram[:MAX_DATAGRAM_BYTES].tobytes(), packet):
                hello.pieces.append(piece)
        except IndexError:  # a field runs past the end
            pass
        del hello.pieces[MAX_PIECES:]
        length = _name_in(hello.pieces, spelling)
        if length != MORE:
            hello.datagrams, hello.pieces = MAX_DATAGRAMS, []
        return max(length, 0)

    def _pieces(self, data: bytes, packet: np.void) -> Iterator[tuple[int, bytes]]:
        """Parts of the hello, with their offsets."""
        if clear := _IN_CLEAR.match(data):
            yield 0, data[clear.end() :]
            return
        while data and data[0] & _LONG_HEADER:
            is_second = int.from_bytes(data[1:5], "big") in (QUIC_2, QUIC_2_DRAFT)
            if data[0] >> 4 & 3 != is_second or data[5] > _MAX_CONNECTION_ID:
                return  # Initial packets come first
            target = data[6 : 6 + data[5]]
            token, at = _varint(data, 7 + len(target) + data[6 + len(target)])
            length, at = _varint(data, at + token)
            if not quic_keys.SAMPLE_END <= length <= len(data) - at or not self._spend(packet):
                return
            request = quic_keys.REQUEST.pack(True, at, target)
            yield from _crypto_frames(quic_keys.decrypt(request + data[: at + length]))
            data = data[at + length :]

    def _spend(self, packet: np.void) -> bool:
        """Count a decryption against this second's limits, unless one has been reached."""
        if (second := int(packet["time"]) // _SECOND) != self._second:
            self._second = second
            self._spent.clear()
        client, spent = (int(packet["src_hi"]), int(packet["src_lo"])), self._spent
        if (
            spent[client] == quic_keys.MAX_DECRYPTED_FOR_CLIENT
            or spent[()] == quic_keys.MAX_DECRYPTED
        ):
            self.unread += 1
            return False
        spent.update([client, ()])
        return True


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """A number, and where it ends."""
    size = 1 << (data[at] >> 6)
    return int.from_bytes(data[at : at + size], "big") & (1 << 8 * size - 2) - 1, at + size


def _crypto_frames(frames: bytes) -> Iterator[tuple[int, bytes]]:
    at = 0
    while at < len(frames) and (filler := _PADDING_AND_PINGS.match(frames, at)):
        if filler.end() == len(frames):
            return
        kind, at = frames[filler.end()], filler.end() + 1
        if kind in (_CRYPTO, _GOOGLE_CRYPTO):
            offset, at = _varint(frames, at)
            length, at = _varint(frames, at)
            yield offset, frames[at : at + length]
            at += length
        elif kind in (_ACK, _ACK_ECN):
            ranges, at = _varint(frames, _varint(frames, _varint(frames, at)[1])[1])
            for _ in range(1 + 2 * ranges + (3 if kind == _ACK_ECN else 0)):
                at = _varint(frames, at)[1]
        else:
            return


def _name_in(pieces: list[tuple[int, bytes]], spelling: np.ndarray) -> int:
    stream = bytearray()
    for offset, piece in sorted(pieces):
        if offset <= len(stream):
            stream += piece[len(stream) - offset :]
    if stream.startswith(b"CHLO"):
        return _google_name(stream, spelling)
    return hello_name(np.frombuffer(stream, np.uint8), spelling) if stream else MORE


def _google_name(hello: bytearray, spelling: np.ndarray) -> int:
    """After eight bytes come tags, each with where its value ends, and then the values."""
    values, start = _TAG.size * (1 + int.from_bytes(hello[4:6], "little")), 0
    if values > len(hello):
        return MORE
    for tag, end in _TAG.iter_unpack(hello[_TAG.size : values]):
        if tag == b"SNI\0":
            if values + end > len(hello):
                return MORE
            return spell_host(np.frombuffer(hello, np.uint8)[values:][start:end], spelling)
        start = end
    return NO_NAME
