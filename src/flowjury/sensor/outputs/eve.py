"""Appends alerts to an EVE file."""

import re
from collections.abc import Sequence
from pathlib import Path

from flowjury.core.streams import HEAD_BYTES
from flowjury.core.writing import as_input_error, check_outputs
from flowjury.detection.incidents.eve import eve_alert
from flowjury.detection.incidents.incident import Incident
from flowjury.errors import InputError
from flowjury.pipeline.eve_log import EVE, append_events

# We write alerts alone, and unlike Suricata put a space after the colon.
_OTHERS_EVENT = re.compile(rb'"event_type":("| "(?!alert")\w+")')


class EveFile:
    """It is opened anew for each line, so logrotate needs to send no signal."""

    def __init__(self, path: Path, inputs: Sequence[Path]) -> None:
        self._path = path
        with as_input_error(path):
            if path.exists() and not path.is_file():
                raise InputError(path, "the EVE output must be a plain file")
            check_outputs([(path, EVE)], [other for other in inputs if not other.is_dir()])
            # A followed folder may hold our own alerts, or the sensor could not start again.
            if _has_other_writer(path):
                check_outputs([(path, EVE)], inputs)
            append_events(path, [])

    def send(self, incident: Incident) -> None:
        append_events(self._path, [eve_alert(incident)])


def _has_other_writer(path: Path) -> bool:
    if not path.exists():
        return False
    with path.open("rb") as file:
        return bool(_OTHERS_EVENT.search(file.read(HEAD_BYTES)))
