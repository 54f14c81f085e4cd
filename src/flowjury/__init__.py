"""A network intrusion detector that turns traffic into a short list of incidents."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from flowjury.core.lazy import lazy_getattr

if TYPE_CHECKING:
    import polars as pl

    from flowjury.detection.incidents.incident import Incident
    from flowjury.pipeline.jury import Jury
    from flowjury.readers.traffic import Traffic
    from flowjury.scoring.model_file import load_model

__all__ = ["Incident", "Jury", "Traffic", "load_model", "read"]

# Imported on first use, so that `flowjury --help` loads neither NumPy nor Numba.
_MODULES = {
    "Incident": "detection.incidents.incident",
    "Jury": "pipeline.jury",
    "Traffic": "readers.traffic",
    "load_model": "scoring.model_file",
}
__getattr__ = lazy_getattr(__name__, _MODULES)


def read(
    path: str | Path | Iterable[str | Path],
    *,
    label_column: str | None = None,
    normal_label: str | None = None,
    schedule: str | Path | None = None,
) -> "pl.DataFrame":
    """Captures, flow logs or tables as a Polars frame. The format is recognised by content.

    The last three columns are the labels: `binary`, `category` and `attack`. Bad input raises
    `flowjury.errors.InputError`, a kind of ValueError.
    """
    from flowjury.readers.load import read_table

    return read_table(
        path,
        label_column=label_column,
        normal_label=normal_label,
        schedule=schedule,
        as_scored=False,
    ).frame
