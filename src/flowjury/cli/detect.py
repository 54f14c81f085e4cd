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
) -> None:
    """List the incidents in captures or flow logs, the most severe first."""
    from flowjury.cli import incident_view
    from flowjury.cli.progress import with_progress
    from flowjury.detection.eve import eve_alert
    from flowjury.readers.traffic import Traffic
    from flowjury.streams import appending

    jury = options.jury_of(models, jurors, signatures, home, allow, forget_days, adopt_hours)
    traffic = Traffic(inputs)
    detector = jury.detector(traffic)
    with appending(eve, [*traffic.paths, *jury.files]) if eve else contextlib.nullcontext() as file:
        incidents = detector.run(with_progress(traffic))
        if file:
            file.writelines(json.dumps(eve_alert(incident)) + "\n" for incident in incidents)
    incident_view.note_run(traffic, detector)
    if as_json:
        for incident in incidents:
            print(json.dumps(incident.as_json()))
    else:
        incident_view.show(incidents, show_all)
