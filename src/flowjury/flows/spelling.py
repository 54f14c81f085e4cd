"""The text of the names in a batch, which is fixed when the batch is made."""

from collections.abc import Callable

import numpy as np

from flowjury.packets.payload import name_table
from flowjury.packets.payload.name_table import COUNT, MAX_NAME, new_table, text_of, with_names

_FEW_NAMES = 1 << 16  # are kept without asking which are still in use


class Spelling:
    """Turns the id of one of the given names into its text, and any other into ""."""

    def __init__(self, names: np.ndarray, *sources: np.ndarray) -> None:
        self.table = with_names(new_table(), names, *sources)

    def __call__(self, name: int) -> str:
        return text_of(self.table, name)


class NamesInUse:
    """Keeps the text of names for as long as records refer to them."""

    def __init__(self) -> None:
        self.table, self._most = new_table(), _FEW_NAMES

    def add(self, names: np.ndarray, source: np.ndarray) -> None:
        self.table = with_names(self.table, names, source)

    def add_spelled(self, names: np.ndarray, spell: Callable[[int], str]) -> None:
        if isinstance(spell, Spelling):
            self.add(names, spell.table)
            return
        for name in np.unique(names[names != 0]).tolist():
            if text := bytearray(spell(name), "ascii", "backslashreplace")[:MAX_NAME]:
                if name_table.is_crowded(self.table):
                    self.table = name_table.grown(self.table)
                name_table.add_text(self.table, name, np.frombuffer(text, np.uint8), 0, len(text))

    def tidy(self, in_use: Callable[[], np.ndarray]) -> None:
        """Drop the other names, if many have gathered."""
        if self.table[COUNT] > self._most:
            self.table = with_names(new_table(), in_use(), self.table)
            self._most = 2 * int(self.table[COUNT]) + _FEW_NAMES
