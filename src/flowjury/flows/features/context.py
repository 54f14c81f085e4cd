"""Adds the context features to batches of flow records."""

from collections.abc import Iterator

import numpy as np

from flowjury.flows.batch import Flows
from flowjury.flows.features.decaying_counters import NEGLIGIBLE, DecayingCounter, Table, novelty
from flowjury.flows.features.declaration import ratio
from flowjury.flows.features.kdd_window import RecentFlows
from flowjury.flows.features.periodicity import Sizes, Timing
from flowjury.flows.features.windows import STAGES, Group, Stage, Sum
from flowjury.kernel import kernel, prefetch

_DISTINCT_CAPACITY = 1 << 18


class _Counter:
    """The tallies of one stage."""

    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        keys = [group.key for group in stage.groups]
        counted = {total.distinct for group in stage.groups for total in group.sums}
        bare = [Group(key, (), _DISTINCT_CAPACITY) for key in sorted(counted - {(), *keys})]
        self.tallies = {
            group: DecayingCounter([total.window for total in group.sums], group.capacity)
            for group in (*bare, *stage.groups)
        }
        self.names = [total.name for group in stage.groups for total in group.sums]

    def add(self, flows: Flows, rows: np.ndarray) -> list[np.ndarray]:
        times = flows["start_clock" if self.stage.at_open else "clock"][rows]
        ages: dict[tuple[str, ...], np.ndarray] = {}
        values: list[np.ndarray] = []
        for group, tally in self.tallies.items():
            weights = np.ones((len(group.sums), len(rows)))
            for weight, total in zip(weights, group.sums, strict=True):
                _weigh(weight, total, flows, rows, ages)
            ages[group.key], sums = tally.add(flows.key(group.key)[rows], times, weights)
            values.extend(sums)
        return values

    def tables(self) -> Iterator[tuple[str, Table]]:
        """Each is named after the first sum that rests on it, and lasts as the slowest does."""
        sums = [total for group in self.stage.groups for total in group.sums]
        for group, tally in self.tallies.items():
            users = [*group.sums, *(total for total in sums if total.distinct == group.key)]
            table = tally.table([total.name for total in group.sums])
            memory = NEGLIGIBLE * max(total.window for total in users)
            yield f"{users[0].name} by {'+'.join(group.key)}", table._replace(memory=memory)


def _weigh(weight: np.ndarray, total: Sum, flows: Flows, rows: np.ndarray, ages: dict) -> None:
    if total.distinct:
        weight *= novelty(ages[total.distinct], total.window)
    if total.weight:
        weight *= total.weight(flows)[rows]
    if total.spread:
        seconds = flows["new_seconds"][rows].clip(0)
        weight *= ratio(novelty(seconds, total.window) * total.window, seconds, 1.0)


class Context:
    """Remembers, in tables of fixed size, what hosts, pairs and services did lately.

    A feature that a record does not refresh keeps the value from the flow's record before.
    """

    def __init__(self) -> None:
        self._counters = [_Counter(stage) for stage in STAGES]
        self._recent = RecentFlows()
        self._periodicities = [(by, kind(by)) for by in ("dst", "name") for kind in (Timing, Sizes)]
        self._names = [name for counter in self._counters for name in counter.names]
        self._names += [
            *self._recent.names,
            *(n for _, part in self._periodicities for n in part.names),
        ]
        self._kept = np.zeros((0, len(self._names)), np.float32)

    @property
    def evicted(self) -> int:
        """How often a host, pair or service was forgotten to make room."""
        tallies = [tally for counter in self._counters for tally in counter.tallies.values()]
        return sum(
            table.evicted for table in (*tallies, *(part for _, part in self._periodicities))
        )

    def tables(self) -> dict[str, Table]:
        """What it remembers of hosts, pairs and services, under names that last."""
        tallies = dict(named for counter in self._counters for named in counter.tables())
        return tallies | {part.names[0]: part.table() for _, part in self._periodicities}

    def add(self, flows: Flows) -> Flows:
        """Add the context columns to the next batch, and return it."""
        # An odd number of cache lines to a row keeps a record's values in different cache sets.
        values = np.full((len(self._names), (len(flows) + 15 & ~15) | 16), np.nan, np.float32)
        opens = flows["opens"]
        endpoints = {"dst": flows["unicast"], "name": flows["unicast"] & (flows["name"] != 0)}
        parts: list[tuple[_Counter | RecentFlows | Timing | Sizes, np.ndarray]] = [
            *(
                (counter, counter.stage.records(flows) & flows["news"])
                for counter in self._counters
            ),
            (self._recent, opens),
        ]
        for by, part in self._periodicities:
            parts.append(
                (
                    part,
                    endpoints[by]
                    & (opens if isinstance(part, Timing) else flows["closes"] & ~flows["empty"]),
                )
            )
        first = 0
        for source, chosen in parts:
            rows = np.flatnonzero(chosen)
            if len(rows):
                for offset, column in enumerate(source.add(flows, rows)):
                    values[first + offset][rows] = column
            first += len(source.names)
        if flows.metered is not None and len(flows):
            self._reserve(int(flows["slot"].max()) + 1)
            _carry(values, flows["slot"], opens, flows["closes"], self._kept)
        flows.columns.update(zip(self._names, values[:, : len(flows)], strict=True))
        return flows

    def _reserve(self, slots: int) -> None:
        if slots > len(self._kept):
            self._kept.resize((slots + 4096, len(self._names)), refcheck=False)


@kernel(checked=False)  # `kept` has just been made large enough for every slot
def _carry(
    values: np.ndarray, slots: np.ndarray, opens: np.ndarray, closes: np.ndarray, kept: np.ndarray
) -> None:
    """Fill a record's nulls from its flow's slot, and leave its values there for the next one."""
    for number in range(len(slots)):
        for offset in range(0, 4 * len(values), 64):
            prefetch(kept, slots[min(number + 4, len(slots) - 1)], offset)
        before = kept[slots[number]]
        if not opens[number]:
            for column in range(len(values)):
                value = values[column, number]
                values[column, number] = value if value == value else before[column]
        if not closes[number]:
            for column in range(len(values)):
                before[column] = values[column, number]
