"""Runs of NULs in text, as a log has after a crash or a rotation by `copytruncate`."""

import io
import re
from typing import Any

from flowjury.core.streams import Stream
from flowjury.errors import InputError

LONGEST_PIPED_RUN = 1 << 32  # a pipe or a device may never give anything else
LONGEST_PACKED_RUN = 1 << 29  # and a small compressed file may give little else for minutes

_RUN = re.compile(rb"\0+")
_PIECE_BYTES = 1 << 18


class ShortRuns(io.RawIOBase):
    """A stream with each run of NULs, however long, cut down to one. Read it by a `Stream`."""

    def __init__(self, stream: Stream, *, is_file: bool) -> None:
        self._stream, self._is_file = stream, is_file
        self._unread, self._in_run = memoryview(b""), False

    def readinto(self, buffer: Any) -> int:
        passed = 0
        while not self._unread and (piece := self._stream.read(_PIECE_BYTES)):
            passed += len(piece)
            if passed > LONGEST_PIPED_RUN and not self._is_file:
                cause = f"holds over {LONGEST_PIPED_RUN:,} NUL bytes in a row"
                raise InputError(self._stream.name, cause)
            if passed > LONGEST_PACKED_RUN and self._stream.stored is not None:
                cause = f"unpacks to {passed:,} NULs in a row, like a compression bomb"
                raise InputError(self._stream.name, f"{cause}; unpack it if it is real")
            if b"\0" in piece:
                piece = b"\0" if piece == bytes(len(piece)) else _RUN.sub(b"\0", piece)
            self._unread = memoryview(piece.removeprefix(b"\0") if self._in_run else piece)
            self._in_run = piece.endswith(b"\0")
        if not self._unread and self._stream.cut_short:
            raise EOFError  # as a decompressor does, for the `Stream` that reads this
        size = min(len(buffer), len(self._unread))
        buffer[:size], self._unread = self._unread[:size], self._unread[size:]
        return size


def after_nuls(line: str) -> str:
    """What stands before NULs has lost its end. What follows them may be a whole line."""
    return line[line.rfind("\0") + 1 :]
