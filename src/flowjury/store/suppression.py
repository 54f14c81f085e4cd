"""Which stored incidents the allow rules hide: those that fit one whole, and are not confirmed."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence

from flowjury.detection.allow.from_incident import Extent, covers
from flowjury.detection.allow.rules import AllowRule
from flowjury.errors import InputError
from flowjury.flows.addresses import Network
from flowjury.store.incidents import AMONG, JOINED

_ANY_SOURCE = "*"
_FIELDS = ", ".join(f"'$.{name}'" for name in Extent._fields)


def numbered_rules(db: sqlite3.Connection, sensor: str | None = None) -> dict[int, AllowRule]:
    """Those that hold at a sensor, named as in the tables. With None, those that hold at any."""
    query = "SELECT number, rule FROM allow_rules WHERE sensor IN ('', coalesce(?, sensor))"
    rows = db.execute(f"{query} ORDER BY number", [sensor])
    return {number: _parse(number, rule) for number, rule in rows}


def _parse(number: int, text: str) -> AllowRule:
    try:
        return AllowRule.model_validate(json.loads(text))
    except ValueError as error:
        cause = f"cannot be read; `flowjury incidents forget {number}` removes it"
        raise InputError(f"allow rule {number}", cause) from error


def hide(db: sqlite3.Connection, number: int, rule: AllowRule, sensor: str) -> None:
    """Hide what fits a new rule. The indexes narrow the search before any incident is read."""
    terms, values = ["hidden_by IS NULL", "? IN ('', sensor)"], [sensor]
    if rule.kind:
        terms.append(f"kind {AMONG}")
        values.append(json.dumps(rule.kind))
    for networks in (rule.source, rule.target, rule.address):
        if hosts := _hosts(networks):
            terms.append(
                f"incidents.number IN (SELECT incident FROM parties WHERE address {AMONG})"
            )
            values.append(json.dumps(hosts))
    _apply(db, {number: rule}, _extents(db, " AND ".join(terms), values))


def review(db: sqlite3.Connection, incidents: Sequence[int]) -> None:
    """Decide afresh for incidents whose verdict, extent or rule has changed."""
    numbers = [json.dumps(incidents)]
    db.execute(f"UPDATE incidents SET hidden_by = NULL WHERE number {AMONG}", numbers)
    sensors = db.execute(f"SELECT DISTINCT sensor FROM incidents WHERE number {AMONG}", numbers)
    for (sensor,) in sensors.fetchall():
        if rules := numbered_rules(db, sensor):
            there = f"incidents.number {AMONG} AND sensor = ?"
            _apply(db, rules, _extents(db, there, [*numbers, sensor]))


def review_hidden(db: sqlite3.Connection, incidents: Sequence[int]) -> None:
    """An incident may outgrow the rule that hid it."""
    query = f"SELECT number FROM incidents WHERE hidden_by AND number {AMONG}"
    if hidden := [number for (number,) in db.execute(query, [json.dumps(incidents)])]:
        review(db, hidden)


def _extents(db: sqlite3.Connection, where: str, values: list[str]) -> Iterator[tuple[int, str]]:
    return db.execute(
        f"SELECT incidents.number, json_extract(body, {_FIELDS}) FROM {JOINED}"
        f" JOIN bodies ON bodies.incident = incidents.number WHERE attack IS NOT 1 AND {where}",
        values,
    )


def _apply(
    db: sqlite3.Connection, rules: dict[int, AllowRule], extents: Iterable[tuple[int, str]]
) -> None:
    alike: dict[str, list[int]] = {}
    for incident, text in extents:
        alike.setdefault(text, []).append(incident)
    # Rules are indexed by the hosts that they name as sources, so that an extent meets few.
    by_source: dict[str, list[int]] = {_ANY_SOURCE: []}
    for number, rule in rules.items():
        for source in _hosts(rule.source) or [_ANY_SOURCE]:
            by_source.setdefault(source, []).append(number)
    for text, incidents in alike.items():
        extent = Extent(*json.loads(text))
        likely = by_source.get(next(iter(extent.sources), ""), []) + by_source[_ANY_SOURCE]
        if first := next((number for number in likely if covers(rules[number], extent)), None):
            update = f"UPDATE incidents SET hidden_by = ? WHERE number {AMONG}"
            db.execute(update, [first, json.dumps(incidents)])


def _hosts(networks: Sequence[Network]) -> list[str]:
    """Their addresses, if each is a single host."""
    if any(network.num_addresses > 1 for network in networks):
        return []
    return [str(network.network_address) for network in networks]
