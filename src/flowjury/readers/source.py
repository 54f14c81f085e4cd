"""An input that can be looked at first and read later, even when it is a pipe."""

import contextlib
import functools
import hashlib
import io
from collections.abc import Iterable, Iterator
from pathlib import Path

from flowjury.errors import InputError
from flowjury.streams import HEAD_BYTES, Stream, expand, open_stream


class Source:
    """One named input. A file is closed between uses; a pipe stays open and is read once."""

    def __init__(self, path: Path, named: bool = True) -> None:
        self.path = path
        self.named = named  # by the user, and not just found in a folder
        self.is_file = str(path) != "-" and path.is_file()
        self._content: bytes | None = None
        self._held = contextlib.ExitStack()
        self._stream = self._held.enter_context(open_stream(path))
        self.name, self.head = self._stream.name, self._stream.head
        if self.is_file:
            self._held.close()

    @classmethod
    def of_bytes(cls, name: str, content: bytes) -> "Source":
        """Text that is already in memory."""
        source = cls.__new__(cls)
        source.path, source.name, source.head = Path(name), name, content[:HEAD_BYTES]
        source.named, source.is_file, source._content = True, False, content
        return source

    @property
    def lines(self) -> list[str]:
        """The whole lines in the head."""
        text = io.TextIOWrapper(io.BytesIO(self.head), "utf-8-sig", "replace").read()
        lines = text.split("\n")
        return lines[:-1] if len(self.head) == HEAD_BYTES else lines

    def head_stream(self) -> Stream:
        return Stream(self.name, io.BytesIO(self.head))

    def preview(self) -> "Source":
        """The whole lines in the head, as an input of their own."""
        return Source.of_bytes(self.name, "\n".join(self.lines).encode())

    @contextlib.contextmanager
    def open(self) -> Iterator[Stream]:
        if self.is_file:
            with open_stream(self.path) as stream:
                yield stream
        elif self._content is not None:
            yield Stream(self.name, io.BytesIO(self._content))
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
        if stream.cut_short:
            raise InputError(self.name, "the compressed input is cut short")
        return hashlib.sha256(self._content).hexdigest()


def sources_of(inputs: str | Path | Iterable[str | Path | Source]) -> list[Source]:
    """Each input, with a folder replaced by its files."""
    given = [inputs] if isinstance(inputs, str | Path) else list(inputs)
    if not given:
        raise InputError("input", "no file was given")
    named = [Path(item) for item in given if not isinstance(item, Source)]
    opened = [item for item in given if isinstance(item, Source)]
    return opened + [Source(path, path in named) for path in expand(named)]
