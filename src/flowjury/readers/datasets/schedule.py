"""Labels from a schedule: a CSV file that says who attacked whom, and when."""

import contextlib
import functools
import ipaddress
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from flowjury.errors import InputError
from flowjury.flows.addresses import Network, within
from flowjury.flows.batch import Flows
from flowjury.readers.datasets.table import NORMAL
from flowjury.readers.formats import refuse_binary
from flowjury.readers.logs.schema import positions
from flowjury.readers.source import Source
from flowjury.readers.text.blocks import key
from flowjury.readers.text.delimited import find_layout, read_cells
from flowjury.readers.text.protocols import protocol_number
from flowjury.readers.text.times import date_and_zone
from flowjury.readers.text.values import LINE

MOST_RULES = 10_000

_FIELDS = {
    "src": "src|source|attacker|src_ip|source_ip",
    "dst": "dst|destination|target|victim|dst_ip|dest_ip|destination_ip",
    "src_port": "src_port|source_port|sport",
    "dst_port": "dst_port|destination_port|dest_port|dport|port|ports",
    "protocol": "protocol|proto",
    "start": "start|start_time",
    "end": "end|end_time",
    "label": "label",
}
_REMARKS = ("", "comment", "comments", "note", "notes", "remark", "remarks", "description")
_ANY = ("", "*", "-", "any")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class ScheduleRule:
    """One row. A field that is left empty matches every flow. Times are in nanoseconds."""

    line: int
    label: str
    src: tuple[Network, ...] = ()
    dst: tuple[Network, ...] = ()
    src_port: tuple[range, ...] = ()
    dst_port: tuple[range, ...] = ()
    protocol: tuple[int, ...] = ()
    start: int = -(1 << 63)
    end: int = (1 << 63) - 1

    def matches(self, flows: Flows) -> np.ndarray:
        found = (self.start <= flows["start"]) & (flows["start"] <= self.end)
        if not found.any():
            return found
        choices = [
            [within(flows["src_hi"], flows["src_lo"], network) for network in self.src],
            [within(flows["dst_hi"], flows["dst_lo"], network) for network in self.dst],
            [_among(flows["src_port"], ports) for ports in self.src_port],
            [_among(flows["dst_port"], ports) for ports in self.dst_port],
            [flows["protocol"] == number for number in self.protocol],
        ]
        return np.all([found, *(np.any(either, axis=0) for either in choices if either)], axis=0)


def _among(values: np.ndarray, ports: range) -> np.ndarray:
    return (ports.start <= values) & (values < ports.stop)


class Schedule:
    def __init__(self, name: str, rules: list[ScheduleRule]) -> None:
        self.name = name
        self.rules = rules
        self._used = np.zeros(len(rules) + 1, np.bool_)

    def labels(self, flows: Flows) -> pl.Series:
        """The label of the first rule that each flow matches, or "normal"."""
        chosen = np.full(len(flows), len(self.rules))
        for number, rule in reversed(list(enumerate(self.rules))):
            chosen[rule.matches(flows)] = number
        self._used[chosen] = True
        return pl.Series("label", [*(rule.label for rule in self.rules), NORMAL]).gather(chosen)

    def notes(self) -> list[str]:
        """Names the rules that have labelled nothing, which often means a wrong zone."""
        idle = [str(self.rules[number].line) for number in np.flatnonzero(~self._used[:-1])]
        lines = ", ".join(idle[:10]) + (" and more" if len(idle) > 10 else "")
        return [f"{self.name}: no flow took its label from line {lines}."] if idle else []


def read_schedule(path: str | Path) -> Schedule:
    source = Source(Path(path))
    refuse_binary(source)
    layout = find_layout(source.lines)
    columns = positions(layout.first, _FIELDS, None, source.name) if layout else {}
    expected = f"a schedule's columns are {', '.join(_FIELDS)}"
    if layout is None or "label" not in columns:
        raise InputError(source.name, f"has no header with a label column; {expected}")
    for position, cell in enumerate(layout.first):
        if position not in columns.values() and key(cell) not in _REMARKS:
            raise InputError(source.name, f"the column {cell!r} is unknown or repeated; {expected}")
    rules: list[ScheduleRule] = []
    for cells in read_cells(source, layout, columns):
        if len(rules) + len(cells) > MOST_RULES:
            raise InputError(source.name, f"has over {MOST_RULES:,} rows")
        rules += (_rule(row, source.name) for row in cells.iter_rows(named=True))
    if not rules:
        raise InputError(source.name, "holds no rows")
    return Schedule(source.name, rules)


def _rule(row: dict[str, Any], name: str) -> ScheduleRule:
    line, label = row.pop(LINE), (row.pop("label") or "").strip()
    if not label:
        raise InputError(name, f"line {line} has no label")
    fields = {}
    for field, cell in row.items():
        if (text := (cell or "").strip()).lower() not in _ANY:
            try:
                fields[field] = _READERS[field](text)
            except ValueError as error:
                raise InputError(name, f"line {line}: {text[:60]!r} in {field} {error}") from error
    rule = ScheduleRule(line, label, **fields)
    if rule.end < rule.start:
        raise InputError(name, f"line {line} ends before it starts")
    return rule


def _each(read: Callable[[str], Any], text: str) -> tuple[Any, ...]:
    return tuple(read(word) for word in re.split(r"[\s,;|]+", text) if word)


def _network(text: str) -> Network:
    with contextlib.suppress(ValueError):
        return ipaddress.ip_network(text, strict=False)
    raise ValueError("is not an address or a CIDR block")


def _ports(text: str) -> range:
    found = re.fullmatch(r"(\d{1,5})(?:\.0|[-:\u2013](\d{1,5}))?", text)
    if not found or not int(found[1]) <= int(found[2] or found[1]) <= 65535:
        raise ValueError("is not a port or a range such as 1-1024")
    return range(int(found[1]), int(found[2] or found[1]) + 1)


def _protocol(text: str) -> int:
    number = protocol_number(text)
    if number is None:
        raise ValueError("is not a protocol's name or number")
    return number


def _instant(text: str) -> int:
    if re.fullmatch(r"\d{9,10}(\.\d+)?", text):
        return round(float(text) * 1e6) * 1000
    date, zone = (part[0] for part in date_and_zone(pl.Series([text])))
    if date is None:
        raise ValueError("is not a time with the year first, such as 2024-12-31 23:59+01:00")
    if not zone:
        raise ValueError("has no time zone: add Z, an offset or a name such as Europe/Prague")
    local = pl.Series([date]).str.to_datetime("%Y-%m-%d %H:%M:%S%.f", strict=False)[0]
    if local is None or not 1970 <= local.year < 2262:
        raise ValueError("is not a date between 1970 and 2261")
    return (_zoned(local, zone) - _EPOCH) // timedelta(microseconds=1) * 1000


def _zoned(local: datetime, zone: str) -> datetime:
    # An abbreviation may name several zones, or summer time that the database's zone lacks.
    try:
        if "/" not in zone:
            return datetime.fromisoformat(local.isoformat() + re.sub(r"^[^-+Z]", "?", zone))
        time = local.replace(tzinfo=ZoneInfo(zone.strip("[]")))
    except (KeyError, OSError, ValueError) as error:
        raise ValueError("has an unknown zone: give Z, +01:00 or Europe/Prague") from error
    if time.utcoffset() != time.replace(fold=1).utcoffset():
        raise ValueError("falls in a change of the clocks: give an offset")
    return time


_READERS: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(["src", "dst"], functools.partial(_each, _network)),
    **dict.fromkeys(["src_port", "dst_port"], functools.partial(_each, _ports)),
    **dict.fromkeys(["start", "end"], _instant),
    "protocol": functools.partial(_each, _protocol),
}
