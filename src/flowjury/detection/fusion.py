"""The compiled pass that turns marked records into incidents, strictly in record order."""

from typing import NamedTuple

import numpy as np

from flowjury.detection.ballot import LOW, MEMBER, OUTCOME, UNMARKED
from flowjury.detection.evidence import Seen, add_evidence, add_outcome, add_progress
from flowjury.kernel import Record, kernel, prefetch
from flowjury.slots import FOUND, claim, find, first_slot, mix

MAX_TRIGGERS = 20

COUNTERS = np.dtype([(name, "i8") for name in ("position", "serial", "free", "claims")])
RULE = np.dtype(
    [
        ("window", "f8"),
        ("gap", "f8"),
        ("rank", "i8"),
        ("family", "i8"),  # the same for rules that share their incidents
        ("background", "i8"),
        ("levels", "i8", (MAX_TRIGGERS + 1,)),
    ]
)
SCOPE = np.dtype(
    [
        ("until", "f8"),  # members join `incident` up to this clock
        ("waiting", "i8"),  # position in the history of the latest member that joined nothing
        ("incident", "i4"),
        ("serial", "i4"),
    ]
)


class Books(NamedTuple):
    """All that the ledger keeps."""

    counters: np.ndarray
    rules: np.ndarray
    history: np.ndarray  # a ring of EVIDENCE
    earlier: np.ndarray  # [rule, place in the ring]: how far back the scope's member before is
    scope_slots: np.ndarray
    scopes: np.ndarray
    group_slots: np.ndarray
    groups: np.ndarray  # rows of `incidents`
    incidents: np.ndarray
    free_rows: np.ndarray
    seen: Seen
    flow_marks: np.ndarray  # [family, the meter's slot]
    opened: np.ndarray  # whether a family has had any incident


class Batch(NamedTuple):
    """Marked records. The three matrices are indexed by rule, then record."""

    evidence: np.ndarray
    marks: np.ndarray
    allowed_by: np.ndarray
    keys: np.ndarray  # [key, record]: the hashes that scopes and groups go by
    rule_keys: np.ndarray  # [rule]: the row of `keys` for its scope and group, and a salt
    claims: np.ndarray  # filled with (serial, flow id), unless it is empty


@kernel
def enter(books: Books, batch: Batch, first: int) -> int:
    """Enter records from `first` on. Returns where it stopped for lack of room."""
    counters, size = books.counters[0], len(books.history)
    for number in range(first, len(batch.evidence)):
        if counters.free < len(books.rules) or 2 * books.seen.met_count[0] > len(books.seen.met):
            return number
        _finish_counting(books, batch.evidence[number])
        if not batch.evidence[number].marked:
            continue
        counters.position += 1
        books.history[counters.position & (size - 1)] = batch.evidence[number]
        soon = min(number + 8, len(batch.evidence) - 1)
        for rule in range(len(books.rules)):
            if batch.marks[rule, soon] != UNMARKED:
                key = _key(batch, rule, soon, 0)
                prefetch(books.scope_slots, first_slot(books.scope_slots, key), 0)
            if batch.marks[rule, number] != UNMARKED:
                _enter_mark(books, batch, rule, number)
    return len(batch.evidence)


@kernel(inline=True)
def _finish_counting(books: Books, flow: Record) -> None:
    """A flow stays in an incident to its end, even if its last records are no members."""
    if flow.closes and not flow.opens:
        for family in range(len(books.opened)):
            if books.opened[family]:
                mark = books.flow_marks[family, flow.slot % books.flow_marks.shape[1]]
                add_progress(books.incidents[mark.incident], flow, mark)


@kernel(inline=True)
def _key(batch: Batch, rule: int, number: int, which: int) -> int:
    salt = batch.rule_keys[rule, 2] if which else rule
    hashed = batch.keys[batch.rule_keys[rule, which], number]
    return mix(hashed, salt + batch.allowed_by[rule, number] * 4096)


@kernel(inline=True)
def _enter_mark(books: Books, batch: Batch, rule: int, number: int) -> None:
    position, size = books.counters[0].position, len(books.history)
    flow, mark = books.history[position & (size - 1)], batch.marks[rule, number]
    key, window = _key(batch, rule, number, 0), books.rules[rule].window
    if mark == OUTCOME:
        row, status = find(books.scope_slots, key), FOUND
    else:
        row, status = claim(books.scope_slots, key, flow.clock)
    if row < 0:
        return
    scope = books.scopes[row]
    if status != FOUND:
        scope.until, scope.waiting = -1.0, 0
    if mark > MEMBER:
        scope.incident = _trigger(books, batch, rule, number)
        scope.until, scope.serial = flow.clock + window, books.incidents[scope.incident].serial
    active = flow.clock <= scope.until and books.incidents[scope.incident].serial == scope.serial
    if mark == OUTCOME:
        if active:
            add_outcome(books.incidents[scope.incident], flow)
    elif not active:
        books.earlier[rule, position & (size - 1)] = min(position - scope.waiting, size)
        scope.waiting = position
    else:
        _claim(books, batch.claims, rule, scope.incident, flow, mark > MEMBER)
        while scope.waiting > max(position - size, 0):
            place = scope.waiting & (size - 1)
            if books.history[place].clock < flow.clock - window:
                break
            _claim(books, batch.claims, rule, scope.incident, books.history[place], False)
            scope.waiting -= books.earlier[rule, place]
        scope.waiting = 0


@kernel
def _trigger(books: Books, batch: Batch, rule: int, number: int) -> int:
    """Open or extend the incident of a trigger's group, and return its row."""
    counters, flow = books.counters[0], batch.evidence[number]
    key, mark = _key(batch, rule, number, 1), batch.marks[rule, number]
    group, _ = claim(books.group_slots, key, flow.clock)
    incident = books.incidents[books.groups[group]]
    lapsed = flow.clock - incident.last_trigger > books.rules[rule].gap
    if not incident.serial or incident.key != key or lapsed:
        counters.free -= 1
        counters.serial += 1
        books.groups[group] = books.free_rows[counters.free]
        incident = books.incidents[books.groups[group]]
        incident.serial, incident.key, incident.origin = counters.serial, key, flow.start
        incident.allowed_by, incident.level = batch.allowed_by[rule, number], -1
    incident.last_trigger = flow.clock
    level = books.rules[rule].levels[mark]
    if (level, -rule, -mark) >= (incident.level, -incident.rule, -incident.trigger):
        incident.level, incident.rule, incident.trigger = level, rule, mark
        incident.domain, incident.exemplar = flow.domain, number + 1
    return books.groups[group]


@kernel(inline=True)
def _note_runner_up(flow: Record, incident: Record, rank: int) -> None:
    if incident.level > LOW and not incident.allowed_by and rank > flow.runner_up_rank:
        flow.runner_up, flow.runner_up_rank = incident.serial, rank


@kernel
def _claim(
    books: Books, claims: np.ndarray, rule: int, row: int, flow: Record, triggered: bool
) -> None:
    """Add a record to an incident, and settle which incident it belongs to most."""
    incident, counters = books.incidents[row], books.counters[0]
    mark = books.flow_marks[books.rules[rule].family, flow.slot % books.flow_marks.shape[1]]
    if add_evidence(incident, flow, mark, books.seen, counters.position) and len(claims):
        claims[counters.claims, 0], claims[counters.claims, 1] = incident.serial, flow.flow_id
        counters.claims += 1
    if mark.serial == incident.serial:
        mark.incident, books.opened[books.rules[rule].family] = row, True
    incident.triggers += triggered
    weighty = incident.level > LOW or books.rules[rule].background
    rank = books.rules[rule].rank if weighty else 0
    if flow.owner_serial and rank < flow.owner_rank:
        incident.lost_records += 1
        incident.lost_triggers += triggered
        _note_runner_up(flow, incident, rank)
        return
    loser = books.incidents[flow.owner]
    outranked = flow.owner_serial and rank > flow.owner_rank and flow.owner != row
    if outranked and loser.serial == flow.owner_serial:
        loser.lost_records += 1
        loser.lost_triggers += flow.owner_triggered
        _note_runner_up(flow, loser, flow.owner_rank)
    flow.owner, flow.owner_serial = row, incident.serial
    flow.owner_rank, flow.owner_triggered = rank, triggered
