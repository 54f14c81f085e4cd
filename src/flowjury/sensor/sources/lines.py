"""Lines of a followed log to rows. A line that cannot be read is counted and passed over."""

import contextlib
import re
import time

import numpy as np
import polars as pl

from flowjury.errors import InputError
from flowjury.readers import eve, zeek
from flowjury.readers.jsonlines import first_objects
from flowjury.readers.log import ROW, Log
from flowjury.readers.packing import Packer
from flowjury.readers.source import Source
from flowjury.readers.text import note

_SEARCH_SECONDS = 0.25  # for which bad lines are sought at a time
_NOTE_SECONDS = 3600.0
_FIELDS = re.compile(rb"#(?<![^\n\xbf]#)fields[^\w\n][^\n]*\n", re.IGNORECASE)
_OBJECT = re.compile(rb"^[^\w\n{]*\{.*\}[^\S\n]*$", re.MULTILINE)


def recognise(head: bytes) -> Log | None:
    """The log that begins so, if it is of a format that can be followed."""
    lines = Source.of_bytes("", head[: head.rfind(b"\n") + 1]).lines
    objects = [found for line in lines[:200] for found in first_objects([line])]
    return eve.recognise(objects) or zeek.recognise_text(lines) or zeek.recognise_objects(objects)


def logged(rows: np.ndarray) -> int:
    """About when the last rows were written, even if the time in one of them is wrong."""
    return int(np.median(np.maximum(rows["start"], rows["end"])[-100:])) if len(rows) else 0


def header_in(text: bytes, which: int) -> str:
    """The first (0) or last (-1) `#fields` line, if there is one."""
    return (_FIELDS.findall(text) or [b""])[which].decode(errors="replace")


class Parser:
    """header: the `#fields` line in force, for Zeek's text."""

    def __init__(self, name: str, log: Log, header: str, packer: Packer) -> None:
        self.name, self.log, self.header = name, log, header
        self._packer = packer
        self._noted = -_NOTE_SECONDS

    def parse(self, text: bytes) -> tuple[np.ndarray, int, int]:
        """The rows of some or all of the text, the bytes that held them, and the bad lines."""
        deadline = time.monotonic() + _SEARCH_SECONDS
        pieces, rows, used, bad = [text], [np.empty(0, ROW)], 0, 0
        while pieces and (not used or time.monotonic() < deadline):
            piece = pieces.pop()
            try:
                rows += self._rows(piece)
            except (InputError, pl.exceptions.PolarsError) as error:
                lines = piece.removesuffix(b"\n").split(b"\n")
                if len(lines) > 1 and self._may_hold_rows(piece, lines):
                    middle = sum(len(line) + 1 for line in lines[: len(lines) // 2])
                    pieces += [piece[middle:], piece[:middle]]
                    continue
                bad += len(lines)
                self._note(error)
            self.header = header_in(piece, -1) or self.header
            used += len(piece)
        return np.concatenate(rows), used, bad

    def first_time(self, head: bytes) -> int:
        """About when the log began, from the first of its lines that can be read."""
        lines = [line for line in head.split(b"\n")[:-1] if not line.startswith(b"#")]
        for count in (1, 100):
            with contextlib.suppress(InputError, pl.exceptions.PolarsError):
                if rows := self._rows(b"\n".join(lines[:count])):
                    return logged(np.concatenate(rows)[:1])
        return 0

    def _rows(self, text: bytes) -> list[np.ndarray]:
        source = Source.of_bytes(self.name, self.header.encode() + text.removesuffix(b"\n") + b"\n")
        # A sensor has no use for labels, and the packer would keep every one.
        frames = [f.with_columns(label=None) for f in self.log.read(source, None) if len(f)]
        return [self._packer.pack(frame, self.log.namer, self.name) for frame in frames]

    def _may_hold_rows(self, text: bytes, lines: list[bytes]) -> bool:
        """A quick test, so that a long run of rubbish is not parsed line by line."""
        if self.log.format != "Zeek":
            return bool(_OBJECT.search(text))
        separator = self.header[len("#fields") :][:1] or "\t"
        least = self.header.count(separator) - 1
        return b"#" in text or any(line.count(separator.encode()) >= least for line in lines)

    def _note(self, error: Exception) -> None:
        if time.monotonic() >= self._noted + _NOTE_SECONDS:
            self._noted = time.monotonic()
            cause = str(error).removeprefix(f"{self.name}: ").splitlines()[0]
            cause = re.sub(r"^line [\d,]+(:?)", r"one\1", cause).removeprefix("one: ")
            note(self.name, f"skipping lines that cannot be read: {cause}")
