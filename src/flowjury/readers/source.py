"""An input that can be looked at first and read later, even when it is a pipe."""

import contextlib
import functools
import hashlib
import io
from collections.abc import Iterator
from pathlib import Path

from flowjury.streams import HEAD_BYTES, Stream, open_stream


class Source:
    """One named input. A file is closed between uses; a pipe stays open and is read once."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.is_file = str(path) != "-" and path.is_file()
        self._content: bytes | None = None
        self._held = contextlib.ExitStack()
        self._stream = self._held.enter_context(open_stream(path))
        self.name = self._stream.name
        self.head = self._stream.head
        if self.is_file:
            self._held.close()

    @property
    def lines(self) -> list[str]:
        """The whole lines in the head."""
        text = io.TextIOWrapper(io.BytesIO(self.head), "utf-8-sig", "replace").read()
        lines = text.split("\n")
        return lines[:-1] if len(self.head) == HEAD_BYTES else lines

    @contextlib.contextmanager
    def open(self) -> Iterator[Stream]:
        if self.is_file:
            with open_stream(self.path) as stream:
                yield stream
        elif self._content is not None:
            stream = Stream(self.name, io.BytesIO(self._content))
            stream.cut_short = self._stream.cut_short
            yield stream
        else:
            with self._held:
                yield self._stream

    @functools.cached_property
    def sha256(self) -> str:
        """The hash of the file as stored. A pipe is kept in memory so that it can still be read."""
        if self.is_file:
            with self.path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
        with self.open() as stream:
            self._content = stream.readall()
        return hashlib.sha256(self._content).hexdigest()
