"""Names for flows' targets, by the rule for captures: its own name, or else DNS's last answer."""

import collections
from collections.abc import Iterable

import numpy as np
import polars as pl

from flowjury.core.lru_table import FOUND, claim, find, new_slots
from flowjury.kernel import kernel
from flowjury.packets.payload.name_table import MAX_NAME, NameTable, address_key, lower, name_id
from flowjury.readers.logs.ordering import HELD_ROWS
from flowjury.readers.logs.schema import ANSWER, FLOW, ONE_WAY, OWN_NAME
from flowjury.readers.text.times import SECOND
from flowjury.readers.text.values import LINE

# A flow names its target just after it starts. The name is moved this far ahead, to be there first.
LEAD_SECONDS = 60

MOST_NAMES = HELD_ROWS + (1 << 18)  # a name is read long before the sorter lets its row go
_MOST_LINKS = 1 << 18
_ADDRESS = r"^(\d+(\.\d+){3}|[0-9a-fA-F]*:[0-9a-fA-F:.]+)$"
_NEWLINE = ord("\n")


def answers(cells: pl.DataFrame, question: pl.Expr, replies: pl.Expr) -> pl.DataFrame:
    """A row for each address in the text of a DNS reply."""
    words = replies.str.extract_all(r"""[^\s,"'\[\]]+""")
    frame = cells.select(LINE, "start", name=_host(question), dst=words, kind=ANSWER)
    return frame.drop_nulls().explode("dst").filter(pl.col("dst").str.contains(_ADDRESS))


def own_names(cells: pl.DataFrame, host: pl.Expr) -> pl.DataFrame:
    """A row for each TLS server name or HTTP host that is not an address."""
    start = pl.col("start") - LEAD_SECONDS * SECOND
    name = _host(host.str.replace(r":\d+$", ""))
    return cells.select(LINE, "link", start, name=name, kind=OWN_NAME).drop_nulls()


def _host(text: pl.Expr) -> pl.Expr:
    text = text.str.strip_chars().str.strip_suffix(".").str.replace_all("\n", " ", literal=True)
    return pl.when(~text.str.contains(r"^(|-|\(empty\)|\[.*|.*:.*|[\d.]+)$")).then(
        text.str.head(MAX_NAME)
    )


class HostNames:
    def __init__(self, most: int = MOST_NAMES) -> None:
        self.table, self._most = NameTable.empty(), most
        self.texts: collections.OrderedDict[int, str] = collections.OrderedDict()
        self._link_slots = new_slots(_MOST_LINKS)
        self._link_names = np.zeros(_MOST_LINKS, np.int64)

    def ids(self, names: pl.Series) -> np.ndarray:
        """Keep the names' text, and return their ids."""
        runs = names.rle().struct  # a reply's name comes again for each of its addresses
        names = runs["value"]
        text = bytearray((names + "\n").str.join("").item().encode())
        ids = np.empty(len(names), np.int64)
        _identify(np.frombuffer(text, np.uint8), self.table.spelling, ids)
        distinct, rows = np.unique(ids, return_index=True)
        spelled = names.gather(rows).str.to_lowercase().str.head(MAX_NAME)
        self.keep(zip(distinct.tolist(), spelled, strict=True))
        return ids.repeat(runs["len"].to_numpy())

    def keep(self, names: Iterable[tuple[int, str]]) -> None:
        for key, name in names:
            self.texts[key] = name
            self.texts.move_to_end(key)
        while len(self.texts) > self._most:
            self.texts.popitem(last=False)

    def text(self, name: int) -> str:
        return self.texts.get(name, "").encode().decode("ascii", "backslashreplace")

    def apply(self, rows: np.ndarray) -> None:
        """Learn from the rows that give names, and set each flow's. Rows are in start order."""
        _apply(rows, self.table, links=self._link_slots, link_names=self._link_names)


@kernel
def _identify(text: np.ndarray, spelling: np.ndarray, ids: np.ndarray) -> None:
    number = length = 0
    for at in range(len(text)):
        if text[at] == _NEWLINE:
            ids[number] = name_id(spelling, 0, length)
            number, length = number + 1, 0
        elif length < MAX_NAME:
            spelling[length] = lower(text[at])
            length += 1


@kernel
def _apply(rows: np.ndarray, table: NameTable, links: np.ndarray, link_names: np.ndarray) -> None:
    for number in range(len(rows)):
        row = rows[number]
        now, address = row.start / SECOND, address_key(row.dst_hi, row.dst_lo)
        if row.kind == ANSWER:
            table.address_names[claim(table.address_slots, address, now)[0]] = row.name
        elif row.kind == OWN_NAME:
            slot, status = claim(links, row.link, now)
            if status != FOUND:
                link_names[slot] = row.name
        elif row.kind in (FLOW, ONE_WAY):
            own, answered = find(links, row.link), find(table.address_slots, address)
            if own >= 0:
                row.name = link_names[own]
            elif answered >= 0:
                row.name = table.address_names[answered]
