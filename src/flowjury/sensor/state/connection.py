"""A sensor's connection to its store, which may be on a full disk or locked from the start."""

import contextlib
import sqlite3
from pathlib import Path

from flowjury.errors import InputError
from flowjury.store.database import APPLICATION_ID, open_store, up_to_date

_PASSING = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN)
_PROBE_SECONDS = 0.1


class Connection:
    """db: only for reading until `for_writing` has succeeded. `stack` closes all that it opens."""

    def __init__(self, stack: contextlib.ExitStack, path: Path) -> None:
        self._stack, self._path, self._writable = stack, path, True
        try:
            self.db = stack.enter_context(open_store(path, create=True))
        except InputError as error:
            if _passing_cause(error) is None or (reader := self._reader()) is None:
                raise
            self.db, self._writable = reader, False

    def _reader(self) -> sqlite3.Connection | None:
        """SQLite's locks need room for the -shm file, so on a full disk it reads without them.

        That connection must be closed last: closing it drops all this process's locks on the store.
        """
        for options, mode in (("", "NORMAL"), ("&vfs=unix-none", "EXCLUSIVE")):
            uri = f"{self._path.resolve().as_uri()}?mode=ro{options}"
            with contextlib.suppress(sqlite3.DatabaseError), contextlib.ExitStack() as attempt:
                db = sqlite3.connect(uri, _PROBE_SECONDS, isolation_level=None, uri=True)
                attempt.callback(db.close)
                db.execute(f"PRAGMA locking_mode = {mode}")
                if db.execute("PRAGMA application_id").fetchone() == (APPLICATION_ID,):
                    db = up_to_date(db, self._path)
                    attempt.callback(db.close)
                    db.row_factory = sqlite3.Row
                    self._stack.push(attempt.pop_all())
                    return db
        return None

    def for_writing(self) -> sqlite3.Connection:
        """Raises as a write does while the store cannot be opened."""
        if not self._writable:
            with contextlib.closing(sqlite3.connect(self._path, _PROBE_SECONDS)) as probe:
                probe.execute("BEGIN IMMEDIATE")  # `open_store` would wait long for a lock
            try:
                self.db = self._stack.enter_context(open_store(self._path))
            except InputError as error:
                raise _passing_cause(error) or error from None
            self._writable = True
        return self.db


def _passing_cause(error: InputError) -> sqlite3.OperationalError | None:
    cause = error.__cause__
    if isinstance(cause, sqlite3.OperationalError) and cause.sqlite_errorcode & 0xFF in _PASSING:
        return cause
    return None
