"""Keeps the incidents of one run, in tables of fixed size."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from flowjury.detection import fusion
from flowjury.detection.allow import AllowRule
from flowjury.detection.ballot import MEMBER, SEVERITIES, UNMARKED, VOTE, VOTERS, Juror, Rule
from flowjury.detection.evidence import EVIDENCE, FLOW_COLUMNS, FLOW_MARK, INCIDENT, Entry
from flowjury.flows.batch import Flows
from flowjury.flows.meter import MAX_FLOWS
from flowjury.slots import new_slots

MAX_INCIDENTS = 1 << 15
HISTORY = 1 << 18  # marked records that a trigger can look back over

_SCOPES = 1 << 19
_DISTINCT_VALUES = 1 << 21


def _salt(rule: Rule) -> int:
    """Rules that agree on these share their incidents."""
    text = repr((rule.juror, rule.kind, rule.group))
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:7], "big")


class _Exemplar(Mapping[str, float]):
    """A row of features by name. Few are ever read, so no dictionary is built."""

    def __init__(self, columns: Mapping[str, int], row: np.ndarray) -> None:
        self._columns, self._row = columns, row

    def __getitem__(self, name: str) -> float:
        return float(self._row[self._columns[name]])

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)


class Ledger:
    """Enters batches of marked records. With `trace`, it keeps the flow ids of every incident."""

    def __init__(
        self,
        jurors: Sequence[Juror],
        allow: Sequence[AllowRule] = (),
        trace: bool = False,
        capacity: int = MAX_INCIDENTS,
    ) -> None:
        self.rules = rules = tuple(rule for juror in jurors for rule in juror.rules)
        self.allow = tuple(allow)
        self.evicted = 0
        self.names: dict[int, str] = {}
        self.features = sorted({name for juror in jurors for name in juror.features})
        self.values = np.zeros((capacity, len(self.features)))
        self._claims: list[np.ndarray] | None = [] if trace else None
        self._keys = sorted({key for rule in rules for key in (rule.scope, rule.group)})
        self._rule_keys = np.array(
            [(self._keys.index(r.scope), self._keys.index(r.group), _salt(r)) for r in rules]
        )
        self._voters = [[n for n, r in enumerate(rules) if r.juror == name] for name in VOTERS]
        self.families = families = list(dict.fromkeys(map(_salt, rules)))
        self.books = fusion.Books(
            np.array([(0, 0, capacity, 0)], fusion.COUNTERS),
            np.array([_packed(rule, families.index(_salt(rule))) for rule in rules], fusion.RULE),
            np.zeros(HISTORY, EVIDENCE),
            np.zeros((len(rules), HISTORY), np.int32),
            new_slots(_SCOPES),
            np.zeros(_SCOPES, fusion.SCOPE),
            new_slots(4 * capacity),
            np.zeros(4 * capacity, np.int32),
            np.zeros(capacity, INCIDENT),
            np.arange(capacity, dtype=np.int32)[::-1].copy(),
            new_slots(_DISTINCT_VALUES),
            np.zeros((len(families), MAX_FLOWS), FLOW_MARK),
            np.zeros(len(families), bool),
        )

    @property
    def used(self) -> np.ndarray:
        """The rows of the table of incidents that may be in use."""
        return self.books.incidents[: self.books.counters[0]["serial"]]

    def enter(self, flows: Flows, marks: np.ndarray, allowed_by: np.ndarray) -> np.ndarray:
        """Returns the row of the incident that each record belongs to most, or -1."""
        owners = np.full(len(flows), -1, np.int32)
        rows = np.flatnonzero((marks != UNMARKED).any(axis=0) | flows["closes"])
        if not len(rows):
            return owners
        batch, counters = self._batch(flows, marks, allowed_by, rows), self.books.counters[0]
        done = 0
        while (done := fusion.enter(self.books, batch, done)) < len(rows):
            self._make_room()
        if self._claims is not None:
            self._claims.append(batch.claims[: counters["claims"]].copy())
            counters["claims"] = 0
        if (marks > MEMBER).any():
            self._keep_exemplars(flows, rows)
            self._spell_names(flows)
        marked = rows[batch.evidence["marked"]][-HISTORY:]
        places = (counters["position"] + np.arange(1 - len(marked), 1)) & (HISTORY - 1)
        owner, serial = (self.books.history[name][places] for name in ("owner", "owner_serial"))
        held = (serial > 0) & (self.books.incidents["serial"][owner] == serial)
        owners[marked[held]] = owner[held]
        return owners

    def _batch(
        self, flows: Flows, marks: np.ndarray, allowed_by: np.ndarray, rows: np.ndarray
    ) -> fusion.Batch:
        evidence = np.zeros(len(rows), EVIDENCE)
        for name, _ in FLOW_COLUMNS:
            evidence[name] = flows[name][rows]
        marks = marks.take(rows, axis=1)
        objects = (marks > MEMBER) | (marks == VOTE)
        evidence["voted"] = np.transpose([objects[rules].any(axis=0) for rules in self._voters])
        marks[marks == VOTE] = UNMARKED
        evidence["marked"] = (marks != UNMARKED).any(axis=0)
        room = 0 if self._claims is None else (HISTORY + len(rows)) * len(self.rules)
        return fusion.Batch(
            evidence,
            marks,
            allowed_by.take(rows, axis=1),
            np.array([flows.key(key)[rows] for key in self._keys]),
            self._rule_keys,
            np.empty((room, 2), np.int64),
        )

    def _make_room(self) -> None:
        """Drop the quarter of the incidents that matter least: hidden, low, small and old ones."""
        incidents = self.books.incidents
        held = np.flatnonzero(incidents["serial"])
        weights = [incidents[field][held] for field in ("last_trigger", "flows", "level")]
        order = np.lexsort([*weights, incidents["allowed_by"][held] == 0])
        dropped = held[order[: max(len(held) // 4, 1)]]
        self.release(dropped)
        self.evicted += len(dropped)

    def release(self, rows: np.ndarray) -> None:
        """Forget the incidents in these rows."""
        counters = self.books.counters[0]
        self.books.incidents[rows] = np.zeros((), INCIDENT)
        self.books.free_rows[counters["free"] : counters["free"] + len(rows)] = rows
        counters["free"] += len(rows)

    def _keep_exemplars(self, flows: Flows, rows: np.ndarray) -> None:
        exemplars = self.used["exemplar"]
        changed = np.flatnonzero(exemplars)
        chosen = rows[exemplars[changed] - 1]
        for column, name in enumerate(self.features):
            self.values[changed, column] = flows[name][chosen]
        exemplars[changed] = 0

    def _spell_names(self, flows: Flows) -> None:
        """Copy the names that incidents list, before their source forgets them."""
        self.names = {key: self.names.get(key) or flows.spell(key) for key in name_ids(self.used)}

    def entries(self, rows: np.ndarray) -> list[Entry]:
        incidents, columns = self.books.incidents, {n: at for at, n in enumerate(self.features)}
        return [
            Entry(incidents[row], _Exemplar(columns, self.values[row]), (serial,))
            for row, serial in zip(rows.tolist(), incidents["serial"][rows].tolist(), strict=True)
        ]

    def flow_ids(self, serials: Sequence[int]) -> np.ndarray:
        """The flows of some incidents, sorted. Needs `trace`."""
        assert self._claims is not None
        ids = [claims[np.isin(claims[:, 0], serials), 1] for claims in self._claims]
        return np.unique(np.concatenate([np.zeros(0, np.int64), *ids]))


def name_ids(incidents: np.ndarray) -> list[int]:
    ids = np.concatenate([incidents["domain"], incidents["target_list"]["name"].ravel()])
    return ids[ids != 0].tolist()


def _packed(rule: Rule, family: int) -> tuple:
    levels = [0, *(SEVERITIES.index(severity) for severity, _ in rule.triggers)]
    levels += [0] * (fusion.MAX_TRIGGERS + 1 - len(levels))
    return rule.window, rule.gap, rule.rank, family, rule.background, levels
