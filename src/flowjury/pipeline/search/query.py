"""Which records a search wants, and their public form."""

import ast
import difflib
import ipaddress
import math
import re
import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import cast

import numpy as np
import polars as pl

from flowjury.core.wording import listed
from flowjury.detection.home_net import Home
from flowjury.detection.signatures.predicate import MAX_LENGTH, Predicate
from flowjury.detection.signatures.vocabulary import DIRECTIONS, EVENTS, UnknownName, vocabulary
from flowjury.errors import InputError
from flowjury.flows.batch import CONN, Flows
from flowjury.flows.export.frames import TIME, dtype_of, feature_frame, identity_frame
from flowjury.flows.features.catalog import FEATURES
from flowjury.flows.features.context import Context
from flowjury.pipeline.home_wait import HomeWait
from flowjury.protocols.batch import EventBatch
from flowjury.protocols.events import DTYPES
from flowjury.protocols.registry import PROTOCOLS
from flowjury.store.user_input import parse_address

COMMON = pl.Schema(
    {
        "event": pl.String(),
        "time": TIME,
        "src": pl.String(),
        "dst": pl.String(),
        "src_port": pl.Int32(),
        "dst_port": pl.Int32(),
        "community_id": pl.String(),
    }
)
FLOW_FEATURES = (
    *("transport", "app", "state", "duration"),
    *("fwd_packets", "bwd_packets", "fwd_bytes", "bwd_bytes"),
)

_FLOW_NAMES = ("name", "domain")
_OWN_NAMES = ("host_name", "hostname", "client_fqdn")  # fields in which a client names itself
_NAME = re.compile(r"(?=.*[^\d.])[\w$-][\w.$-]{0,252}")


class SearchQuery:
    """since, until: seconds since 1970, both included.

    tables: those asked for that have the fields which `where` and `top` name, with their columns.
    names: the fields that `where` reads.
    """

    def __init__(
        self,
        *,
        events: Sequence[str] = (),
        hosts: Sequence[str] = (),
        where: str | None = None,
        since: float | None = None,
        until: float | None = None,
        top: str | None = None,
    ) -> None:
        tables = _tables(events)
        if top is not None:
            tables = _having(top, tables)
        self._where = {} if where is None else _alternatives(where, tables)
        self._hosts = _of_hosts(hosts, tables) if hosts else {}
        self.names = {name for parts in self._where.values() for p in parts for name in p.names}
        named = sorted(FEATURES.keys() & {*self.names, top})
        self._features = tuple(dict.fromkeys([*FLOW_FEATURES, *named]))
        self.tables = {
            table: _columns(table, self._features)
            for table in tables
            if self._where.get(table, True) and self._hosts.get(table, True)
        }
        self._needs_context = CONN in self.tables and (where is not None or top in FEATURES)
        self._since = -math.inf if since is None else np.round(since * 1e6)
        self._until = math.inf if until is None else np.round(until * 1e6)
        if self._since > self._until:
            raise InputError("--since", "is later than --until")

    @property
    def needs_home(self) -> bool:
        return not self.names.isdisjoint(DIRECTIONS)

    def find(
        self, batches: Iterable[Flows], context: Context, home: Home
    ) -> Iterator[tuple[int, pl.DataFrame | None]]:
        """For each batch of `tables`, its size and those of its records that fit, if any do."""
        if self._needs_context:
            batches = (context.add(b) if b.event == CONN else b for b in batches)
        if self.needs_home:
            batches = _with_directions(batches, home)
        for batch in batches:
            if batch.event in self.tables and len(batch):
                rows = np.flatnonzero(self._fits(batch))
                yield len(batch), self._public(batch, rows) if len(rows) else None

    def _fits(self, batch: Flows) -> np.ndarray:
        microseconds = batch["start"] // 1000
        fits = (self._since <= microseconds) & (microseconds <= self._until)
        if batch.event == CONN:
            fits &= batch["closes"]
        for tests in (self._hosts, self._where):
            if tests and fits.any():
                fits &= np.any([test(batch) for test in tests[batch.event]], axis=0)
        return fits

    def _public(self, batch: Flows, rows: np.ndarray) -> pl.DataFrame:
        batch = batch if len(rows) == len(batch) else batch.take(rows)
        if batch.event != CONN:
            frame = cast(EventBatch, batch).events.public()
        else:
            frame = identity_frame(batch).hstack(feature_frame(batch, self._features))
            frame = frame.with_columns(
                event=pl.lit(CONN), time="start", domain=batch.text("domain")
            )
        columns = self.tables[batch.event]
        return frame.select(pl.col(name).cast(dtype) for name, dtype in columns.items())


def _with_directions(batches: Iterable[Flows], home: Home) -> Iterator[Flows]:
    def waited() -> Iterator[Flows]:
        wait = HomeWait()
        for batch in filter(len, batches):
            yield from wait.ready(home, batch)
        yield from wait.rest(home)

    for batch in waited():
        home.mark(batch)
        yield batch


def _tables(events: Sequence[str]) -> list[str]:
    names = [name for text in events for name in text.lower().replace(",", " ").split()]
    try:
        return [name for name in dict.fromkeys(names or EVENTS) if vocabulary(name)]
    except ValueError as error:
        raise InputError("--event", str(error)) from error


def _columns(table: str, features: Iterable[str]) -> pl.Schema:
    if table != CONN:
        fields = (field for field in PROTOCOLS[table].fields if not field.secret)
        return pl.Schema({**COMMON, **{field.name: DTYPES[type(field)] for field in fields}})
    dtypes = {name: dtype_of(FEATURES[name]) for name in features}
    plain = {name: pl.String() if dtype == pl.Enum else dtype for name, dtype in dtypes.items()}
    return pl.Schema({**COMMON, **plain, **dict.fromkeys(_FLOW_NAMES, pl.String())})


def _having(field: str, tables: list[str]) -> list[str]:
    columns = {table: _columns(table, FEATURES) for table in EVENTS}
    if having := [table for table in tables if field in columns[table]]:
        return having
    fields = (each for table in tables if table != CONN for each in PROTOCOLS[table].fields)
    if any(each.name == field for each in fields):
        raise InputError("--top", f"{field} may hold secrets, so it is never shown")
    raise InputError("--top", _no_field(field, tables, {t: list(c) for t, c in columns.items()}))


def _no_field(name: str, tables: list[str], fields: dict[str, list[str]]) -> str:
    if owners := [table for table in fields if name in fields[table]]:
        return f"{name} is a field of {listed(owners)}, and not of {listed(tables)}"
    close = difflib.get_close_matches(name, {each for t in tables for each in fields[t]}, 1)
    return f"no field is named {name}" + "".join(f"; try {each}" for each in close)


def _alternatives(where: str, tables: list[str]) -> dict[str, list[Predicate]]:
    """Each side of an outermost `or` applies to the tables that have its fields."""
    found: dict[str, list[Predicate]] = {table: [] for table in tables}
    for part in _sides_of_or(where):
        errors = []
        for table in tables:
            try:
                found[table].append(Predicate(part, table))
            except ValueError as error:
                errors.append(error)
        if len(errors) == len(tables):
            raise InputError("--where", _cause(errors, tables))
    return found


def _sides_of_or(text: str) -> list[str]:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(f"({text}\n)", mode="eval").body if len(text) <= MAX_LENGTH else None
        if isinstance(tree, ast.BoolOp) and isinstance(tree.op, ast.Or):
            return list(map(ast.unparse, tree.values))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        pass  # `Predicate` says what is wrong
    return [text]


def _cause(errors: Collection[ValueError], tables: list[str]) -> str:
    if others := [error for error in errors if not isinstance(error, UnknownName)]:
        return str(others[0])
    names = sorted({error.name for error in errors if isinstance(error, UnknownName)})
    fields = {table: list(vocabulary(table)) for table in EVENTS}
    for name in names:
        if not any(name in fields[table] for table in tables):
            return _no_field(name, tables, fields)
    return f"no one table has {' and '.join(names)}"


def _of_hosts(hosts: Sequence[str], tables: list[str]) -> dict[str, list[Predicate]]:
    """An address may be in any field that holds one. A name stands for those under it too."""
    names = [host.strip() for host in hosts if _NAME.fullmatch(host.strip())]
    networks = [_network(host) for host in hosts if host.strip() not in names]
    found = {}
    for table in tables:
        addresses = [name for name, kind in vocabulary(table).items() if kind == "address"]
        tests = [f"within({field}, networks)" for field in addresses if networks]
        tests += [f"under({field}, names)" for field in _name_fields(table) if names]
        lists = {"networks": networks, "names": names}
        found[table] = [Predicate(test, table, lists=lists) for test in tests]
    return found


def _network(text: str) -> str:
    address, slash, prefix = text.strip().partition("/")
    try:
        return str(ipaddress.ip_network(f"{parse_address(address)}{slash}{prefix}", strict=False))
    except ValueError:
        raise InputError("--host", f"{text[:60]!r} is no address, network or name") from None


def _name_fields(table: str) -> Sequence[str]:
    if table == CONN:
        return _FLOW_NAMES
    fields = PROTOCOLS[table].fields
    return [f.name for f in fields if f.indicator == "domain" or f.name in _OWN_NAMES]
