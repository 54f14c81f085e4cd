"""`flowjury detect`"""

import contextlib
import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from flowjury.cli.options import detection as options
from flowjury.cli.options.cluster import Cluster, Sensors
from flowjury.core.writing import (
    STORE,
    FileKind,
    as_input_error,
    check_outputs,
    replacing,
    starts_with,
)
from flowjury.errors import printable
from flowjury.scoring.drift.settings import ADOPT_HOURS, FORGET_DAYS

if TYPE_CHECKING:
    from flowjury.cli.multi_sensor import Archive
    from flowjury.pipeline.jury import Jury

REPORT = FileKind(
    "a report from `flowjury detect`",
    starts_with(r"<!doctype html>.*?<title>[^<]* · flowjury report</title>".encode()),
)


def detect(
    inputs: options.Inputs,
    models: options.Models = None,
    jurors: options.Jurors = "",
    signatures: options.SignatureFiles = None,
    home: options.HomeNetworks = None,
    allow: options.Allow = None,
    forget_days: options.ForgetDays = FORGET_DAYS,
    adopt_hours: options.AdoptHours = ADOPT_HOURS,
    show_all: Annotated[bool, typer.Option("--all", help="List low incidents too.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print every incident as JSON.")] = False,
    eve: Annotated[
        Path | None, typer.Option(metavar="F", help="Append every incident to this EVE file.")
    ] = None,
    store: Annotated[
        Path | None,
        typer.Option(metavar="DB", help="Keep the incidents in this store, and heed its rules."),
    ] = None,
    report: Annotated[
        Path | None,
        typer.Option(metavar="F.html", help="Write the console's pages for this run as one file."),
    ] = None,
    cluster: Cluster = None,
    sensors: Sensors = False,
) -> None:
    """List the incidents in captures or flow logs, the most severe first."""
    from flowjury.cli.multi_sensor import each_archive, outputs_named
    from flowjury.pipeline.eve_log import EVE

    jury = options.jury_of(models, jurors, signatures, home, allow, forget_days, adopt_hours)
    outputs = [(path, kind) for path, kind in ((store, STORE), (eve, EVE)) if path]
    if report:
        outputs += [(path, REPORT) for path in outputs_named(report, inputs, sensors)]
    check_outputs(outputs, [*inputs, *jury.files])
    each_archive(
        inputs,
        sensors,
        cluster,
        lambda one: _judge(one, jury, show_all, as_json, eve, store, report),
    )


def _judge(
    archive: "Archive",
    jury: "Jury",
    show_all: bool,
    as_json: bool,
    eve: Path | None,
    store: Path | None,
    report: Path | None,
) -> None:
    from flowjury.cli.views import incident_list
    from flowjury.detection.incidents.eve import eve_alert
    from flowjury.detection.incidents.incident import ranked
    from flowjury.pipeline.eve_log import append_events
    from flowjury.pipeline.recorder import Recorder
    from flowjury.store.database import open_store

    traffic, report = archive.traffic, report and archive.output(report)
    with contextlib.ExitStack() as stack:
        db = stack.enter_context(open_store(store, create=True)) if store else None
        detector = jury.detector(traffic, db=db)
        recorder = Recorder(traffic.features, live=False)
        found = detector.find(archive.batches(), recorder.add if db or report else None)
        incidents = ranked(each.incident for each in found)
        if db:
            recorder.save_run(db, found, detector)
        if eve:
            with as_input_error(eve):
                append_events(eve, (eve_alert(each) | archive.named("host") for each in incidents))
        if report:
            from flowjury.console.report import Run, report_of

            names = [path.name for path in traffic.paths]
            run = Run(names, incident_list.run_notes(traffic, detector), detector)
            page = report_of(run, recorder, found)
            with replacing(report, REPORT) as scratch:
                scratch.write_text(page, encoding="utf-8")
    incident_list.note_run(traffic, detector)
    if as_json:
        for incident in incidents:
            print(json.dumps(incident.as_json() | archive.named("sensor")))
    else:
        if archive.sensor:
            print(f"Sensor {printable(archive.sensor)}")
        incident_list.show(incidents, show_all)
