"""Opens the store, and brings an older one up to date."""

import contextlib
import os
import shutil
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from flowjury.errors import InputError

APPLICATION_ID = int.from_bytes(b"FJRY", "big")
# The script at place n turns version n into version n + 1.
MIGRATIONS = (Path(__file__).with_name("schema.sql"),)
VERSION = len(MIGRATIONS)

_BUSY_SECONDS = 10
_JOURNAL_BYTES = 1 << 24
_LEAST_FREE_BYTES = 1 << 16


@contextlib.contextmanager
def open_store(path: Path, create: bool = False) -> Iterator[sqlite3.Connection]:
    """A connection for one thread. SQLite's errors leave the block as an `InputError`."""
    if not path.exists():
        if not create:
            raise InputError(path, "no such store; `watch` and `detect --store` make one")
        try:
            os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o660))  # it tells who talks to whom
        except OSError as error:
            raise InputError(path, f"cannot be made: {error.strerror}") from error
    try:
        with contextlib.closing(sqlite3.connect(path, _BUSY_SECONDS, isolation_level=None)) as db:
            db.row_factory = sqlite3.Row
            _migrate(db, path)
            db.execute("PRAGMA foreign_keys = ON")
            db.execute("PRAGMA synchronous = FULL")
            db.execute(f"PRAGMA journal_size_limit = {_JOURNAL_BYTES}")
            yield db
    except sqlite3.DatabaseError as error:
        raise InputError(path, f"the store cannot be used: {cause_of(error, path)}") from error


def cause_of(error: sqlite3.DatabaseError, path: Path) -> str:
    """SQLite has several words for a full disk, and not all of them say so."""
    full = path.exists() and shutil.disk_usage(path).free < _LEAST_FREE_BYTES
    return "the disk is full" if full else str(error)


@contextlib.contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[None]:
    """All that the block writes is kept, or none of it."""
    db.execute("BEGIN IMMEDIATE")
    with db:
        yield


def _migrate(db: sqlite3.Connection, path: Path) -> None:
    if _version(db, path) == VERSION:
        return
    db.execute("PRAGMA journal_mode = WAL")
    with transaction(db):
        for script in MIGRATIONS[_version(db, path) :]:  # another process may have been first
            for statement in script.read_text().split(";\n"):
                db.execute(statement)
        db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        db.execute(f"PRAGMA user_version = {VERSION}")


def _version(db: sqlite3.Connection, path: Path) -> int:
    owner, version, tables = db.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_schema)"
        " FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if tables and owner != APPLICATION_ID:
        raise InputError(path, "is some other program's database, not a flowjury store")
    if version > VERSION:
        raise InputError(path, f"is a store of version {version}; upgrade flowjury to open it")
    return version
