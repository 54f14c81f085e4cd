"""Zeek's or Suricata's logs as a source, followed while they are written and rotated.

No row waits for another. The rows that one poll reads are sorted by start, and one that started
before a row of an earlier poll takes that row's place in time. So an alarm is never delayed, and
the position is just an offset in each log.
"""

import itertools
import re
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from flowjury.errors import InputError, printable
from flowjury.flows.addresses import Network
from flowjury.flows.batch import Flows
from flowjury.flows.features.catalog import features_in
from flowjury.readers.formats import followed_formats
from flowjury.readers.logs.dedupe import RecentDedupe
from flowjury.readers.logs.ordering import Arrivals
from flowjury.readers.logs.reader import LogReader
from flowjury.readers.logs.schema import ROW
from flowjury.readers.text.blocks import note
from flowjury.sensor.sources.lines import Parser, header_in, logged, recognise
from flowjury.sensor.sources.logfiles import (
    ARCHIVE_SECONDS,
    WHOLE_ROW,
    Finder,
    LogFile,
    head_of,
    mark_of,
)
from flowjury.sensor.sources.source import SourceHealth
from flowjury.sensor.sources.tail import Tail

NAP = 0.2  # seconds between looks at quiet files
REMEMBERED = 64  # logs that no file holds any longer, in case a copy turns up

_MOST_NAMES = 1 << 18
_MOST_NAME_CHUNKS = 8
_MOST_ROWS = 1 << 17  # after so many, a poll turns to no further log


@dataclass
class _Followed:
    tail: Tail
    header: str = ""  # Zeek's `#fields` line, as of the tail's offset
    line: int = 1  # the number of the line at the tail's offset
    number: int = field(default_factory=itertools.count().__next__)  # tells it from the others
    parser: Parser | None = None  # once a file has shown the format
    latest: int = 0  # about when the rows last read were written
    waiting: np.ndarray = field(default_factory=lambda: np.empty(0, ROW))  # names read too soon

    def holds(self, what: str) -> bool:
        return self.parser is not None and self.parser.log.holds == what


class Following:
    is_capture = ended = False
    features = features_in("basic", "context")

    def __init__(self, path: Path, position: dict[str, Any]) -> None:
        self.name, self.paths = str(path), [path]
        self.local_networks: list[Network] = []
        self._finder, self._order = Finder(path), Arrivals()
        self._dedupe, self._noted_copies = RecentDedupe(), 0
        self._reader = LogReader([], most_names=_MOST_NAMES)
        if position.get("path") != str(self._finder.path):
            position = {"since": time.time(), "headers": [], "logs": []}
            _refuse_others(path)
        self._since: float = position["since"]  # all that was written before then has been read
        self._logs = {
            mark: _Followed(Tail(name, offset, done), position["headers"][header])
            for mark, name, offset, done, header in position["logs"]
        }
        for mark, line in position.get("lines", {}).items():
            self._logs[mark].line = line
        self._useless: set[LogFile] = set()
        self._missed: set[str] = set()
        self._skipped, self._lag, self._looked = 0, 0.0, 0.0
        if self._since > time.time():
            self._since = self._since_by_files()
        self._look()

    def _since_by_files(self) -> float:
        """For a position that was saved while the machine's clock was ahead.

        Its time says nothing about what was rotated since. But whatever was last written after a
        log that the position names is either named too, or has not been read.
        """
        now = time.time()
        files = Finder(self._finder.path).look(now)
        return min([now, *(f.changed for f in files if f.mark in self._logs and not f.current)])

    def poll(self, timeout: float) -> list[Flows]:
        deadline = time.monotonic() + timeout
        while not (batches := self._read()) and (left := deadline - time.monotonic()) > 0:
            if not self._behind():
                time.sleep(min(left, NAP))
        return batches

    def _read(self) -> list[Flows]:
        self._look()
        flows, reach = self._flows()
        until = reach if self._behind() else None
        names = [self._names(log, until) for log in self._holding("names")]
        self._lag = max(time.time() - until / 1e9, 0.0) if until else 0.0
        if until is None and not self._finder.fault:
            self._since = max(self._since, self._looked - 2 * ARCHIVE_SECONDS)
        rows = np.concatenate([np.empty(0, ROW), *names, *flows])
        return list(self._reader.batches(self._order.sort(rows))) if len(rows) else []

    def _flows(self) -> tuple[list[np.ndarray], int | None]:
        """The log that is furthest behind sets how far the others are read, if any is behind."""
        first = min(self._behind(), key=lambda log: log.latest, default=None)
        parts, reach = ([self._rows(first)], first.latest) if first else ([], None)
        for log in sorted(self._holding("flows"), key=lambda log: log.latest):
            in_reach = reach is None or log.latest <= reach or not self._behind()
            if log is not first and in_reach and sum(map(len, parts)) < _MOST_ROWS:
                parts.append(self._rows(log))
        return parts, reach

    def _holding(self, what: str) -> list[_Followed]:
        return [log for log in self._logs.values() if log.holds(what)]

    def _behind(self) -> list[_Followed]:
        return [log for log in self._holding("flows") if log.tail.behind]

    def _rows(self, log: _Followed) -> np.ndarray:
        if not log.parser or not (text := log.tail.peek()):
            return np.empty(0, ROW)
        rows, used, bad = log.parser.parse(text)
        log.tail.used(used)
        log.header, log.latest = log.parser.header, logged(rows) or log.latest
        log.line, self._skipped = log.parser.line, self._skipped + bad
        rows = self._dedupe.unique(rows, log.number)
        if self._dedupe.dropped > 10 * self._noted_copies:  # ever more rarely
            self._noted_copies = copies = self._dedupe.dropped
            note(self.name, f"rows left out so far as copies of rows in another log: {copies:,}")
        return rows

    def _names(self, log: _Followed, until: int | None) -> np.ndarray:
        """While the flows are behind, names keep pace with them."""
        parts = [log.waiting]
        for _ in range(_MOST_NAME_CHUNKS):
            if until is not None and log.latest > until:
                break
            parts.append(self._rows(log))
            if not log.tail.behind:
                break
        rows = np.concatenate(parts)
        early = np.zeros(len(rows), bool) if until is None else rows["start"] > until
        log.waiting = rows[early]
        return rows[~early]

    def _look(self) -> None:
        self._looked, copies = time.time(), dict[str, list[LogFile]]()
        if self._looked < self._since:  # the clock has been put back
            self._since = self._looked - 2 * ARCHIVE_SECONDS
        files = self._finder.look(self._since)
        self._useless &= set(files)
        for file in files:
            copies.setdefault(file.mark, []).append(file)
            self._adopt(file)
        for mark, log in self._logs.items():
            log.tail.attach(copies.get(mark, []))
        gone = [m for m, log in self._logs.items() if m not in copies and not log.tail.is_open]
        self._say_missed(gone)
        for mark in gone[:-REMEMBERED]:
            del self._logs[mark]
        self._missed &= set(gone)

    def _adopt(self, file: LogFile) -> None:
        """Start on a log that is new, or take up one that a position named."""
        log = self._logs.get(file.mark)
        wanted = not log.parser if log else file.current or file.changed >= self._since
        if not wanted or file in self._useless:
            return
        try:
            head = head_of(file.path)[0]
        except (OSError, InputError):
            head = b""
        if mark_of(head) != file.mark:  # it has just been rotated, and the next look will tell
            return
        name = printable(file.path.name)
        header = log.header if log else header_in(head, 0)
        if not header and not recognise(head):  # a truncated Zeek log goes on with no header
            header = self._last_header(name)
        found = recognise(header.encode() + head)
        if found is None or found.holds == "nothing":
            self._useless.add(file)
            return
        log = self._logs.setdefault(file.mark, _Followed(Tail(name), header))
        log.parser = Parser(name, found, header, self._reader.packer, log.line)
        log.latest = log.parser.first_time(head)

    def _last_header(self, name: str) -> str:
        earlier = [log.header for log in self._logs.values() if _stem(log.tail.name) == _stem(name)]
        return earlier[-1] if earlier else ""

    def _say_missed(self, gone: list[str]) -> None:
        for mark in gone:
            tail = self._logs[mark].tail
            if not tail.done and mark not in self._missed and not self._finder.fault:
                self._missed.add(mark)
                when = time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(self._since))
                missed = f"any rows after byte {tail.offset:,}, written since {when}, are missed"
                note(tail.name, f"was rotated and no copy of it is found; {missed}")

    def finish(self) -> list[Flows]:
        return []

    def position(self) -> dict[str, Any]:
        headers = sorted({log.header for log in self._logs.values()})
        logs = [
            [mark, log.tail.name, log.tail.offset, log.tail.done, headers.index(log.header)]
            for mark, log in self._logs.items()
        ]
        lines = {mark: log.line for mark, log in self._logs.items()}
        place = {"path": str(self._finder.path), "since": self._since}
        return place | {"headers": headers, "logs": logs, "lines": lines}

    def health(self) -> SourceHealth:
        skipped = self._skipped + sum(self._reader.skipped.values())
        return SourceHealth(self._reader.flows, 0, 0, skipped, self._lag, self._trouble())

    def _trouble(self) -> str:
        if any(log.tail.is_open for log in self._holding("flows")):
            return ""
        faults = [self._finder.fault, *(log.tail.fault for log in self._holding("flows"))]
        waiting = f"waiting for a {followed_formats()} log with flows"
        return printable(next(filter(None, faults), waiting))

    def close(self) -> None:
        for log in self._logs.values():
            log.tail.close()


def _stem(name: str) -> str:
    return re.split(r"[-.]", name)[0]


def _refuse_others(path: Path) -> None:
    """A file that will never give flows is a mistake. One that is absent or empty is not."""
    if not path.is_file():
        return
    head, compressed = head_of(path)
    if compressed:
        raise InputError(path, "is compressed, so it cannot be followed; use `flowjury detect`")
    if not WHOLE_ROW.search(head) and b"\0" not in head:
        return
    if (found := recognise(head)) is None:
        cause = f"is not a capture or a {followed_formats()} log; `flowjury detect` reads more"
        raise InputError(path, cause)
    if found.holds != "flows":
        raise InputError(path, "is a Zeek log with no flows: give conn.log, or its folder")
