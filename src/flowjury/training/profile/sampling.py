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

_DRAW = "(draw)"


@dataclass(frozen=True)
class Sample:
    frame: pl.DataFrame  # in the stream's order
    records: int  # in the stream
    alarming: int  # of those, the ones that raised an alarm
    partial_records: bool


def sample_traffic(
    batches: Iterable[Flows], features: Sequence[str], size: int, seed: int
) -> Sample:
    """Every record draws a random number, and the `size` lowest stay. About twice as many are held.

    An alarm also takes back the records that led up to it, such as the first probes of a scan.
    """
    random, cutoff, signatures = np.random.default_rng(seed), 1.0, Signatures()
    held, records, alarming, partial = pl.DataFrame(), 0, 0, False
    for flows in _with_directions(batches):
        scopes, alarms = _marked_scopes(signatures, flows)
        draws = random.random(len(flows))
        drawn = np.flatnonzero(draws <= cutoff)
        frame = feature_frame(flows.take(drawn), features).hstack(scopes[drawn])
        held = held.vstack(frame.with_columns(pl.Series(_DRAW, draws[drawn])))
        for scope, raised in zip(scopes, alarms, strict=True):
            if raised.any():
                held = held.remove(
                    pl.col(scope.name).is_in(scope.filter(raised).unique().implode())
                )
        records, alarming = records + len(flows), alarming + int(alarms.any(axis=0).sum())
        partial = partial or not flows["closes"].all()
        if held.height > 2 * size:
            held = _lowest(held, size)
            cutoff = held[_DRAW].to_numpy().max()
    frame = _lowest(held, size).select(features) if records else held
    return Sample(frame, records, alarming, partial)


def _lowest(held: pl.DataFrame, size: int) -> pl.DataFrame:
    return held.filter(pl.col(_DRAW).rank("ordinal") <= size).rechunk()


def _with_directions(batches: Iterable[Flows]) -> Iterator[Flows]:
    home = Home()
    for number, flows in enumerate(filter(len, batches)):
        if not number:
            home.infer([flows])
        home.mark(flows)
        yield flows


def _marked_scopes(signatures: Signatures, flows: Flows) -> tuple[pl.DataFrame, np.ndarray]:
    """For each rule, the scope of each record that it marks (else 0), and which raise an alarm."""
    scopes, alarms = {}, []
    marked = signatures.mark(flows)
    for number, (rule, marks) in enumerate(zip(signatures.rules, marked, strict=True)):
        if marks is None:  # a signature over events
            continue
        scopes[f"({number})"] = np.where(marks >= MEMBER, flows.key(rule.scope), 0)
        raises = np.array([False, *(severity != "low" for severity, _ in rule.triggers)])
        alarms.append(raises[marks.clip(min=MEMBER)])
    return pl.DataFrame(scopes), np.array(alarms)
