"""A profile that follows its network, and forgets what the network no longer does.

Records are judged in rounds, which end after a fixed number of records or at fixed ticks of the
traffic's clock, so batches make no difference. After each round:

- Every prototype's weight is multiplied by the forgetting factor, and restored to 1 if a normal
  record came near it. A prototype whose weight has halved four times is dropped.
- A few records that were judged normal, and lay far from the prototypes, join them. None is taken
  from a host that drew many objections, or from the edge of a cluster of them, which would lead
  the profile into an attack step by step. Such a cluster joins only through `new_clusters`.

False alarms are `excused` beside all this: they silence objections and teach nothing, so a verdict
that is taken back leaves no trace.

The threshold never moves. An intruder who changes slowly enough to draw no objection is learned.
"""

import numpy as np

from flowjury.scoring.drift.new_clusters import NewClusters, spread_over
from flowjury.scoring.drift.settings import Forgetting
from flowjury.scoring.nearest import distances
from flowjury.scoring.profile import Profile

ROUND_RECORDS, ROUND_SECONDS = 4096, 600
MAX_PROTOTYPES = 4096

_HOUR = 3600
_FORGOTTEN = 1 / 16
_LEARNED_A_ROUND = 16
_OUTSKIRTS = 0.5  # of the threshold; a nearer record adds nothing
_SUSPECT_SHARE = 0.1  # of a host's records in a round


class AdaptiveProfile:
    """Without `forgetting`, only `accept` changes the prototypes."""

    def __init__(self, profile: Profile, forgetting: Forgetting | None) -> None:
        self.prototypes = profile.prototypes
        self.learned = self.adopted = self.forgotten = 0
        self._k, self._threshold, self._forgetting = profile.k, profile.threshold, forgetting
        self.weights = np.ones(len(self.prototypes))
        self._capacity = max(MAX_PROTOTYPES, len(self.prototypes))
        self._new_clusters = NewClusters((forgetting or Forgetting()).probation, profile.threshold)
        self._excused = self.prototypes[:0]
        self._round: list[np.ndarray] = []
        self._record = np.dtype(
            [
                ("point", "f4", self.prototypes.shape[1:]),
                *[("distance", "f4"), ("clock", "f8"), ("host", "i8"), ("flagged", "?")],
                ("allowed", "?"),
            ]
        )

    def judge(
        self,
        points: np.ndarray,
        clocks: np.ndarray,
        hosts: np.ndarray,
        flagged: np.ndarray,
        allowed: np.ndarray | bool = False,
    ) -> np.ndarray:
        """Which of the next records are anomalies.

        clocks: seconds that never decrease.
        hosts: a number for the home host that takes part in each.
        flagged: whether a signature or a classifier objects to it. Those are never learned.
        allowed: whether an allow rule fits it. Those are judged, and change nothing.
        """
        if not self._forgetting:
            return self._unexcused(points, distances(points, self.prototypes, self._k))
        records = np.empty(len(points), self._record)
        records["point"], records["clock"] = points, clocks
        records["host"], records["flagged"], records["allowed"] = hosts, flagged, allowed
        far = np.empty(len(points), bool)
        ticks, at = clocks // ROUND_SECONDS, 0
        while at < len(records):
            held = sum(map(len, self._round))
            if held == ROUND_RECORDS or (
                held and ticks[at] > self._round[0]["clock"][0] // ROUND_SECONDS
            ):
                self._end_round(self._forgetting, clocks[at])
                held = 0
            end = min(at + ROUND_RECORDS - held, int(np.searchsorted(ticks, ticks[at], "right")))
            records["distance"][at:end] = distances(points[at:end], self.prototypes, self._k)
            far[at:end] = self._unexcused(points[at:end], records["distance"][at:end])
            self._round.append(records[at:end])
            at = end
        return far

    def _unexcused(self, points: np.ndarray, distance: np.ndarray) -> np.ndarray:
        far = distance > self._threshold
        if len(self._excused) and far.any():
            known = np.concatenate([self.prototypes, self._excused])
            far[far] = distances(points[far], known, self._k) > self._threshold
        return far

    def excuse(self, points: np.ndarray) -> None:
        """Object to nothing like these points, in place of those that were excused before."""
        self._excused = self._support(points)

    def resume(self, prototypes: np.ndarray, weights: np.ndarray) -> None:
        """Go on from what an earlier run had learned."""
        self.prototypes, self.weights = prototypes, weights

    def accept(self, points: np.ndarray) -> int:
        """Take points as normal for good. Returns how many distinct ones were needed."""
        self._add(support := self._support(points))
        return len(np.unique(support, axis=0))

    def _support(self, points: np.ndarray) -> np.ndarray:
        """The further prototypes with which none of the points would be an anomaly."""
        needed = points[distances(points, self.prototypes, self._k) > _OUTSKIRTS * self._threshold]
        known = np.concatenate([self.prototypes, needed])
        lonely = needed[distances(needed, known, self._k) > self._threshold]
        return np.concatenate([needed, np.repeat(lonely, self._k - 1, axis=0)])

    def _end_round(self, forgetting: Forgetting, now: float) -> None:
        records, self._round = np.concatenate(self._round), []
        began, records = records["clock"][0], records[~records["allowed"]]
        far = records["distance"] > self._threshold
        normal = records[~far & ~records["flagged"]]
        # A silent network, or a jump of the clock, is no evidence that anything has changed.
        self.weights *= 0.5 ** (min(now - began, _HOUR) / forgetting.half_life)
        if len(normal):
            self.weights[distances(self.prototypes, normal["point"], 1) <= self._threshold] = 1
        self._keep(int((self.weights >= _FORGOTTEN).sum()))

        _, host, counts = np.unique(records["host"], return_inverse=True, return_counts=True)
        objections = np.bincount(host, far | records["flagged"])
        trusted = (objections <= _SUSPECT_SHARE * counts)[host] & ~far & ~records["flagged"]
        fresh = records[trusted & (records["distance"] > _OUTSKIRTS * self._threshold)]
        self._new_clusters.add(records[far])
        if len(points := fresh["point"][spread_over(fresh["host"], _LEARNED_A_ROUND)]):
            points = points[~self._new_clusters.borders(points)]
            self._add(points)
            self.learned += len(points)

        if now // _HOUR > began // _HOUR and (earned := self._new_clusters.review(now)) is not None:
            self.adopted += self.accept(earned)

    def _add(self, points: np.ndarray) -> None:
        self.prototypes = np.concatenate([self.prototypes, points])
        self.weights = np.concatenate([self.weights, np.ones(len(points))])
        self._keep(self._capacity)

    def _keep(self, count: int) -> None:
        """Keep the heaviest prototypes. Of equally heavy ones, the newest go first."""
        count = max(count, self._k)
        if count < len(self.weights):
            kept = np.sort(np.argsort(-self.weights, kind="stable")[:count])
            self.forgotten += len(self.weights) - count
            self.prototypes, self.weights = self.prototypes[kept], self.weights[kept]
