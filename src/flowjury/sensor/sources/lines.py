"""Lines of a followed log to rows. A line that cannot be read is counted and passed over."""

import re
import time

import numpy as np

from flowjury.errors import InputError
from flowjury.readers.formats import recognise_log
from flowjury.readers.logs.normalise import Normaliser
from flowjury.readers.logs.ordering import joined
from flowjury.readers.logs.schema import ROW, Head, Log
from flowjury.readers.source import Source
from flowjury.readers.text.bad_lines import BadLines
from flowjury.readers.text.blocks import note

_MOST_LINES = 1 << 16  # at a time, as each takes a row's memory however short it is
_FIRST_ROWS = 9  # enough for their median to pass over a few wrong times
_NOTE_SECONDS = 3600.0
_FIELDS = re.compile(rb"#(?<![^\n\0\xbf]#)fields[^\w\n][^\n]*\n", re.IGNORECASE)


def recognise(head: bytes) -> Log | None:
    """The log that begins so, if it is of a format that can be followed."""
    lines = Source.of_bytes("", head[: head.rfind(b"\n") + 1]).lines
    return recognise_log(Head(lines), to_follow=True)


def logged(rows: np.ndarray) -> int:
    """About when the last rows were written, even if the time in one of them is wrong."""
    return int(np.median(np.maximum(rows["start"], rows["end"])[-100:])) if len(rows) else 0


def header_in(text: bytes, which: int) -> str:
    """The first (0) or last (-1) `#fields` line, if there is one."""
    return (_FIELDS.findall(text) or [b""])[which].decode(errors="replace")


class Parser:
    """header: the `#fields` line in force, for Zeek's text.
    line: the number of the next line.
    """

    def __init__(self, name: str, log: Log, header: str, packer: Normaliser, line: int = 1) -> None:
        self.name, self.log, self.header, self.line = name, log, header, line
        self._packer, self._bad = packer, BadLines(name, skips=True)
        self._noted = -_NOTE_SECONDS

    def parse(self, text: bytes) -> tuple[np.ndarray, int, int]:
        """The rows of some or all of the text, the bytes that held them, and the bad lines."""
        ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))
        if len(ends) > _MOST_LINES:
            text = text[: ends[_MOST_LINES - 1] + 1]
        before, self._bad.first = self._bad.count, ""
        rows = self._rows(text, self._bad)
        self.header = header_in(text, -1) or self.header
        self.line += min(len(ends), _MOST_LINES)
        if self._bad.first and time.monotonic() >= self._noted + _NOTE_SECONDS:
            self._noted = time.monotonic()
            so_far = f"{self._bad.count:,} so far"
            note(self.name, f"skipping lines that cannot be read, {so_far}: {self._bad.first}")
        return rows, len(text), self._bad.count - before

    def first_time(self, head: bytes) -> int:
        """About when the log began."""
        whole = head[: head.rfind(b"\n") + 1]
        return logged(self._rows(whole, BadLines(self.name, skips=True))[:_FIRST_ROWS])

    def _rows(self, text: bytes, bad: BadLines) -> np.ndarray:
        source = Source.of_bytes(self.name, self.header.encode() + text.removesuffix(b"\n") + b"\n")
        source.bad_lines, source.first_line = bad, self.line - self.header.count("\n")
        try:
            # A sensor has no use for labels, and the packer would keep every one.
            frames = (f.with_columns(label=None) for f in self.log.read(source, None) if len(f))
            parts = [self._packer.pack(frame, self.log.namer, bad) for frame in frames]
        except InputError as error:  # text past a limit, which must not stop a sensor
            bad.add(self.line + np.arange(text.count(b"\n") or 1), f" and on: {error.cause}")
            parts = []
        return joined([np.empty(0, ROW), *parts])
