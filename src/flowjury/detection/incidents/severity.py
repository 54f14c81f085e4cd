"""How severe an incident is.

A signature's trigger gives the starting severity, and has weighed direction in doing so. Each
circumstance here raises it by one step. Background incidents are never raised.
"""

from collections.abc import Sequence

import numpy as np

from flowjury.detection.juror import HIGH, LOW, VOTERS, Rule
from flowjury.detection.kinds import kind_of

PERSISTENT_SECONDS = 6 * 3600
SUCCESS = "a session followed"


def jurors_of(entry: np.void, rule: Rule) -> tuple[str, ...]:
    """The juror that opened it, and those that flagged most of its flows."""
    votes = zip(VOTERS, entry["votes"], strict=True)
    agreed = [name for name, count in votes if 2 * count > entry["closed"]]
    return tuple(dict.fromkeys([rule.juror, *agreed]))


class Grader:
    """Gives a record's severity, as an index, and the circumstances that raised it."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._voices = {rule.juror: "signatures" for rule in rules if rule.echo}
        self._voices |= {rule.juror: rule.juror for rule in rules if not rule.echo}
        # A baseline with habits answers for its alarms a day, so its vote lifts no low incident.
        self._muted_when_low = {rule.juror for rule in rules if rule.alone}

    def __call__(self, record: np.void, rule: Rule) -> tuple[int, tuple[str, ...]]:
        level, kind = int(record["level"]), kind_of(rule.kind)
        if rule.background:
            return level, ()
        inside = level > LOW and record["outbound"] + record["internal"] > record["inbound"]
        lasted = (record["last_seen"] - record["first_seen"]) / 1e9 > PERSISTENT_SECONDS
        jurors = set(jurors_of(record, rule)) - (self._muted_when_low if level == LOW else set())
        circumstances = {
            SUCCESS: record["outcome_end"] > 0,
            "ports answered": inside and kind.outcome == "open ports" and record["open_ports"] > 0,
            "lasted over 6 hours": inside and lasted and not kind.same_as,
            "jurors agree": len(set(map(self._voices.get, jurors))) > 1,
        }
        raised = tuple(text for text, holds in circumstances.items() if holds)
        return min(level + len(raised), HIGH), raised
