"""Decides when traffic that only the profile objects to has become the new normal.

A sample of each hour's objections is kept. A point is adopted when the sample around it has lasted
for the set time, comes from many hosts both early and late, and holds nothing that another juror
flagged. An intruder on one host, however patient, does not pass.
"""

import numpy as np

HOSTS = 5
PER_HOUR = 128  # points kept, of the flagged and of the others

_CLUSTER = 3  # objections; fewer are strays
_HOURS_KEPT = 96  # samples; with a long set time, they are thinned out to this many
_TESTED = 512  # of the latest points, each hour
_REACH = 1.5  # times the profile's threshold, within which points are one cluster


def spread_over(hosts: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` positions, taking from each host in turn, the latest first."""
    order = np.argsort(hosts[::-1], kind="stable")
    sorted_hosts = hosts[::-1][order]
    turns = np.arange(len(hosts)) - np.searchsorted(sorted_hosts, sorted_hosts)
    return np.sort(len(hosts) - 1 - order[np.lexsort([order, turns])[:count]])


class NewClusters:
    """Takes objections as an array with the fields `point`, `clock`, `host` and `flagged`."""

    def __init__(self, seconds: float, threshold: float) -> None:
        self._seconds, self._radius = seconds, _REACH * threshold
        self._hour: list[np.ndarray] = []
        self._samples: list[np.ndarray] = []

    def add(self, objections: np.ndarray) -> None:
        pooled = np.concatenate([*self._hour, objections])
        parts = pooled[pooled["flagged"]], pooled[~pooled["flagged"]]
        self._hour = [part[spread_over(part["host"], PER_HOUR)] for part in parts]

    def borders(self, points: np.ndarray) -> np.ndarray:
        """Which points lie at the edge of a cluster of objections."""
        objections = np.concatenate([sample["point"] for sample in (*self._samples, *self._hour)])
        return _within(points, objections, self._radius / _REACH).sum(axis=1) >= _CLUSTER

    def review(self, now: float) -> np.ndarray | None:
        """End an hour, and return the points that have earned their place, if any."""
        recent = [s for s in self._samples if now - s["clock"].max() <= 2 * self._seconds]
        self._samples = recent[::2] if len(recent) >= _HOURS_KEPT else recent
        if not any(map(len, self._hour)):
            return None
        self._samples, self._hour = [*self._samples, np.concatenate(self._hour)], []
        kept = np.concatenate(self._samples)
        if now - kept["clock"].min() < self._seconds:
            return None
        tested = kept[~kept["flagged"]][-_TESTED:]["point"]
        near = _within(tested, kept["point"], self._radius)
        clocks, hosts, flagged = (kept[field].copy() for field in ("clock", "host", "flagged"))
        return tested[[self._lasted(clocks[n], hosts[n]) and not flagged[n].any() for n in near]]

    def _lasted(self, clocks: np.ndarray, hosts: np.ndarray) -> bool:
        if len(clocks) < 2 * HOSTS or np.ptp(clocks) < self._seconds:
            return False
        late = clocks > clocks.max() - self._seconds / 2
        shares = np.unique(hosts, return_counts=True)[1]
        many = min(len(np.unique(hosts[late])), len(np.unique(hosts[~late]))) >= HOSTS
        return many and 2 * shares.max() <= len(hosts)


def _within(points: np.ndarray, others: np.ndarray, radius: float) -> np.ndarray:
    points, others = points.astype(np.float64), others.astype(np.float64)
    squares = (points**2).sum(axis=1)[:, None] + (others**2).sum(axis=1) - 2 * points @ others.T
    return squares <= radius**2
