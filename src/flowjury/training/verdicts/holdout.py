"""Splits a store's verdicts and normal traffic into rows to learn from, and rows to test on.

No model that came from this store has trained on a held-out row. An incident's side follows from
its id, so it never changes. Normal traffic is held out if it is later than all that any model has
learned from, a time that the store remembers.
"""

import hashlib
import sqlite3
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from flowjury.core.wording import counted
from flowjury.detection.kinds import kind_of
from flowjury.detection.samples import NORMAL
from flowjury.errors import InputError
from flowjury.flows.batch import Flows
from flowjury.readers.datasets import table
from flowjury.store import benign_sample, state, verdicts
from flowjury.store import flows as stored_flows
from flowjury.store.incidents import Stored
from flowjury.training.verdicts.stored import from_packets, is_capture

LEAST_NORMAL = 100  # finished flows on each side

_ONE_IN = 3  # incidents that are held out
_LEARNED_SHARE = 0.7  # of the normal traffic
_UNTIL = "normal_learned_until"


class Labelled(NamedTuple):
    label: str
    flows: Flows


@dataclass(frozen=True)
class Sides:
    """until: the time, in seconds since 1970, up to which normal traffic is learned from."""

    learned: list[Labelled]
    attacks: list[Flows]  # held out, a batch for each incident
    dismissed: Flows
    later: Flows
    until: float
    capture: bool


def is_held_out(incident_id: str) -> bool:
    return int.from_bytes(hashlib.sha256(incident_id.encode()).digest()) % _ONE_IN == 0


def split_store(db: sqlite3.Connection, source: str) -> Sides:
    """Refuses a store with too little on either side."""
    judged = verdicts.judged(db)
    recent = benign_sample.unsuspected(db, judged)
    capture = is_capture(recent)
    sampled = benign_sample.sampled_lots(db, recent, judged)
    held_lots, learned_lots = (
        [lot for name, lot in sampled if is_held_out(name) == side] for side in (True, False)
    )

    def usable(flows: Flows, barred: list[int]) -> Flows:
        fit = (from_packets(flows) == capture) & ~np.isin(benign_sample.lots(flows), barred)
        return flows.take(np.flatnonzero(fit))

    learned: list[Labelled] = []
    held: list[Labelled] = []
    for stored in judged:
        side, barred = (held, []) if is_held_out(stored.incident.id) else (learned, held_lots)
        if len(flows := usable(stored_flows.of_incident(db, stored.number), barred)):
            side.append(Labelled(_label(stored), flows))
    attacks = [part.flows for part in held if part.label != table.NORMAL]
    _require_attacks(sum(part.label != table.NORMAL for part in learned), len(attacks), source)

    quiet = recent.take(np.flatnonzero(recent["judged"] == NORMAL))
    until = float(np.quantile(quiet["end"] / 1e9, _LEARNED_SHARE)) if len(quiet) else 0.0
    earlier = usable(quiet.take(np.flatnonzero(quiet["end"] / 1e9 <= until)), held_lots)
    until = max(until, state.get(db, _UNTIL, until))
    later = quiet.take(np.flatnonzero((quiet["start"] / 1e9 > until) & quiet["closes"]))
    later = usable(later, learned_lots)
    if min(earlier["closes"].sum(), len(later)) < LEAST_NORMAL:
        counts = f"{earlier['closes'].sum()} normal flows to learn from and {len(later)} later ones"
        raise InputError(source, f"has {counts} to test on; each side needs {LEAST_NORMAL}")
    dismissed = [part.flows for part in held if part.label == table.NORMAL]
    return Sides(
        learned=[*learned, Labelled(table.NORMAL, earlier)],
        attacks=attacks,
        dismissed=benign_sample.joined([later.take(np.arange(0)), *dismissed]),
        later=later,
        until=until,
        capture=capture,
    )


def remember(db: sqlite3.Connection, until: float) -> None:
    """Call this before a model that learned up to `until` is put to use."""
    state.put(db, _UNTIL, max(until, state.get(db, _UNTIL, until)))


def _label(stored: Stored) -> str:
    if stored.status != "confirmed":
        return table.NORMAL
    kind = stored.incident.kind
    return stored.label or ("attack" if kind_of(kind).unexplained else kind)


def _require_attacks(learned: int, held: int, source: str) -> None:
    if not (learned and held):
        counts = f"{counted(learned, 'confirmed incident')} to learn from and {held} to test on"
        advice = f"confirm more, of which one in {_ONE_IN} is held out"
        raise InputError(source, f"too few verdicts: {counts}, and each side needs one; {advice}")
