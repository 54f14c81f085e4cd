"""The names that a predicate may use, for flows and for each table of events."""

import difflib
import functools
from collections.abc import Iterable
from typing import Literal

from flowjury.flows.batch import CONN
from flowjury.flows.features.catalog import FEATURES
from flowjury.flows.features.lookalikes import LOOKALIKES
from flowjury.protocols import fields
from flowjury.protocols.registry import PROTOCOLS

Type = Literal["number", "flag", "text", "texts", "address"]

DIRECTIONS = ("inbound", "outbound", "internal", "exposed")
EVENTS = (CONN, *sorted(PROTOCOLS))

_OF_FIELD: dict[type, Type] = {
    fields.Text: "text",
    fields.Texts: "texts",
    fields.Address: "address",
    fields.Flag: "flag",
}
COMMON: dict[str, Type] = {
    **dict.fromkeys([*DIRECTIONS, "common_port", "unicast", "platform"], "flag"),
    **dict.fromkeys(["src_port", "dst_port", "transport"], "number"),
    **dict.fromkeys(["src", "dst"], "address"),
}


@functools.cache
def vocabulary(event: str) -> dict[str, Type]:
    if event not in EVENTS:
        raise ValueError(f"no event is named {event}; there are {', '.join(EVENTS)}")
    own: dict[str, Type]
    if event == CONN:
        own = {name: "flag" if f.unit == "flag" else "number" for name, f in FEATURES.items()}
        own |= dict.fromkeys([*LOOKALIKES, "closes"], "flag")
        own |= dict.fromkeys(["name", "domain"], "text")
        return own | COMMON
    own = {field.name: _OF_FIELD.get(type(field), "number") for field in PROTOCOLS[event].fields}
    return {**COMMON, "time": "number", **own}


class UnknownName(ValueError):
    def __init__(self, name: str, event: str, known: Iterable[str]) -> None:
        what = "feature" if event == CONN else f"field of {event}"
        close = "".join(f"; try {c}" for c in difflib.get_close_matches(name, list(known), 1))
        super().__init__(f"no {what} is named {name}{close}")
        self.name = name
