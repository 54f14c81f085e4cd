"""Tells a capture that `extract` wrote, which may be replaced, from one that cannot be made again.

The mark is in a header field that readers ignore: pcap's second reserved word, or pcapng's section
length. It depends on the file's size, so a capture that was added to has lost it.
"""

import contextlib
import filecmp
import os
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from flowjury.core.writing import FileKind, refusal, replacing
from flowjury.packets.writer import CaptureWriter

_PCAP_START = struct.pack("=IHHi", 0xA1B23C4D, 2, 4, 0)
_PCAP_UNMARKED = _PCAP_START + struct.pack("=II", 0, 262_144)
_SECTION_BYTES = 28  # of a section header with no options
_PCAPNG_START = struct.pack("=IIIHH", 0x0A0D0D0A, _SECTION_BYTES, 0x1A2B3C4D, 1, 0)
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


def _is_unmarked(path: Path) -> bool:
    if not path.exists():
        return False
    with path.open("rb") as file:
        return _head(file)[0].startswith((_PCAP_UNMARKED, _PCAPNG_UNMARKED))
