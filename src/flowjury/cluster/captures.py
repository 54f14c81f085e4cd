"""The driver's pass over an archive of captures."""

import copy
import functools
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from distributed import Future

from flowjury.cluster.arrays import joined
from flowjury.cluster.decoding import Digest
from flowjury.cluster.merging import Merger
from flowjury.cluster.naming import Named
from flowjury.cluster.pieces import PIECE_FRAMES, decoded_pieces
from flowjury.cluster.shards import PORTS, Metered, Past, Saved, deal, meter_round
from flowjury.cluster.workers import Workers
from flowjury.flows.batch import Flows
from flowjury.flows.metering import Metering
from flowjury.packets.capture import Capture, CaptureReader
from flowjury.packets.decode import Decoder
from flowjury.packets.layout import FRAME, LOOKUP, PACKET
from flowjury.packets.names import MAX_NAMES
from flowjury.threads import ahead

MOST_SHARDS = 64
# A round ends at any of these, or at a full piece for each shard.
ROUND_PIECES, ROUND_FLOWS, ROUND_NAME_BYTES = 64, 1 << 17, 1 << 27


@dataclass
class _Round:
    hands: list[list[Future]] = field(default_factory=list)  # [piece][shard]
    named: list[Named] = field(default_factory=list)
    packets: int = 0
    flows: int = 0
    tick: int | None = None  # the clock after its last packet; None for the last round

    def is_full(self, shards: int) -> bool:
        return (
            len(self.hands) >= ROUND_PIECES
            or self.flows >= ROUND_FLOWS
            or self.packets >= shards * PIECE_FRAMES
            or sum(len(chunk) for *_, chunk in self.named) >= ROUND_NAME_BYTES
        )


class SpreadMetering(Metering):
    """The records of `Metering.run`, made by workers. Each capture must open on a worker."""

    def __init__(self, workers: Workers) -> None:
        self._totals = Decoder()
        super().__init__(CaptureReader(decoder=self._totals))
        self._workers, self._shards = workers, min(workers.count, MOST_SHARDS)
        self._seed = secrets.randbits(63)
        self._fragments = Decoder(self._seed)
        self._merger = Merger(self.reader.names)
        self._packets = self._tick = self._forgotten = 0
        self._spell = functools.lru_cache(MAX_NAMES)(self._recall)

    @property
    def flows(self) -> int:
        return self._merger.flows

    def run(self, captures: Sequence[Capture]) -> Iterator[Flows]:
        rounds = ahead(self._metered(ahead(self._rounds(captures), depth=1)), depth=1)
        merged = (records for each in rounds for records in self._merger.merge(*each))
        return ahead(map(self._wrap, merged))

    def notes(self) -> list[str]:
        forgotten = f"Names forgotten, which one process may still have known: {self._forgotten:,}."
        return super().notes() + [forgotten] * bool(self._forgotten)

    def _recall(self, name: int) -> str:
        """Which names a full book has dropped depends on how far reading has run ahead."""
        text = self.reader.names.text(name)
        self._forgotten += bool(name and not text)
        return text

    def _rounds(self, captures: Sequence[Capture]) -> Iterator[_Round]:
        workers, current = self._workers, _Round()
        pieces = decoded_pieces(workers, captures, self._seed, self.reader.cut_short)
        for packets, coming in workers.ahead(pieces):
            digest: Digest = workers.result(coming)
            past, named = self._take_in(digest)
            dealt = workers.submit(deal, packets, past, self._shards)
            current.hands.append([workers.part(dealt, shard) for shard in range(self._shards)])
            current.named.append(named)
            current.packets += digest.packets
            current.flows += digest.flows
            if current.is_full(self._shards):
                current.tick = self._tick
                yield current
                current = _Round()
        yield current

    def _take_in(self, digest: Digest) -> tuple[Past, Named]:
        """Run the stages that depend on all earlier packets."""
        first, clock = self._packets, copy.deepcopy(self.clock)
        clocks = digest.times.run(self.clock)
        numbers, packets, chunk = digest.named
        packets, lookups = joined([packets], PACKET), joined([digest.lookups], LOOKUP)
        packets["clock"] = clocks[digest.times.asked]
        self.domains.add(packets, lookups)
        self._totals.outcomes += digest.outcomes
        self._packets += digest.packets
        self._tick = int(clocks[-1]) if len(clocks) else self._tick
        past = Past(first, clock, self._ports(*digest.fragments), lookups)
        return past, (first + numbers, packets, chunk)

    def _ports(self, numbers: np.ndarray, frames: np.ndarray, chunk: np.ndarray) -> np.ndarray:
        """A fragment has the ports of its datagram's first, which may be in an earlier piece."""
        packets = self._fragments.decode(chunk.copy(), joined([frames], FRAME))
        ports = np.empty(len(numbers), PORTS)
        ports["number"] = numbers
        ports[["key", "src_port", "dst_port"]] = packets[["key", "src_port", "dst_port"]]
        return ports

    def _metered(self, rounds: Iterator[_Round]) -> Iterator[tuple[list[Metered], list[Named]]]:
        """Tables come back here after each round, so a lost worker costs no more than a round."""
        workers, shards = self._workers, self._shards
        tables: list[Saved | None] = [None] * shards
        for each in rounds:
            futures = [
                workers.submit(
                    meter_round, shard, shards, table, each.tick, *(h[shard] for h in each.hands)
                )
                for shard, table in enumerate(tables)
            ]
            each.hands.clear()
            results: list[Metered] = list(map(workers.result, futures))
            futures.clear()
            tables = [result.saved for result in results]
            yield results, each.named
