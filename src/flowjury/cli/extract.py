"""`flowjury extract`"""

import contextlib
import logging
from pathlib import Path
from typing import Annotated

import typer

from flowjury.cli.options import detection as options
from flowjury.errors import InputError
from flowjury.scoring.drift.settings import ADOPT_HOURS, FORGET_DAYS


def extract(
    captures: Annotated[
        list[Path], typer.Argument(metavar="CAPTURE...", help="The captures that detect read.")
    ],
    incident: Annotated[str, typer.Option(metavar="ID", help="The id that detect printed.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="OUT.pcap", help="The capture to write.")
    ],
    models: options.Models = None,
    jurors: options.Jurors = "",
    signatures: options.SignatureFiles = None,
    home: options.HomeNetworks = None,
    allow: options.Allow = None,
    forget_days: options.ForgetDays = FORGET_DAYS,
    adopt_hours: options.AdoptHours = ADOPT_HOURS,
    store: Annotated[
        Path | None, typer.Option(metavar="DB", help="Heed the rules in this store.")
    ] = None,
) -> None:
    """Write one incident's packets to a capture file. Give the options that detect had."""
    from flowjury.cli.views.progress import with_progress
    from flowjury.core.wording import counted
    from flowjury.core.writing import check_outputs
    from flowjury.pipeline.extract_file import EXTRACT, extract_writer
    from flowjury.pipeline.extraction import copy_flows
    from flowjury.readers.traffic import Traffic
    from flowjury.store.database import open_store

    for path in captures:
        if str(path) == "-" or path.is_fifo():
            raise InputError(path, "extract reads its input twice, so save the pipe to a file")
    jury = options.jury_of(models, jurors, signatures, home, allow, forget_days, adopt_hours)
    check_outputs([(output, EXTRACT)], [*captures, *jury.files, *filter(None, [store])])
    traffic = Traffic(captures)
    if not traffic.is_capture:
        raise InputError(captures[0], "a log holds no packets; extract needs the capture")
    with open_store(store) if store else contextlib.nullcontext() as db:
        detector = jury.detector(traffic, trace=True, db=db)
    with extract_writer(output) as writer:
        detector.run(with_progress(traffic))
        flow_ids = detector.flow_ids(incident.strip().lower())
        if not len(flow_ids):
            cause = f"holds no incident {incident}; give the inputs and options that detect had"
            raise InputError(captures[0], cause)
        copy_flows(traffic.captures(), flow_ids, writer)
    written = counted(writer.packets, "packet"), counted(len(flow_ids), "flow"), output
    logging.getLogger("flowjury").info("Wrote %s of %s to %s.", *written)
