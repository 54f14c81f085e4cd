"""Which stored incidents the allow rules hide: those that fit one whole, and are not confirmed."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence

from flowjury.detection.allow.from_incident import Extent, covers
from flowjury.detection.allow.rules import AllowRule
from flowjury.errors import InputError
from flowjury.store.incidents import JOINED

_FIELDS = ", ".join(f"'$.{name}'" for name in Extent._fields)
_AMONG = "IN (SELECT value FROM json_each(?))"


def numbered_rules(db: sqlite3.Connection) -> dict[int, AllowRule]:
    rows = db.execute("SELECT number, rule FROM allow_rules ORDER BY number")
    return {number: parse_rule(number, rule) for number, rule in rows}


def parse_rule(number: int, text: str) -> AllowRule:
    try:
        return AllowRule.model_validate(json.loads(text))
    except ValueError as error:
        cause = f"cannot be read; `flowjury incidents forget {number}` removes it"
        raise InputError(f"allow rule {number}", cause) from error


def hide(db: sqlite3.Connection, number: int, rule: AllowRule) -> None:
    """Hide what fits a new rule. The indexes narrow the search before any incident is read."""
    terms, values = ["hidden_by IS NULL"], []
    if rule.kind:
        terms.append(f"kind {_AMONG}")
        values.append(json.dumps(rule.kind))
    for networks in (rule.source, rule.target, rule.address):
        if networks and all(network.num_addresses == 1 for network in networks):
            terms.append(
                f"incidents.number IN (SELECT incident FROM parties WHERE address {_AMONG})"
            )
            values.append(json.dumps([str(network.network_address) for network in networks]))
    _apply(db, {number: rule}, _extents(db, " AND ".join(terms), values))


def review(db: sqlite3.Connection, incidents: Sequence[int]) -> None:
    """Decide afresh for incidents whose verdict, extent or rule has changed."""
    numbers = [json.dumps(incidents)]
    db.execute(f"UPDATE incidents SET hidden_by = NULL WHERE number {_AMONG}", numbers)
    if rules := numbered_rules(db):
        _apply(db, rules, _extents(db, f"incidents.number {_AMONG}", numbers))


def review_hidden(db: sqlite3.Connection, incidents: Sequence[int]) -> None:
    """An incident may outgrow the rule that hid it."""
    query = f"SELECT number FROM incidents WHERE hidden_by AND number {_AMONG}"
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
    for incident, extent in extents:
        alike.setdefault(extent, []).append(incident)
    index = _Index(rules)
    hidden: dict[int, list[int]] = {}
    for text, incidents in alike.items():
        if number := index.first_covering(Extent(*json.loads(text))):
            hidden.setdefault(number, []).extend(incidents)
    db.executemany(
        f"UPDATE incidents SET hidden_by = ? WHERE number {_AMONG}",
        [(number, json.dumps(incidents)) for number, incidents in hidden.items()],
    )


class _Index:
    """Rules by the hosts that they name as sources, so that an incident is tried against few."""

    def __init__(self, rules: dict[int, AllowRule]) -> None:
        self._rules = rules
        self._by_source: dict[str, list[int]] = {}
        self._others: list[int] = []
        for number, rule in rules.items():
            if rule.source and all(network.num_addresses == 1 for network in rule.source):
                for network in rule.source:
                    self._by_source.setdefault(str(network.network_address), []).append(number)
            else:
                self._others.append(number)

    def first_covering(self, extent: Extent) -> int | None:
        named = self._by_source.get(next(iter(extent.sources), ""), [])
        return next((n for n in (*named, *self._others) if covers(self._rules[n], extent)), None)
