"""`flowjury detect`"""

import contextlib
import json
from pathlib import Path
from typing import Annotated

import typer

from flowjury.cli import detect_options as options


def detect(
    inputs: options.Inputs,
    models: options.Models = None,
    jurors: options.Jurors = "",
    signatures: options.SignatureFiles = None,
    home: options.HomeNetworks = None,
    allow: options.Allow = None,
    forget_days: options.ForgetDays = 7,
    adopt_hours: options.AdoptHours = 24,
    show_all: Annotated[bool, typer.Option("--all", help="List low incidents too.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print every incident as JSON.")] = False,
    eve: Annotated[
        Path | None, typer.Option(metavar="F", help="Append every incident to this EVE file.")
    ] = None,
    store: Annotated[
        Path | None,
        typer.Option(metavar="DB", help="Keep the incidents in this store, and heed its rules."),
    ] = None,
) -> None:
    """List the incidents in captures or flow logs, the most severe first."""
    from flowjury.cli import incident_view
    from flowjury.cli.progress import with_progress
    from flowjury.detection.eve import eve_alert
    from flowjury.detection.incidents import ranked
    from flowjury.pipeline.recorder import Recorder
    from flowjury.readers.traffic import Traffic
    from flowjury.store.database import open_store
    from flowjury.streams import appending

    jury = options.jury_of(models, jurors, signatures, home, allow, forget_days, adopt_hours)
    traffic = Traffic(inputs)
    with contextlib.ExitStack() as stack:
        db = stack.enter_context(open_store(store, create=True)) if store else None
        detector = jury.detector(traffic, db=db)
        kept = [*traffic.paths, *jury.files, *filter(None, [store])]
        file = stack.enter_context(appending(eve, kept)) if eve else None
        recorder = Recorder(traffic.features, live=False)
        found = detector.find(with_progress(traffic), recorder.add if db else None)
        incidents = ranked(each.incident for each in found)
        if db:
            recorder.save_run(db, found, detector)
        if file:
            file.writelines(json.dumps(eve_alert(incident)) + "\n" for incident in incidents)
    incident_view.note_run(traffic, detector)
    if as_json:
        for incident in incidents:
            print(json.dumps(incident.as_json()))
    else:
        incident_view.show(incidents, show_all)
