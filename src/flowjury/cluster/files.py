"""The driver's inputs, as a worker finds them."""

import contextlib
import hashlib
import socket
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from flowjury.errors import InputError
from flowjury.readers.source import Source
from flowjury.streams import Stream


@dataclass(frozen=True)
class SharedFile:
    """A file that every worker must have at the same path. It may still be growing."""

    name: str
    path: Path
    size: int
    head_bytes: int
    head_digest: bytes

    @classmethod
    def of(cls, source: Source) -> "SharedFile":
        if not source.is_file:
            raise InputError(source.name, "is not a file, so a cluster's workers cannot read it")
        path, digest = source.path.absolute(), hashlib.sha256(source.head).digest()
        return cls(source.name, path, path.stat().st_size, len(source.head), digest)

    def source(self) -> Source:
        worker = f"a worker on {socket.gethostname()}"
        try:
            source = Source(self.path)
        except InputError as error:
            cause = f"{worker} cannot read it ({error.cause}): all need it at {self.path}"
            raise InputError(self.name, cause) from error
        digest = hashlib.sha256(source.head[: self.head_bytes]).digest()
        if digest != self.head_digest or self.path.stat().st_size < self.size:
            raise InputError(self.name, f"{worker} has another file at {self.path}")
        source.name = self.name
        return source

    @contextlib.contextmanager
    def open(self) -> Iterator[Stream]:
        with self.source().open() as stream:
            stream.name = self.name
            yield stream
