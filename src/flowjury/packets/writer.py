"""Writes frames unchanged to a pcap or pcapng file, with nanosecond times."""

import struct
from typing import BinaryIO

import numpy as np

from flowjury.errors import InputError
from flowjury.kernel import kernel
from flowjury.packets import pcap, pcapng

_SNAP_BYTES, _NANOSECOND_DIGITS = 262_144, 9
# pcapng 1.0, of unknown length. Each block has its length second and last.
_SECTION = struct.pack("=IIIHHqI", pcapng.SECTION_BLOCK, 28, pcapng.BYTE_ORDER_MARK, 1, 0, -1, 28)
_OPTIONS = struct.pack("=HHB3xI", pcapng.RESOLUTION_OPTION, 1, _NANOSECOND_DIGITS, 0)


class CaptureWriter:
    """A name that ends in .pcapng gives that format, which alone can hold several link types."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        self.packets = 0
        self._file, self._name = file, name
        self._pcapng = name.lower().endswith(".pcapng")
        self._links: list[int] = []
        if self._pcapng:
            file.write(_SECTION)

    def write(self, chunk: np.ndarray, frames: np.ndarray) -> None:
        links, kinds = np.unique(frames["link"], return_inverse=True)
        interfaces = np.array([self._interface(link) for link in links.tolist()], int)[kinds]
        time, captured = frames["time"].clip(0), frames["end"] - frames["start"]
        if self._pcapng:
            sizes = 32 + (captured + 3 & ~3)
            leading = [
                np.full(len(frames), pcapng.PACKET_BLOCK),
                sizes,
                interfaces,
                time >> 32,
                time,
            ]
        else:
            sizes, leading = 16 + captured, list(np.divmod(time, 1_000_000_000))
        headers = np.stack([*leading, captured, frames["wire_bytes"]], axis=1).astype(np.uint32)
        ends = np.cumsum(sizes, dtype=np.int64)
        out = np.zeros(sizes.sum(), np.uint8)
        _copy(chunk, frames, headers=headers.view(np.uint8), starts=ends - sizes, out=out)
        if self._pcapng:
            out.view(np.uint32)[ends // 4 - 1] = sizes
        self._file.write(out.data)
        self.packets += len(frames)

    def _interface(self, link: int) -> int:
        if link not in self._links:
            if self._pcapng:
                block = struct.pack("=IIH6x12sI", pcapng.INTERFACE_BLOCK, 32, link, _OPTIONS, 32)
                self._file.write(block)
            elif self._links:
                raise InputError(self._name, "the packets have several link types; name it .pcapng")
            else:
                header = struct.pack("=IHH8xII", pcap.NANOSECOND_MAGIC, 2, 4, _SNAP_BYTES, link)
                self._file.write(header)
            self._links.append(link)
        return self._links.index(link)


@kernel
def _copy(
    chunk: np.ndarray, frames: np.ndarray, headers: np.ndarray, starts: np.ndarray, out: np.ndarray
) -> None:
    for number in range(len(frames)):
        frame, at = frames[number], starts[number]
        for place in range(headers.shape[1]):
            out[at + place] = headers[number, place]
        for place in range(frame.end - frame.start):
            out[at + headers.shape[1] + place] = chunk[frame.start + place]
