"""Adds lines to an EVE file, which Suricata may be writing too."""

import contextlib
import itertools
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

from flowjury.core.writing import FileKind, open_to_append

_LINE_START = b'{"timestamp":'  # of ours, and of Suricata's
_LONGEST_LINE = 1 << 24
_MOST_TORN_LINES = 16


def _is_eve(file: BinaryIO) -> bool:
    """The first whole line decides. A file of nothing but torn lines must start them as we do."""
    # Rotation by truncating leaves NULs up to the position that the writer had.
    while (block := file.read(1 << 20)) and not block.lstrip(b"\0"):
        pass
    if not block:
        return False
    file.seek(-len(block.lstrip(b"\0")), os.SEEK_CUR)
    ours = True
    for line in itertools.islice(iter(lambda: file.readline(_LONGEST_LINE), b""), _MOST_TORN_LINES):
        line = line.strip(b"\0 \r\n")
        with contextlib.suppress(ValueError, RecursionError):
            event = json.loads(line.decode(errors="replace"))
            return isinstance(event, dict) and "event_type" in event
        if line and not (line.startswith(b"{") or (line.isascii() and line.endswith(b"}"))):
            return False
        ours = ours and _LINE_START.startswith(line[: len(_LINE_START)])
    return ours


EVE = FileKind("an EVE log", _is_eve, in_place=True)


def append_events(path: Path, events: Iterable[dict[str, Any]]) -> None:
    """Each event gets a line of its own, whatever the file ends with. Raises OSError."""
    lines = b"".join(json.dumps(event).encode() + b"\n" for event in events)
    with open_to_append(path) as file:
        size = os.fstat(file.fileno()).st_size if (plain := path.is_file()) else 0
        if lines and size and _last_byte(path, size) not in (b"\n", b""):
            lines = b"\n" + lines  # a crash tore the last line
        written = 0
        try:
            while written < len(lines):
                written += file.write(lines[written:])
        except OSError:
            if plain and file.seek(0, os.SEEK_END) == size + written:  # nobody has written since
                file.truncate(size + lines.rfind(b"\n", 0, written) + 1)
            raise
        if plain:
            os.fsync(file.fileno())


def _last_byte(path: Path, size: int) -> bytes:
    with path.open("rb") as file:
        file.seek(size - 1)
        return file.read(1)
