"""`flowjury flows`"""

import enum
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from flowjury.cli.options.cluster import Cluster, Sensors
from flowjury.cli.options.detection import Inputs
from flowjury.cli.options.tables import Schedule
from flowjury.errors import InputError

if TYPE_CHECKING:
    from flowjury.cli.multi_sensor import Archive


class ColumnSet(enum.StrEnum):
    flowjury = "flowjury"
    cic = "cic"


def flows(
    inputs: Inputs,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="OUT", help="A .parquet, .csv or .arff file.")
    ],
    labels: Schedule = None,
    columns: Annotated[
        ColumnSet, typer.Option(help="All features, or CICFlowMeter's 84 columns.")
    ] = ColumnSet.flowjury,
    snapshots: Annotated[
        bool, typer.Option("--snapshots", help="Also write each flow as it was while open.")
    ] = False,
    cluster: Cluster = None,
    sensors: Sensors = False,
) -> None:
    """Write a table of flows and their features."""
    from flowjury.cli.multi_sensor import each_archive, outputs_named
    from flowjury.core.writing import check_outputs
    from flowjury.flows.export.files import TABLE, check_suffix

    check_suffix(output)
    outputs = [(path, TABLE) for path in outputs_named(output, inputs, sensors)]
    check_outputs(outputs, [*inputs, *filter(None, [labels])])
    each_archive(
        inputs, sensors, cluster, lambda one: _write(one, output, labels, columns, snapshots)
    )


def _write(
    archive: "Archive", output: Path, labels: Path | None, columns: ColumnSet, snapshots: bool
) -> None:
    from flowjury.cli.views.progress import amount_read
    from flowjury.core.writing import replacing
    from flowjury.flows.export.cic import as_cic
    from flowjury.flows.export.files import TABLE, write_frames
    from flowjury.pipeline.tabulation import flow_frames
    from flowjury.readers.datasets.schedule import read_schedule

    output = archive.output(output)
    schedule = read_schedule(labels) if labels else None
    traffic = archive.traffic
    if columns == ColumnSet.cic and (snapshots or not traffic.is_capture):
        raise InputError("--columns cic", "needs a capture, and cannot go with --snapshots")
    frames = flow_frames(traffic, archive.batches(), schedule, snapshots)
    with replacing(output, TABLE) as scratch:
        write_frames(
            map(as_cic, frames) if columns == ColumnSet.cic else frames, output.suffix, scratch
        )
    notes = traffic.notes() + (schedule.notes() if schedule else [])
    for note in (f"Read {amount_read(traffic)}, and wrote {output}.", *notes):
        logging.getLogger("flowjury").info("%s", note)
