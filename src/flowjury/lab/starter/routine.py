"""Plans normal traffic: as recorded, and as the habits of real hosts that resemble attacks."""

from collections.abc import Callable

import numpy as np

from flowjury.lab.starter.plan import (
    FORWARD,
    LONGEST,
    UNANSWERED,
    Random,
    any_hosts,
    any_ports,
    as_recorded,
    spread,
)
from flowjury.lab.starter.recording import ROUTINE, Recording
from flowjury.packets import layout

_MOST_FLOWS, _MOST_PACKETS = 1200, 12_000


class Routine:
    """Each public method plans one pattern. A habit is one client's flows to one port."""

    def __init__(self, recording: Recording, random: Random) -> None:
        self._recording, self._flows, self._random = recording, recording.flows, random
        flows = recording.flows
        self._normal = np.flatnonzero(recording.attack == ROUTINE)
        self._habit = flows.key(("src", "protocol", "dst_port")) >> 1
        self._usable = (recording.attack == ROUTINE) & flows["unicast"] & ~flows["reflected"]
        # A refusal that is repeated is guessing, and a stall that is repeated is slow HTTP.
        self._plain = self._usable & ~(flows["turned_away"] | flows["stalling"])
        self._plain &= flows["passwords"] == 0
        self.planners: list[Callable[[], np.ndarray]] = [
            *(self.network, self.client, self.client, self.stream, self.stream, self.echoes),
            *(self.polling, self.polling, self.polling, self.busy, self.busy, self.logins),
            *(self.waiting, self.reporting, self.media),
            *(self.fanning_out, self.fanning_out, self.many_ports, self.lookups, self.outage),
        ]

    def network(self) -> np.ndarray:
        """A stretch of the whole network, at times behind one address."""
        first = self._random.integers(max(len(self._normal) - _MOST_FLOWS, 1))
        plan = self._replayed(self._normal[first : first + _MOST_FLOWS])
        if self._chance(0.3):
            plan["client"] = plan["client"][:1]
        return plan

    def client(self) -> np.ndarray:
        sources = self._flows["src"][self._normal]
        return self._replayed(self._normal[sources == self._random.choice(sources)][:_MOST_FLOWS])

    def stream(self) -> np.ndarray:
        """A few long flows, such as media and downloads, faster or slower."""
        long = self._usable & (self._recording.sizes >= 100)
        plan = self._replayed(self._one_habit(long)[:4])
        plan["stretch"] = self._spread(0.25, 4)
        return plan

    def media(self) -> np.ndarray:
        """One direction of a call, a film or a tunnel. Only slow ones have packets of one size."""
        flows = self._flows
        plan = self._repeated(self._plain & flows["udp"] & (flows["fwd_packets"] >= 400), 1)
        flow = plan["flow"]
        pace = [self._spread(50, 3000 if std else 150) for std in flows["fwd_payload_std"][flow]]
        plan["stretch"] = flows["fwd_packets"][flow] / flows["duration"][flow] / pace
        plan["view"] = FORWARD
        return plan

    def echoes(self) -> np.ndarray:
        plan = self._replayed(self._one_habit(self._usable & self._flows["icmp"])[:40])
        plan["fresh"], plan["stretch"] = self._chance(0.7), self._spread(0.3, 10)
        return plan

    def polling(self) -> np.ndarray:
        """Calls that lack one mark of a beacon: jitter, a beat, even sizes, or a rare target."""
        random, flows, period = self._random, self._flows, self._spread(1, 3600)
        sort = random.choice(["exact", "exact", "random", "varied", "varied", "popular", "slow"])
        period = self._spread(400, 7200) if sort == "slow" else period
        calls = self._plain & flows["began"] & ~flows["failed"] & ~flows["login"]
        if sort == "exact" and self._chance(0.3):
            # A check that logs in, or that lacks the password.
            refused = (flows["app"] == layout.HTTP) & (flows["denials"] > 0)
            if self._chance(0.5):
                calls, period = refused & (flows["grants"] == 0), max(period, 5)
            else:
                calls, period = flows["login"], 60 + period
        plan = self._repeated(calls, min(self._spread(30, 400), LONGEST / period), alike=True)
        jitter = self._spread(0.001, 0.03) if sort == "exact" else random.uniform(0, 0.6)
        gaps = 1 + jitter * random.uniform(-1, 1, len(plan))
        gaps *= random.geometric(random.uniform(0.96, 1), len(plan))  # a beat is missed at times
        if sort == "random":
            gaps = random.lognormal(0, random.uniform(0.6, 2), len(plan))
        plan["start"] = (gaps * period).cumsum().clip(max=LONGEST)
        if sort == "varied":
            self._vary_sizes(plan, self._spread(0.08, 1))
        return self._among_clients(plan[:80], period) if sort == "popular" else plan

    def busy(self) -> np.ndarray:
        """A proxy, a crawler or a crowd. Many calls a second differ in size."""
        plan = self._repeated(self._plain & ~self._flows["login"], self._spread(100, _MOST_FLOWS))
        alike, crowd = self._chance(0.3), self._chance(0.3)
        tcp = self._flows["tcp"][plan["flow"]].any()
        self._arrive(plan, self._spread(1, (10 if alike else 80) if tcp and not crowd else 150))
        if crowd:
            plan["client"] = self._random.choice(any_hosts(self._random, 300), len(plan))
        if not alike:
            self._vary_sizes(plan, self._spread(0.15, 1.5))
        return plan

    def logins(self) -> np.ndarray:
        """Automation that logs in again and again: a few times for one job, or often for many."""
        alike = self._chance(0.3)
        rows = self._spread(3, 8) if alike else self._spread(10, 200)
        plan = self._repeated(self._plain & self._flows["login"], rows)
        self._arrive(plan, self._spread(0.002, 2))
        plan["sent"] *= self._random.lognormal(0, self._spread(0.005, 0.1), len(plan))
        deviation = 0 if alike else self._spread(0.15, 1)
        plan["received"] *= self._random.lognormal(0, deviation, len(plan))
        return plan

    def waiting(self) -> np.ndarray:
        """Many clients that each hold a few connections to a server that says little."""
        plan = self._repeated(self._flows["stalling"], self._spread(10, 200))
        clients = any_hosts(self._random, len(plan))
        plan["client"] = clients[np.arange(len(plan)) // self._random.integers(1, 7)]
        self._arrive(plan, self._spread(0.2, 20))
        return plan

    def reporting(self) -> np.ndarray:
        """Many hosts that send logs or readings to a collector, each from the same port."""
        unanswered = self._plain & self._flows["udp"] & self._flows["failed"]
        plan = self._repeated(unanswered & (self._recording.sizes >= 20), self._spread(5, 60))
        plan["client"] = any_hosts(self._random, len(plan))
        plan["client_port"] = any_ports(self._random)
        plan["server"], plan["start"] = plan["server"][:1], self._random.random(len(plan))
        seconds = self._flows["duration"][plan["flow"]] / self._recording.sizes[plan["flow"]]
        plan["stretch"] = len(plan) / self._spread(3, 120) / seconds.clip(1e-6)
        return plan

    def fanning_out(self) -> np.ndarray:
        """Peers, name servers or content servers, a few to a block, of which some are gone."""
        random = self._random
        plan = self._repeated(self._plain, self._spread(30, _MOST_FLOWS))
        on_link = (self._flows["protocol"][plan["flow"]] == layout.ARP).any()
        blocks = any_hosts(random, 1 if on_link else int(self._spread(2, 600)))
        neighbours = random.integers(int(self._spread(2, 40 if on_link else 13)), size=len(plan))
        plan["server"] = random.choice(blocks, len(plan)) + neighbours
        if not on_link and self._chance(0.3):
            plan["server_port"] = 1024 + plan["server"] * 7919 % 64_000
        self._arrive(plan, self._spread(0.02, 40))
        self._vary_sizes(plan, 0.3)
        gone = plan["server"] * 37 % 100 < random.uniform(0, 130)
        plan["view"][gone] = UNANSWERED
        return plan

    def many_ports(self) -> np.ndarray:
        """Passive FTP, RPC, traceroute and NAT traversal try many high ports on one host."""
        tcp = self._chance(0.4)
        ported = self._plain & self._flows["tcp" if tcp else "udp"]
        plan = self._repeated(ported, self._spread(10, 40 if tcp else 150))
        lowest = self._random.choice([10_000, 32_768] if len(plan) > 40 else [1024, 10_000])
        plan["server_port"] = self._random.integers(lowest, 65536, len(plan))
        plan["server"] = plan["server"][:1]
        self._arrive(plan, self._spread(0.002, 100))
        plan["view"][self._random.random(len(plan)) < self._spread(0.5, 2)] = UNANSWERED
        return plan

    def lookups(self) -> np.ndarray:
        """Ever new names under one domain, as content networks and block lists have."""
        asking = self._plain & (self._flows["domain_names_10m"] > 0)
        plan = self._repeated(asking, self._spread(20, _MOST_FLOWS), alike=True)
        self._arrive(plan, self._spread(0.05, 100))
        recorded = self._flows["domain_bytes_10m"] / self._flows["domain_names_10m"].clip(1)
        unusual = len(plan) < 30 and self._chance(0.5)
        size = self._spread(4, 40 if len(plan) < 100 else 22 if len(plan) < 400 else 15)
        plan["name_size"] = size / recorded[plan["flow"]].clip(1)
        plan["fresh"], plan["plain_types"] = True, not unusual
        return plan

    def outage(self) -> np.ndarray:
        """Clients keep trying a server that is down."""
        plan = self._repeated(self._plain, self._spread(30, 600))
        self._arrive(plan, self._spread(0.1, 12))
        plan["view"] = UNANSWERED
        if self._chance(0.3):
            plan["client"] = self._random.choice(any_hosts(self._random, 50), len(plan))
        return plan

    def _chance(self, share: float) -> bool:
        return self._random.random() < share

    def _spread(self, low: float, high: float) -> float:
        return float(spread(self._random, low, high))

    def _one_habit(self, eligible: np.ndarray) -> np.ndarray:
        """Each service is as likely as another, however many flows it has."""
        flows, rows = self._flows, np.flatnonzero(eligible)
        ports = flows.key(("protocol", "dst_port")), self._habit
        for keys in (flows.key(("protocol", "app")), *ports):
            if len(rows):
                rows = rows[keys[rows] == self._random.choice(np.unique(keys[rows]))]
        return rows

    def _replayed(self, chosen: np.ndarray) -> np.ndarray:
        plan = self._fitted(as_recorded(self._recording, chosen))
        plan["start"] *= self._spread(0.5, 3) if self._chance(0.6) else self._spread(3, 500)
        plan["actor"] = self._habit[chosen]
        return plan

    def _repeated(self, eligible: np.ndarray, rows: float, alike: bool = False) -> np.ndarray:
        """So many flows out of one habit, from new ports. With `alike`, all are the same one."""
        habit = self._one_habit(eligible)
        if len(habit):
            habit = self._random.choice(habit, 1 if alike else len(habit), replace=False)
        plan = as_recorded(self._recording, np.resize(habit, int(rows) if len(habit) else 0))
        plan["client_port"] = any_ports(self._random, len(plan))
        return self._fitted(plan)

    def _fitted(self, plan: np.ndarray) -> np.ndarray:
        plan["count"] = np.minimum(plan["count"], max(_MOST_PACKETS // max(len(plan), 1), 50))
        plan["sent"], plan["received"] = spread(self._random, 0.5, 2.5, 2)
        return plan

    def _arrive(self, plan: np.ndarray, pace: float) -> None:
        plan["start"] = self._random.exponential(1 / pace, len(plan)).cumsum().clip(max=LONGEST)

    def _vary_sizes(self, plan: np.ndarray, deviation: float) -> None:
        for side in (["sent"], ["received"], ["sent", "received"])[self._random.integers(3)]:
            plan[side] *= self._random.lognormal(0, deviation, len(plan))

    def _among_clients(self, plan: np.ndarray, period: float) -> np.ndarray:
        clients = any_hosts(self._random, int(self._spread(5, 15)))
        crowd = np.tile(plan, len(clients))
        crowd["client"] = clients.repeat(len(plan))
        crowd["start"] += self._random.uniform(0, period, len(clients)).repeat(len(plan))
        return crowd
