"""What all jurors have said about one batch, in a form whose size hardly grows with their rules."""

import numpy as np

from flowjury.detection.allow.rules import AllowRule, allowed_outright, first_fitting
from flowjury.detection.juror import MEMBER, UNMARKED, VOTE, VOTERS, Rule
from flowjury.flows.batch import Flows


class Marks:
    """Takes one row of marks for each rule, in order.

    A rule is *dormant* until its first trigger. Until then one bit for each record says whether it
    is a member, and that is all the rule costs.

    rows: the marks of the other rules, by number, unless they mark nothing.
    marked, flagged, allowed: whether any rule marks a record, triggers on it, or is allowed it.
    voted: for each of VOTERS, whether it objects.
    """

    def __init__(self, flows: Flows, dormant: np.ndarray, allow: tuple[AllowRule, ...]) -> None:
        self.rows: dict[int, np.ndarray] = {}
        self.members = np.zeros(((len(dormant) + 7) // 8, len(flows)), np.uint8)
        self.marked, self.flagged, self._background = np.zeros((3, len(flows)), bool)
        self.voted = np.zeros((len(VOTERS), len(flows)), bool)
        kinds = ["", *{kind for rule in allow for kind in rule.kind}]
        self._allowed_by = dict(zip(kinds, first_fitting(allow, kinds, flows), strict=True))
        self.allowed = allowed_outright(allow, flows)
        self._dormant, self._count = dormant, 0

    def allowed_by(self, kind: str) -> np.ndarray:
        """The allow rule that fits each record, as from `first_fitting`. "" is any kind."""
        return self._allowed_by.get(kind, self._allowed_by[""])

    def add(self, rule: Rule, row: np.ndarray | None) -> None:
        number, self._count = self._count, self._count + 1
        if row is None:
            return
        if rule.juror in VOTERS:
            self.voted[VOTERS.index(rule.juror)] |= (row > MEMBER) | (row == VOTE)
            # What a signature calls background is no model's alarm.
            row[(row == VOTE) | ((row > MEMBER) & self._background)] = UNMARKED
        marked = row != UNMARKED
        if not marked.any():
            return
        self.marked |= marked
        if rule.kind in self._allowed_by:
            self.allowed |= marked & (self._allowed_by[rule.kind] > 0)
        if row.max() > MEMBER:
            self.flagged |= row > MEMBER
            if rule.background:
                self._background |= row > MEMBER
        elif self._dormant[number]:
            self.members[number // 8] |= (row == MEMBER) * np.uint8(1 << number % 8)
            return
        self.rows[number] = row
