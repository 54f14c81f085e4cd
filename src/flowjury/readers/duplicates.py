"""Finds inputs that repeat another, as a log does beside its compressed copy."""

import hashlib
from collections import Counter
from collections.abc import Iterable

from flowjury.readers.source import Source


def copies_among(sources: Iterable[Source]) -> list[Source]:
    """The files that unpack to the same bytes as an earlier one.

    Only files that start alike are read through, so an archive without copies costs nothing.
    """
    files = [source for source in sources if source.is_file]
    heads = Counter(file.head for file in files)
    alike = [file for file in files if heads[file.head] > 1]
    first: dict[bytes, Source] = {}
    return [file for file in alike if first.setdefault(_digest(file), file) is not file]


def _digest(source: Source) -> bytes:
    with source.open() as stream:
        return hashlib.file_digest(stream, "sha256").digest()
