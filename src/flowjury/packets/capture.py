"""Captures to batches of packets, in bounded memory."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

import numpy as np

from flowjury.errors import InputError
from flowjury.packets.decode import Decoder
from flowjury.packets.interleaving import Chunk, interleave
from flowjury.packets.layout import FRAME, MAX_FRAME_BYTES, OUTCOMES
from flowjury.packets.names import NameBook
from flowjury.packets.payloads import read_payloads
from flowjury.packets.pcap import FILE_HEADER_BYTES, PcapFramer, is_pcap
from flowjury.packets.pcapng import PcapngFramer, is_pcapng
from flowjury.streams import Stream
from flowjury.unpacking import PACKETS

CHUNK_BYTES = 3 << 20  # small enough to stay in cache, large enough to hide Python's share
_MAX_FRAMES = 1 << 15


class Packets(NamedTuple):
    packets: np.ndarray  # of layout.PACKET
    lookups: np.ndarray  # of layout.LOOKUP


class Capture(NamedTuple):
    start: int  # the time of its first packet
    open: Callable[[], AbstractContextManager[Stream]]


def is_capture(head: bytes) -> bool:
    return is_pcap(head) or is_pcapng(head)


def framer_for(stream: Stream) -> PcapFramer | PcapngFramer:
    if not is_capture(stream.head):
        cause = "not a pcap or pcapng capture" if stream.head else "the file is empty"
        raise InputError(stream.name, cause)
    if len(stream.head) < FILE_HEADER_BYTES:
        raise InputError(stream.name, "the capture ends inside its file header")
    return PcapFramer(stream.head) if is_pcap(stream.head) else PcapngFramer()


def first_time(stream: Stream) -> int:
    """The time of a capture's first packet in nanoseconds, or 0 if its head holds none."""
    framer, frames = framer_for(stream), np.zeros(1, FRAME)
    framer.split(np.frombuffer(bytearray(stream.head), np.uint8), framer.first_frame, frames)
    return int(frames["time"][0])


class CaptureReader:
    """Reads any number of captures as one, and keeps the count of what it read.

    eager: pass on what a pipe has given so far, without waiting for a whole chunk.
    """

    def __init__(self, chunk_bytes: int = CHUNK_BYTES, eager: bool = False) -> None:
        self.names = NameBook.empty()
        self.cut_short: list[str] = []  # the inputs that ended inside a packet
        self._decoder = Decoder()
        self._chunk_bytes, self._eager = chunk_bytes, eager

    @property
    def packets(self) -> int:
        return int(self._decoder.outcomes.sum())

    @property
    def skipped(self) -> dict[str, int]:
        """The packets that were not metered, by reason."""
        counts = zip(OUTCOMES[1:], self._decoder.outcomes[1:].tolist(), strict=True)
        return {reason: count for reason, count in counts if count}

    def read(self, captures: Sequence[Capture]) -> Iterator[Packets]:
        return itertools.starmap(self.decode, self.frames(captures))

    def frames(self, captures: Sequence[Capture]) -> Iterator[Chunk]:
        """The frames of captures in order of start. Each pair is overwritten by the next."""
        return interleave([(c.start, functools.partial(self._chunks, c)) for c in captures])

    def decode(self, chunk: np.ndarray, frames: np.ndarray) -> Packets:
        packets = self._decoder.decode(chunk, frames)
        return Packets(packets, read_payloads(chunk, packets, self.names))

    def _chunks(self, capture: Capture) -> Iterator[Chunk]:
        with capture.open() as stream:
            yield from self._split(stream)

    def _split(self, stream: Stream) -> Iterator[Chunk]:
        buffer = np.empty(self._chunk_bytes + 2 * MAX_FRAME_BYTES, np.uint8)
        framer, frames = framer_for(stream), np.empty(_MAX_FRAMES, FRAME)
        stream.fill(buffer[: framer.first_frame].data)
        kept = total = 0
        read = stream.readinto if self._eager else stream.fill
        while size := read(buffer[kept : kept + self._chunk_bytes].data):
            chunk, at, count = buffer[: kept + size], 0, len(frames)
            while count == len(frames):
                count, at, damage = framer.split(chunk, at, frames)
                total += count
                PACKETS.check(total, stream.stored, stream.name)
                if count:
                    yield chunk, frames[:count]
                if damage:
                    raise InputError(stream.name, _damaged(damage, total))
            kept = len(chunk) - at
            buffer[:kept] = chunk[at:]
        if kept or stream.cut_short:
            self.cut_short.append(stream.name)


def _damaged(damage: str, packets: int) -> str:
    rescue = f"; `editcap -r IN OUT 1-{packets}` saves what came before" if packets else ""
    return f"damaged after {packets:,} packets: {damage}{rescue}"
