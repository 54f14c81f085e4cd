"""Appends alerts to an EVE file."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from flowjury.detection.eve import eve_alert
from flowjury.detection.incidents import Incident
from flowjury.errors import InputError
from flowjury.streams import appending


class EveFile:
    """It is opened anew for each line, so logrotate needs to send no signal."""

    def __init__(self, path: Path, inputs: Sequence[Path]) -> None:
        if path.exists() and not path.is_file():
            raise InputError(path, "the EVE output must be a plain file")
        with appending(path, inputs):
            self._path = path

    def send(self, incident: Incident) -> None:
        line = json.dumps(eve_alert(incident)).encode() + b"\n"
        with self._path.open("a+b", buffering=0) as file:
            size = file.seek(0, os.SEEK_END)
            if size and os.pread(file.fileno(), 1, size - 1) not in (b"\n", b""):
                line = b"\n" + line  # a crash tore the last line
            written = 0
            try:
                while written < len(line):
                    written += file.write(line[written:])
            except OSError:
                if file.seek(0, os.SEEK_END) == size + written:  # nobody has written since
                    file.truncate(size)
                raise
            os.fsync(file.fileno())
