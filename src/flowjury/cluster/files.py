"""The driver's files, as a worker gets them: inputs by their path, and a jury's by value."""

import contextlib
import hashlib
import os
import socket
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from flowjury.core.config import MAX_BYTES
from flowjury.errors import InputError
from flowjury.pipeline.jury import Jury
from flowjury.readers.source import Source, sources_of


class _SharedFile(NamedTuple):
    path: Path
    named: bool
    size: int
    head_bytes: int
    head_digest: bytes


class SharedInputs:
    """Files that every worker must have at the same path. They may still be growing."""

    def __init__(self, inputs: Iterable[Path]) -> None:
        self._folder = Path.cwd()
        self._files = list(map(_described, sources_of(inputs)))

    @contextlib.contextmanager
    def opened(self) -> Iterator[list[Source]]:
        """On a worker. It works in the driver's folder, so that notes name files as typed."""
        folder = self._folder if os.access(self._folder, os.X_OK) else self._folder.anchor
        with contextlib.chdir(folder):
            yield [self._source(file) for file in self._files]

    def _source(self, file: _SharedFile) -> Source:
        worker, where = f"a worker on {socket.gethostname()}", self._folder / file.path
        try:
            source = Source(file.path, file.named)
        except InputError as error:
            cause = f"{worker} cannot read it ({error.cause}): all need it at {where}"
            raise InputError(file.path, cause) from error
        digest = hashlib.sha256(source.head[: file.head_bytes]).digest()
        if digest != file.head_digest or file.path.stat().st_size < file.size:
            raise InputError(file.path, f"{worker} has another file at {where}")
        return source


def _described(source: Source) -> _SharedFile:
    if not source.is_file:
        raise InputError(source.name, "is not a file, so a cluster's workers cannot read it")
    return _SharedFile(
        path=source.path,
        named=source.named,
        size=source.path.stat().st_size,
        head_bytes=len(source.head),
        head_digest=hashlib.sha256(source.head).digest(),
    )


class PackedJury:
    """A jury with the content of its models and rule files, which only the driver need have."""

    def __init__(self, jury: Jury) -> None:
        self._jury = jury
        self._contents = {path: _content(path) for path in jury.files}

    @contextlib.contextmanager
    def unpacked(self) -> Iterator[Jury]:
        """On a worker. An error in the block names the driver's file, and not the copy."""
        jury = self._jury
        with tempfile.TemporaryDirectory(prefix="flowjury-") as folder:
            copies = {path: Path(folder, str(n), path.name) for n, path in enumerate(jury.files)}
            for path, copy in copies.items():
                copy.parent.mkdir()
                copy.write_bytes(self._contents[path])
            try:
                yield jury.with_files(copies)
            except InputError as error:
                source, cause = error.source, error.cause
                for path, copy in copies.items():
                    source = source.replace(str(copy), str(path))
                    cause = cause.replace(str(copy), str(path))
                raise InputError(source, cause) from error


def _content(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read() if path.is_file() else file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(path, error.strerror or str(error)) from error
