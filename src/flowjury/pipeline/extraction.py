"""Copies the packets of chosen flows out of captures, by metering them a second time."""

import collections
from collections.abc import Sequence

import numpy as np

from flowjury.flows.meter.run import Metering
from flowjury.packets.capture import Capture
from flowjury.packets.writer import CaptureWriter


def copy_flows(captures: Sequence[Capture], flow_ids: np.ndarray, writer: CaptureWriter) -> None:
    """`flow_ids` is sorted, and comes from an earlier pass over the same captures."""
    metering = Metering()
    for chunk, frames in metering.reader.frames(captures):
        batch = metering.reader.decode(chunk, frames)
        collections.deque(metering.feed(batch), maxlen=0)
        ids = batch.packets["flow"]
        nearest = flow_ids.take(np.searchsorted(flow_ids, ids), mode="clip")
        writer.write(chunk, frames[batch.packets["frame"][nearest == ids]])
