"""Traffic as a stream of frames: who talked to whom, the features, and perhaps a label."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from flowjury.flows.batch import Flows
from flowjury.flows.context import Context
from flowjury.flows.frames import feature_frame, identity_frame
from flowjury.flows.records import FLOW
from flowjury.readers.flowtable import label_levels
from flowjury.readers.schedule import Schedule
from flowjury.readers.table import NORMAL
from flowjury.readers.traffic import Traffic
from flowjury.threads import ahead


def flow_frames(
    traffic: Traffic, batches: Iterable[Flows], schedule: Schedule | None, snapshots: bool
) -> Iterator[pl.DataFrame]:
    """One row for each flow or, with `snapshots`, each record. There is at least one frame.

    Without a schedule, a log's rows keep the labels that they have.
    """
    for flows in ahead(_or_empty(batches if snapshots else map(_closing, batches))):
        frame = identity_frame(flows).hstack(feature_frame(flows, traffic.features))
        if schedule:
            names = dict.fromkeys([NORMAL, *(rule.label for rule in schedule.rules)])
            frame = frame.with_columns(label=schedule.labels(flows).cast(pl.Enum(list(names))))
        elif "label" in flows.columns:
            frame = frame.with_columns(label=label_levels(traffic, flows)["attack"])
        yield frame


def _closing(flows: Flows) -> Flows:
    return flows if flows["closes"].all() else flows.take(np.flatnonzero(flows["closes"]))


def _or_empty(batches: Iterable[Flows]) -> Iterator[Flows]:
    flows = None
    for flows in batches:
        yield flows
    if flows is None:
        yield Context().add(Flows({}, np.zeros(0, FLOW)))
