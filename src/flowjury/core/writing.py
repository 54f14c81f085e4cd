"""The one way to write a file that a user names, so that an output destroys nothing else.

A shell turns `--report *.pcap` into a command that names a capture as the output, and not as an
input. So a file is judged by its content: each writer has a `FileKind`, and may replace or add to
only a file that is empty or of that kind.
"""

import contextlib
import os
import re
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from flowjury.core.streams import HEAD_BYTES, files_under
from flowjury.errors import InputError

_DESCRIPTOR = re.compile(r"/(?:dev|proc/self)/fd/(\d+)")
_STANDARD = {"/dev/stdout": 1, "/dev/stderr": 2}
# SQLite's own files, and the lock of a sensor. They may be empty or absent, and still in use.
_STORE_SIDE_FILE = re.compile(r"(.+)(-wal|-shm|-journal|\.lock)")


@dataclass(frozen=True)
class FileKind:
    """name: for a message. matches: whether a file with content is one. in_place: never renamed."""

    name: str
    matches: Callable[[BinaryIO], bool]
    in_place: bool = False


def starts_with(pattern: bytes) -> Callable[[BinaryIO], bool]:
    return lambda file: bool(re.match(pattern, file.read(HEAD_BYTES), re.DOTALL))


STORE = FileKind("a flowjury store", starts_with(b"SQLite format 3\0"), in_place=True)


def check_outputs(outputs: Iterable[tuple[Path, FileKind]], inputs: Iterable[Path] = ()) -> None:
    """Refuse any of a run's outputs that would do harm or cannot be written. Nothing is changed.

    inputs: files, folders or `-`.
    """
    inputs, earlier = list(inputs), list[Path]()
    outputs = sorted(outputs, key=lambda output: output[1] is not STORE)
    for path, kind in outputs:
        if str(path) == "-":
            raise InputError(path, "name a file for the output")
        with as_input_error(path):
            mode = path.stat().st_mode if path.exists() else stat.S_IFREG
            if stat.S_ISDIR(mode) or stat.S_ISBLK(mode):
                what = "folder" if stat.S_ISDIR(mode) else "disk"
                raise InputError(path, f"cannot be written: it is a {what}")
            if stat.S_ISCHR(mode):
                continue
            if _is_among(path, inputs):
                raise InputError(path, "the output would overwrite an input")
            if not stat.S_ISREG(mode) or _descriptor(path) is not None:
                continue
            if _is_among(path, earlier):
                raise InputError(path, "the output would overwrite another output")
            if _serves_a_store(path, [store for store, its in outputs if its is STORE]):
                raise InputError(path, "the output would overwrite a part of a store")
            _check_kind(path, kind)
            if not (kind.in_place and path.exists()):
                tempfile.TemporaryFile(dir=path.resolve().parent).close()
            elif kind is not STORE:
                path.open("ab").close()
        earlier.append(path)


@contextlib.contextmanager
def replacing(path: Path, kind: FileKind, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """A scratch file that takes `path`'s place only if the block succeeds.

    A device or a pipe is written to directly.
    """
    check_outputs([(path, kind)], inputs)
    with as_input_error(path):
        if path.exists() and not path.is_file():
            yield path
            return
        target, redirected = path.resolve(), _descriptor(path) is not None
        beside = None if redirected else target.parent
        with tempfile.TemporaryDirectory(prefix=".flowjury-", dir=beside) as folder:
            scratch = Path(folder, target.name)
            yield scratch
            with scratch.open("r+b") as written:
                if redirected:
                    with open_to_append(path) as file:
                        return shutil.copyfileobj(written, file)
                os.fsync(written.fileno())
            _check_kind(path, kind)  # the work may have taken hours
            if target.exists():
                _copy_permissions(target, scratch)
            scratch.replace(target)


def open_to_append(path: Path) -> BinaryIO:
    """Unbuffered. /dev/stdout is not opened anew, since that would give it a second position."""
    if (descriptor := _descriptor(path)) is None:
        return path.open("ab", buffering=0)
    return os.fdopen(os.dup(descriptor), "ab", buffering=0)


@contextlib.contextmanager
def as_input_error(path: Path) -> Iterator[None]:
    try:
        with contextlib.suppress(FileNotFoundError):
            path.stat()  # pathlib's other calls hide a loop of links, or raise no OSError for it
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        raise InputError(path, f"cannot be written: {cause}") from error


def refusal(path: Path, kind: FileKind) -> InputError:
    return InputError(path, f"the output would overwrite a file that is not {kind.name}")


def _check_kind(path: Path, kind: FileKind) -> None:
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            if not kind.matches(file):
                raise refusal(path, kind)


def _descriptor(path: Path) -> int | None:
    numbered = _DESCRIPTOR.fullmatch(str(path))
    return int(numbered[1]) if numbered else _STANDARD.get(str(path))


def _is_among(path: Path, others: Iterable[Path]) -> bool:
    if not path.exists():
        return os.path.realpath(path) in map(os.path.realpath, others)
    status = path.stat()
    for other in others:
        for file in files_under(other) if other.is_dir() else [other]:
            with contextlib.suppress(OSError):  # whoever reads it will say why it cannot
                if os.path.samestat(status, os.fstat(0) if str(file) == "-" else file.stat()):
                    return True
    return False


def _serves_a_store(path: Path, stores: Iterable[Path]) -> bool:
    """stores: those of this run, which may not exist yet."""
    if not (named := _STORE_SIDE_FILE.fullmatch(str(path.resolve()))):
        return False
    store = Path(named[1])
    if _is_among(store, stores):
        return True
    if not store.is_file():
        return False
    with store.open("rb") as file:
        return STORE.matches(file)


def _copy_permissions(old: Path, new: Path) -> None:
    status = old.stat()
    if hasattr(os, "chown"):
        # Apart, since a user who cannot give a file away may still set its group.
        for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
            with contextlib.suppress(OSError):
                os.chown(new, owner, group)
    with contextlib.suppress(PermissionError):  # as on a FAT disk
        shutil.copystat(old, new)  # the mode, and any access control list
        os.utime(new)
