"""The unread lines of one log, from whichever file holds it by now."""

import io
import os
import time
from collections.abc import Generator

from flowjury.core.streams import HEAD_BYTES, open_stream
from flowjury.errors import InputError
from flowjury.sensor.sources.logfiles import LogFile, first_byte, mark_of, start_of

CHUNK_BYTES = 1 << 22
LINGER_SECONDS = 60.0  # for which a writer may still add to a file that was rotated


class _Plain:
    """An open file, which stays readable when it is moved or deleted."""

    def __init__(self, file: LogFile) -> None:
        self._file, self._mark = file.path.open("rb", buffering=0), file.mark
        self._first = first_byte(self._file)
        self._grew = time.monotonic()

    @property
    def spoilt(self) -> bool:
        """Whether it has been truncated, and so holds this log no longer."""
        return mark_of(os.pread(self._file.fileno(), HEAD_BYTES, self._first)) != self._mark

    @property
    def settled(self) -> bool:
        """Whether, if it was rotated, nothing more is likely to be written."""
        return time.monotonic() - self._grew >= LINGER_SECONDS

    def read(self, offset: int, size: int) -> bytes | None:
        data = os.pread(self._file.fileno(), size, self._first + offset)
        self._grew = time.monotonic() if data else self._grew
        return b"" if self.spoilt else data  # asked afterwards, as it can happen at any moment

    def close(self) -> None:
        self._file.close()


class _Packed:
    """A compressed copy, which can only be read forwards. It is opened when its turn comes."""

    settled = True

    def __init__(self, file: LogFile) -> None:
        self._blocks, self._at = self._unpack(file), 0
        self.spoilt = False  # it is still being written, or another file has taken its name

    def _unpack(self, file: LogFile) -> Generator[bytes, None, None]:
        with open_stream(file.path) as stream:
            reader = io.BufferedReader(stream)
            block = start_of(reader)
            self.spoilt = mark_of(block[:HEAD_BYTES]) != file.mark
            while block and not self.spoilt:
                yield block + reader.read(CHUNK_BYTES)
                block = reader.read(1)
            self.spoilt |= stream.cut_short

    def read(self, offset: int, size: int) -> bytes | None:
        """The next block, whatever the size. None for one that ends before the offset."""
        block, start = next(self._blocks, b""), self._at
        self._at += len(block)
        return block and (block[offset - start :] or None)

    def close(self) -> None:
        self._blocks.close()


class Tail:
    """offset: the bytes of its text that have been used.
    done: it was rotated and then read to its end.
    """

    def __init__(self, name: str, offset: int = 0, done: bool = False) -> None:
        self.name, self.offset, self.done = name, offset, done
        self.behind = False  # more can be read at once
        self.fault = ""
        self._file: _Plain | _Packed | None = None
        self._tried: set[LogFile] = set()
        self._current = False
        self._unused = b""

    @property
    def is_open(self) -> bool:
        return self._file is not None

    def attach(self, files: list[LogFile]) -> None:
        """Take the best of the files that hold this log, unless one is open already."""
        self._current = any(file.current for file in files)
        if self._file and not self._file.spoilt:
            return
        self.close()
        self._tried &= set(files)
        for file in sorted(files, key=lambda f: (not f.current, f.compressed, -f.size)):
            spent = self.done and (file.compressed or file.size <= self.offset)
            if file.current or not (spent or file in self._tried):
                self._open(file)
                return

    def _open(self, file: LogFile) -> None:
        try:
            self._file = _Packed(file) if file.compressed else _Plain(file)
        except OSError as error:
            self.fault = f"{file.path} cannot be read: {error.strerror}"
            return
        self._tried.add(file)
        self.done, self.behind, self.fault = False, True, ""

    def peek(self) -> bytes:
        """The next whole lines. They come again until they are `used`."""
        if self._file and len(self._unused) < CHUNK_BYTES:
            try:
                self._fill(self._file)
            except (OSError, InputError) as error:
                self.fault = str(error)
                self.close()
        whole = self._unused.rfind(b"\n") + 1
        unending = not whole and (self.done or len(self._unused) >= CHUNK_BYTES)
        if unending:  # but what follows NULs may be the start of a sound line
            whole = self._unused.rfind(b"\0") + 1 or len(self._unused)
        return self._unused[:whole]

    def _fill(self, file: _Plain | _Packed) -> None:
        wanted = CHUNK_BYTES - len(self._unused)
        data = file.read(self.offset + len(self._unused), wanted)
        self._unused += data or b""
        self.behind = data is None or len(data) >= wanted or (bool(data) and file.settled)
        if file.spoilt:
            self.close()
        elif data == b"" and file.settled and not self._current and b"\n" not in self._unused:
            self.done = True
            self.close()

    def used(self, size: int) -> None:
        self.offset, self._unused = self.offset + size, self._unused[size:]
        self.behind = b"\n" in self._unused or (self.behind and self.is_open)

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file, self.behind = None, b"\n" in self._unused
