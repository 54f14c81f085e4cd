"""A bounded sample of the records of a stream, less those that signatures raise an alarm for."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from flowjury.detection.ballot import MEMBER
from flowjury.detection.home import Home
from flowjury.detection.signatures import Signatures
from flowjury.flows.batch import Flows
from flowjury.flows.frames import feature_frame

_TICKET = "(ticket)"


@dataclass(frozen=True)
class Sample:
    frame: pl.DataFrame  # in the stream's order
    records: int  # in the stream
    alarming: int  # of those, the ones that signatures kept out
    partial_records: bool


def sample_traffic(
    batches: Iterable[Flows], features: Sequence[str], size: int, seed: int
) -> Sample:
    """Every record draws a ticket, and the `size` lowest stay. At most twice as many are held."""
    random, cutoff = np.random.default_rng(seed), 1.0
    held: list[pl.DataFrame] = []
    records = alarming = rows = 0
    partial = False
    for flows, alarms in _with_alarms(batches):
        tickets = random.random(len(flows))
        drawn = np.flatnonzero((tickets <= cutoff) & ~alarms)
        frame = feature_frame(flows.take(drawn), features)
        held.append(frame.with_columns(pl.Series(_TICKET, tickets[drawn])))
        records, alarming = records + len(flows), alarming + int(alarms.sum())
        partial, rows = partial or not flows["closes"].all(), rows + len(drawn)
        if rows > 2 * size:
            held, rows = [_lowest(held, size)], size
            cutoff = held[0][_TICKET].to_numpy().max()
    frame = _lowest(held, size).drop(_TICKET) if held else pl.DataFrame()
    return Sample(frame, records, alarming, partial)


def _lowest(frames: list[pl.DataFrame], size: int) -> pl.DataFrame:
    return pl.concat(frames).filter(pl.col(_TICKET).rank("ordinal") <= size).rechunk()


def _with_alarms(batches: Iterable[Flows]) -> Iterator[tuple[Flows, np.ndarray]]:
    signatures, home = Signatures(), Home()
    for number, flows in enumerate(filter(len, batches)):
        if not number:
            home.infer([flows])
        home.mark(flows)
        alarms = np.zeros(len(flows), bool)
        for rule, marks in zip(signatures.rules, signatures.mark(flows), strict=True):
            raises = np.array([False, *(severity != "low" for severity, _ in rule.triggers)])
            alarms |= raises[marks.clip(min=MEMBER)]
        yield flows, alarms
