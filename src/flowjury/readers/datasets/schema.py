"""What has to be said about a family of tables in order to read it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from flowjury.readers.datasets.labels import Namer, plain
from flowjury.readers.text.blocks import key
from flowjury.readers.text.times import SECOND


@dataclass(frozen=True)
class Family:
    """Tables whose columns mean the same, however they are spelled.

    columns: each known column, with its other spellings after `|`. They are numbers, unless they
        are listed under `text`.
    marks: columns that together give the family away.
    never_features: identifiers, and columns that give the answer away.
    labels: the columns that may hold the label, most detailed first.
    headerless: the column names for a first row that is data, if it is this family's.
    source, start: the columns that say who began a flow, and when. By default, flowjury's names.
    tick: the nanoseconds in one unit of `start`, if that holds numbers.
    tidy: puts the family's known quirks right.
    """

    name: str
    title: str
    columns: Sequence[str] = ()
    marks: Sequence[str] = ()
    text: Sequence[str] = ()
    never_features: Sequence[str] = ()
    labels: Sequence[str] = ()
    namer: Namer = plain
    headerless: Callable[[Sequence[str]], Sequence[str] | None] = lambda row: None
    source: str = "src"
    start: str = "start"
    tick: int = SECOND
    tidy: Callable[[pl.DataFrame, str], pl.DataFrame] = lambda frame, name: frame

    @cached_property
    def _spellings(self) -> Mapping[str, str]:
        every = (column.split("|") for column in self.columns)
        return {key(other): spellings[0] for spellings in every for other in spellings}

    def spell(self, column: str) -> str:
        """The family's one name for a column."""
        return self._spellings.get(key(column), column.strip())

    def knows(self, column: str) -> bool:
        return key(column) in self._spellings

    def fits(self, header: Sequence[str]) -> bool:
        return set(self.marks) <= set(map(self.spell, header))
