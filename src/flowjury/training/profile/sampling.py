"""A bounded sample of the records of a stream, less those that signatures raise an alarm for."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from flowjury.detection.home_net import Home
from flowjury.detection.juror import MEMBER
from flowjury.detection.signatures.schema import Signatures
from flowjury.flows.batch import Flows
from flowjury.flows.export.frames import feature_frame

_TICKET = "(ticket)"


@dataclass(frozen=True)
class Sample:
    frame: pl.DataFrame  # in the stream's order
    records: int  # in the stream
    alarming: int  # of those, the ones that raised an alarm
    partial_records: bool


def sample_traffic(
    batches: Iterable[Flows], features: Sequence[str], size: int, seed: int
) -> Sample:
    """Every record draws a ticket, and the `size` lowest stay. About twice as many are held.

    An alarm also takes back the records that led up to it, such as the first probes of a scan.
    """
    random, cutoff, signatures = np.random.default_rng(seed), 1.0, Signatures()
    held, records, alarming, partial = pl.DataFrame(), 0, 0, False
    for flows in _with_directions(batches):
        claims, alarms = _claims(signatures, flows)
        tickets = random.random(len(flows))
        drawn = np.flatnonzero(tickets <= cutoff)
        frame = feature_frame(flows.take(drawn), features).hstack(claims[drawn])
        held = held.vstack(frame.with_columns(pl.Series(_TICKET, tickets[drawn])))
        for claim, raised in zip(claims, alarms, strict=True):
            if raised.any():
                held = held.remove(
                    pl.col(claim.name).is_in(claim.filter(raised).unique().implode())
                )
        records, alarming = records + len(flows), alarming + int(alarms.any(axis=0).sum())
        partial = partial or not flows["closes"].all()
        if held.height > 2 * size:
            held = _lowest(held, size)
            cutoff = held[_TICKET].to_numpy().max()
    frame = _lowest(held, size).select(features) if records else held
    return Sample(frame, records, alarming, partial)


def _lowest(held: pl.DataFrame, size: int) -> pl.DataFrame:
    return held.filter(pl.col(_TICKET).rank("ordinal") <= size).rechunk()


def _with_directions(batches: Iterable[Flows]) -> Iterator[Flows]:
    home = Home()
    for number, flows in enumerate(filter(len, batches)):
        if not number:
            home.infer([flows])
        home.mark(flows)
        yield flows


def _claims(signatures: Signatures, flows: Flows) -> tuple[pl.DataFrame, np.ndarray]:
    """For each rule, the scope of each record that it claims (else 0), and which raise an alarm."""
    claims, alarms = {}, []
    marked = signatures.mark(flows)
    for number, (rule, marks) in enumerate(zip(signatures.rules, marked, strict=True)):
        claims[f"({number})"] = np.where(marks >= MEMBER, flows.key(rule.scope), 0)
        raises = np.array([False, *(severity != "low" for severity, _ in rule.triggers)])
        alarms.append(raises[marks.clip(min=MEMBER)])
    return pl.DataFrame(claims), np.array(alarms)
