"""Writes the packets of chosen flows to a capture, which bears a mark that it may be replaced.

The mark is in a header field that readers ignore: pcap's second reserved word, or pcapng's section
length. It depends on the file's size, so a capture that was added to has lost it.
"""

import collections
import contextlib
import filecmp
import os
import struct
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np

from flowjury.core.writing import FileKind, refusal, replacing
from flowjury.flows.meter.run import Metering
from flowjury.packets.capture import Capture
from flowjury.packets.writer import CaptureWriter

_NANOSECOND_MAGIC, _SNAP_LENGTH = 0xA1B23C4D, 262_144
_SECTION_BLOCK, _BYTE_ORDER_MAGIC = 0x0A0D0D0A, 0x1A2B3C4D
_PCAP_START = struct.pack("=IHHi", _NANOSECOND_MAGIC, 2, 4, 0)  # version 2.4
_PCAP_UNMARKED = _PCAP_START + struct.pack("=II", 0, _SNAP_LENGTH)
_SECTION_BYTES = 28  # of a section header with no options
_PCAPNG_START = struct.pack("=IIIHH", _SECTION_BLOCK, _SECTION_BYTES, _BYTE_ORDER_MAGIC, 1, 0)
_PCAPNG_UNMARKED = _PCAPNG_START + struct.pack("=qIII", -1, _SECTION_BYTES, 1, 32)


def _head(file: BinaryIO) -> tuple[bytes, bytes]:
    """How the file starts, and how it would with the mark."""
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    head = file.read(len(_PCAPNG_UNMARKED))
    if head.startswith(_PCAPNG_START):
        return head, _PCAPNG_START + struct.pack("=q", size - _SECTION_BYTES)
    return head, _PCAP_START + struct.pack("=I", zlib.crc32(b"flowjury %d" % size))


def _may_be_extract(file: BinaryIO) -> bool:
    head, marked = _head(file)
    return head.startswith((marked, _PCAP_UNMARKED, _PCAPNG_UNMARKED))


EXTRACT = FileKind("the output of `flowjury extract`", _may_be_extract)


@contextlib.contextmanager
def extract_writer(path: Path) -> Iterator[CaptureWriter]:
    with replacing(path, EXTRACT) as scratch:
        with scratch.open("wb") as file:
            yield CaptureWriter(file, str(path))
        if not scratch.is_file():
            return
        # Release 0.1.0 left no mark, and `tcpdump --nano` writes the same header. Such a file may
        # go only if the new one holds the same bytes.
        if _is_unmarked(path) and not filecmp.cmp(path, scratch, shallow=False):
            raise refusal(path, EXTRACT)
        with scratch.open("r+b") as file:
            _, marked = _head(file)
            file.seek(0)
            file.write(marked)


def copy_flows(captures: Sequence[Capture], flow_ids: np.ndarray, writer: CaptureWriter) -> None:
    """Meters the captures again. `flow_ids` is sorted, and comes from an earlier pass."""
    metering = Metering()
    for chunk, frames in metering.reader.frames(captures):
        batch = metering.reader.decode(chunk, frames)
        collections.deque(metering.feed(batch), maxlen=0)
        ids = batch.packets["flow"]
        nearest = flow_ids.take(np.searchsorted(flow_ids, ids), mode="clip")
        writer.write(chunk, frames[batch.packets["frame"][nearest == ids]])


def _is_unmarked(path: Path) -> bool:
    if not path.exists():
        return False
    with path.open("rb") as file:
        return _head(file)[0].startswith((_PCAP_UNMARKED, _PCAPNG_UNMARKED))
