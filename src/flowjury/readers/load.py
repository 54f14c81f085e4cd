"""Any files to one table in memory."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import polars as pl

from flowjury.errors import InputError
from flowjury.readers import arff, parquet, tables
from flowjury.readers.delimited import find_layout
from flowjury.readers.family import Family
from flowjury.readers.labelling import label
from flowjury.readers.source import Source
from flowjury.readers.table import Table
from flowjury.streams import expand


def read_table(
    paths: str | Path | Iterable[str | Path],
    *,
    label_column: str | None = None,
    normal_label: str | None = None,
    schedule: str | Path | None = None,
) -> Table:
    """Read files, folders or `-` of one family, recognised by content, as one table."""
    sources = [Source(path) for path in expand([paths] if isinstance(paths, str | Path) else paths)]
    hashes = tuple(source.sha256 for source in sources)
    formats, families, frames = zip(*map(_read, sources), strict=True)
    name = sources[0].name
    frame = _joined(sources, families, frames)
    if label_column is None and formats[0] == "ARFF" and families[0] is tables.OTHER:
        label_column = frame.columns[-1] if frame.dtypes[-1] == pl.Enum else None
    frame, features = label(frame, families[0], label_column, normal_label, name)
    described = dict.fromkeys(f"{a.title} ({b})" for a, b in zip(families, formats, strict=True))
    return Table(frame, features, families[0].name, False, hashes, ", ".join(described))


def _read(source: Source) -> tuple[str, Family, pl.DataFrame]:
    if source.head.startswith(parquet.MAGIC):
        return "Parquet", *tables.adopt(parquet.read_parquet(source), source.name)
    if arff.is_arff(source.lines):
        return "ARFF", *tables.adopt(arff.read_arff(source), source.name)
    if layout := find_layout(source.lines):
        return "CSV", *tables.read_delimited(source, layout)
    raise InputError(source.name, "is not a capture, a flow log or a table")


def _joined(
    sources: Sequence[Source], families: Sequence[Family], frames: Sequence[pl.DataFrame]
) -> pl.DataFrame:
    return pl.concat(frames, how="diagonal_relaxed")
