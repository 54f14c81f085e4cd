"""Infers the home network as `detect` does, but without holding traffic back meanwhile."""

import ipaddress
import sqlite3

import numpy as np

from flowjury.detection.home_net import SAMPLE_COLUMNS, SAMPLE_RECORDS, Home
from flowjury.flows.batch import Flows
from flowjury.store import state


class HomeNetLearner:
    """Looks again each time that the sample has doubled, and keeps the answer from a full one."""

    def __init__(self, db: sqlite3.Connection, home: Home, source: str) -> None:
        self.home, self._key = home, f"home of {source}"
        self._sample: dict[str, np.ndarray] = {}
        self._size = self._tried = 0
        if not home.stated and (kept := state.get(db, self._key)):
            home.inferred = tuple(map(ipaddress.ip_network, kept["inferred"]))
            home.noisy, self._size = kept["noisy"], SAMPLE_RECORDS

    def see(self, flows: Flows) -> None:
        room = SAMPLE_RECORDS - self._size
        if self.home.stated or not room:
            return
        for name in SAMPLE_COLUMNS:
            more = flows[name][:room]
            self._sample[name] = np.concatenate([self._sample.get(name, more[:0]), more])
        self._size += min(len(flows), room)
        if self._size >= min(2 * self._tried, SAMPLE_RECORDS):
            self.home.inferred, self._tried = (), self._size
            self.home.infer([Flows(self._sample)])

    def save(self, db: sqlite3.Connection) -> None:
        if self._tried == SAMPLE_RECORDS:
            inferred = [str(network) for network in self.home.inferred]
            state.put(db, self._key, {"inferred": inferred, "noisy": self.home.noisy})
