"""`flowjury detect`"""

import contextlib
import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from flowjury.cli import detect_options as options
from flowjury.cli.cluster_options import Cluster, Sensors
from flowjury.errors import printable
from flowjury.scoring.forgetting import ADOPT_HOURS, FORGET_DAYS

if TYPE_CHECKING:
    from flowjury.cli.archives import Archive
    from flowjury.pipeline.jury import Jury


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
    from flowjury.cli.archives import each_archive

    jury = options.jury_of(models, jurors, signatures, home, allow, forget_days, adopt_hours)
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
    from flowjury.cli import incident_view
    from flowjury.detection.eve import eve_alert
    from flowjury.detection.incidents import ranked
    from flowjury.pipeline.recorder import Recorder
    from flowjury.store.database import open_store
    from flowjury.streams import appending, replacing

    traffic, report = archive.traffic, report and archive.output(report)
    with contextlib.ExitStack() as stack:
        db = stack.enter_context(open_store(store, create=True)) if store else None
        detector = jury.detector(traffic, db=db)
        kept = [*archive.paths, *jury.files, *filter(None, [store])]
        file = stack.enter_context(appending(eve, kept)) if eve else None
        page = report and stack.enter_context(replacing(report, [*kept, *filter(None, [eve])]))
        recorder = Recorder(traffic.features, live=False)
        found = detector.find(archive.batches(), recorder.add if db or page else None)
        incidents = ranked(each.incident for each in found)
        if db:
            recorder.save_run(db, found, detector)
        if file:
            alerts = (eve_alert(incident) | archive.named("host") for incident in incidents)
            file.writelines(json.dumps(alert) + "\n" for alert in alerts)
        if page:
            from flowjury.console.report import Run, report_of

            names = [path.name for path in traffic.paths]
            run = Run(names, incident_view.run_notes(traffic, detector), detector)
            page.write_text(report_of(run, recorder, found), encoding="utf-8")
    incident_view.note_run(traffic, detector)
    if as_json:
        for incident in incidents:
            print(json.dumps(incident.as_json() | archive.named("sensor")))
    else:
        if archive.sensor:
            print(f"Sensor {printable(archive.sensor)}")
        incident_view.show(incidents, show_all)
