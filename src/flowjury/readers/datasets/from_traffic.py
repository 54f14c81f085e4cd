"""Traffic as a table in memory."""

import numpy as np
import polars as pl

from flowjury.flows.batch import Flows
from flowjury.flows.export.frames import TIME, address_series, feature_frame, identity_frame
from flowjury.readers.datasets import labels
from flowjury.readers.datasets.memory_guard import require_room, size_of
from flowjury.readers.datasets.schedule import Schedule
from flowjury.readers.datasets.table import LEVELS, NORMAL
from flowjury.readers.logs import schema
from flowjury.readers.traffic import Traffic


def flow_table(
    traffic: Traffic, schedule: Schedule | None, normal_label: str | None, as_scored: bool
) -> pl.DataFrame:
    """Identity columns, features and label levels. See `load.read_table` for `as_scored`."""
    reader = traffic.logs
    if reader and not as_scored:
        reader.aside = []
    frames, size = [], 0
    for flows in traffic:
        if not as_scored:
            flows = flows.take(np.flatnonzero(flows["closes"]))
        if len(flows):
            levels = label_levels(traffic, flows, schedule, normal_label)
            frames.append(identity_frame(flows).hstack(feature_frame(flows, traffic.features)))
            frames[-1] = frames[-1].hstack(levels)
            size += size_of(frames[-1])
            require_room(size, str(traffic.paths[0]))
    if reader and reader.aside:
        frames.append(_other_rows(np.concatenate(reader.aside)))
    return pl.concat(frames, how="diagonal_relaxed") if frames else pl.DataFrame()


def label_levels(
    traffic: Traffic,
    flows: Flows,
    schedule: Schedule | None = None,
    normal_label: str | None = None,
) -> pl.DataFrame:
    """A batch's labels at all three levels: from the schedule, or else from the log."""
    if schedule:
        return labels.levels(schedule.labels(flows), labels.plain, schedule.name)
    if not traffic.logs or "label" not in flows.columns:
        return labels.unlabelled(len(flows))
    rows: list[tuple[str | None, ...]] = []
    for label, namer in list(traffic.logs.packer.labels):
        meaning = (labels.with_normal(normal_label, namer) if normal_label else namer)(label)
        binary = NORMAL if meaning == labels.NORMAL_ROW else "attack"
        rows.append((binary, *meaning) if meaning else (None,) * 3)
    meanings = pl.DataFrame([*rows, (None,) * 3], dict.fromkeys(LEVELS, pl.String), orient="row")
    return meanings[flows["label"]]


def _other_rows(rows: np.ndarray) -> pl.DataFrame:
    """A log's rows that are no flows of their own, with what identifies them."""
    frame = pl.DataFrame(
        {
            "start": pl.Series(rows["start"]).cast(TIME),
            "end": pl.Series(rows["end"]).cast(TIME),
            **{end: address_series(rows[f"{end}_hi"], rows[f"{end}_lo"]) for end in ("src", "dst")},
            **{column: rows[column] for column in ("src_port", "dst_port", "protocol")},
        }
    )
    reply = pl.Series(rows["kind"] == schema.REPLY)
    return frame.with_columns(
        pl.when(reply).then(pl.exclude("start", "end")),
        record=pl.when(reply).then(pl.lit("reply")).otherwise(pl.lit("other")),
    )
