"""A stream of pcap or pcapng as a source: tcpdump's output, or a capture that is read to its end.

A thread waits on the stream and decodes it, since a pipe may stay silent for ever.
"""

import hashlib
import logging
import math
import queue
import sys
import threading
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from flowjury.core.streams import open_stream
from flowjury.core.wording import counted
from flowjury.errors import InputError, printable
from flowjury.flows.batch import CONN, Flows
from flowjury.packets.capture import Capture, CaptureReader, Packets, is_capture
from flowjury.packets.chunks import Chunk
from flowjury.packets.pcap import FILE_HEADER_BYTES
from flowjury.sensor.sources.metered import NAP, Metered
from flowjury.sensor.sources.source import SourceHealth

LIVE_SECONDS = 60  # a stream is live if its packets are this close to the wall clock
HELD_SECONDS = 1.5  # tcpdump keeps a packet for up to a second before it writes it
# How long a packet with a doubtful time waits for the next, which would show it to be a stray.
DOUBT_SECONDS, LIVE_DOUBT_SECONDS = 1.0, 30.0


class _Arrival(NamedTuple):
    packets: Packets
    time: int  # of the last frame
    came: float  # by the monotonic clock
    age: float  # in seconds, as it came


def holds_packets(path: Path) -> bool:
    """Whether this is a capture, or a named pipe, which cannot be looked into."""
    if not path.is_file():
        return path.is_fifo()
    with open_stream(path, FILE_HEADER_BYTES) as stream:
        return is_capture(stream.head)


class Pipe(Metered):
    """A file is resumed by metering it again and passing over the records already returned.

    Its events are passed over by chunk, since other tables of them may be wanted this time.
    """

    def __init__(self, path: Path, position: dict[str, Any]) -> None:
        is_stdin = str(path) == "-"
        if is_stdin and sys.stdin and sys.stdin.isatty():
            raise InputError("standard input", "is a terminal; pipe in `tcpdump -U -w -`")
        self._file = "" if is_stdin or not path.is_file() else _identity(path)
        reader = CaptureReader(eager=not self._file)
        super().__init__("standard input" if is_stdin else str(path), reader)
        self.paths = [path]
        self._records = self._chunks = 0
        position = position if position.get("capture") == self._file else {}
        self._returned, self._returned_chunks = (position.get(n, 0) for n in ("records", "chunks"))
        if self._returned:
            _note(f"{path}: going on after the {counted(self._returned, 'record')} already judged.")
        self._live: _Arrival | None = None
        self._damage: InputError | None = None
        self._lag = 0.0
        self._arrivals: queue.Queue[_Arrival | BaseException | None] = queue.Queue(4)
        self._closed, self._decoding = threading.Event(), threading.Lock()
        self._last_read = time.monotonic()
        # A daemon, so that a silent pipe does not hold up the exit.
        threading.Thread(target=self._receive, args=(path,), daemon=True).start()

    def _receive(self, path: Path) -> None:
        reader, end = self._metering.reader, None
        try:
            for chunk in reader.chunks(Capture(0, lambda: open_stream(path, FILE_HEADER_BYTES))):
                with self._decoding:
                    self._enqueue(reader.strays.push(*chunk))
                if self._closed.is_set():
                    return
        except BaseException as error:  # noqa: BLE001
            end = error
        try:
            with self._decoding:
                self._enqueue(reader.strays.drain())
        finally:
            self._arrivals.put(end)

    def _enqueue(self, chunks: list[Chunk]) -> None:
        for chunk in chunks:
            if not self._closed.is_set():
                self._arrivals.put(self._arrival(*chunk))

    def _arrival(self, chunk: np.ndarray, frames: np.ndarray) -> _Arrival:
        last = int(frames["time"][-1])
        came, age = time.monotonic(), time.time() - last / 1e9
        packets = self._metering.reader.decode(chunk, frames)
        # The reader writes over both while this waits in the queue.
        return _Arrival(packets._replace(chunk=chunk.copy(), frames=frames.copy()), last, came, age)

    def _overdue(self, now: float) -> list[_Arrival]:
        """The packets that have waited too long for a later one."""
        strays = self._metering.reader.strays
        if self._file or not self._decoding.acquire(blocking=False):
            return []
        try:
            if (held := strays.first_held) is None or not self._arrivals.empty():
                self._last_read = time.monotonic()
                return []
            off_clock = self._live and abs(time.time() - held / 1e9) > LIVE_SECONDS
            if now - self._last_read < (LIVE_DOUBT_SECONDS if off_clock else DOUBT_SECONDS):
                return []
            return [self._arrival(*chunk) for chunk in strays.drain()]
        finally:
            self._decoding.release()

    def poll(self, timeout: float) -> list[Flows]:
        deadline = time.monotonic() + timeout
        while not self.ended:
            if (batches := self._new(self._read())) or time.monotonic() >= deadline:
                return batches
        return []

    def _read(self) -> list[Flows]:
        asked = time.monotonic()
        try:
            arrival = self._arrivals.get(timeout=NAP)
        except queue.Empty:
            self._lag = 0.0
            return self._meter(self._overdue(asked)) or self._tick(asked)
        if isinstance(arrival, BaseException):
            self.ended = True
            if not (isinstance(arrival, InputError) and self._metering.reader.packets):
                raise arrival
            self._damage = arrival
            return []
        if arrival is None:
            self.ended = True
            for note in self._metering.notes():
                _note(note)
            return []
        return self._meter([arrival])

    def _meter(self, arrivals: list[_Arrival]) -> list[Flows]:
        batches: list[Flows] = []
        for arrival in arrivals:
            self._chunks += 1
            self._live = arrival if abs(arrival.age) < LIVE_SECONDS and not self._file else None
            self._lag = arrival.age + time.monotonic() - arrival.came if self._live else 0.0
            batches += [*self._metering.feed(arrival.packets), *self._tick(arrival.came)]
            self._last_read = time.monotonic()
        return batches

    def _tick(self, now: float) -> list[Flows]:
        """Time goes on from the last packet's, so the sender's clock may differ from ours."""
        if self._live:
            silence = now - self._live.came - HELD_SECONDS
            return self._flush(self._live.time + int(silence * 1e9))
        return list(self._metering.flush()) if self._file else self._flush(None)

    def _new(self, batches: Iterable[Flows]) -> list[Flows]:
        new = []
        for flows in batches:
            if flows.event != CONN:
                new += [flows] if self._chunks > self._returned_chunks else []
                continue
            old, self._records = self._returned - self._records, self._records + len(flows)
            if old < len(flows):
                new.append(flows.take(np.arange(old, len(flows))) if old > 0 else flows)
        return new

    def finish(self) -> list[Flows]:
        """The flows of a half-read file stay open, as the next run goes on with them."""
        if self._file and not self.ended:
            return []
        batches: list[Flows] = []
        for _ in range(self._arrivals.qsize()):
            batches += self._read()
        batches += self._meter(self._overdue(math.inf))
        self._chunks += 1  # for the events that only the end brings out
        return self._new([*batches, *self._metering.finish()])

    def position(self) -> dict[str, Any]:
        records = max(self._records, self._returned)
        chunks = max(self._chunks, self._returned_chunks)
        position = {"capture": self._file, "records": records} | (
            {"chunks": chunks} if chunks else {}
        )
        return position if self._file else {}

    def health(self) -> SourceHealth:
        return self._health(self._lag, printable(self._damage.cause) if self._damage else "")

    def close(self) -> None:
        self._closed.set()
        while not self._arrivals.empty():
            self._arrivals.get()
        if self._damage:
            raise self._damage


def _identity(path: Path) -> str:
    with open_stream(path) as stream:
        return f"{hashlib.sha256(stream.head).hexdigest()[:16]}-{path.stat().st_size}"


def _note(text: str) -> None:
    logging.getLogger("flowjury").info("%s", text)
