"""How severe an incident is.

A signature's trigger gives the starting severity, and has weighed direction in doing so. Each
circumstance here raises it by one step. Background incidents are never raised.
"""

from collections.abc import Sequence

import numpy as np

from flowjury.detection.ballot import CALLS_HOME, HIGH, LOW, SEVERITIES, VOTERS, Rule, Severity

PERSISTENT_SECONDS = 6 * 3600


def jurors_of(entry: np.void, rule: Rule) -> tuple[str, ...]:
    """The juror that opened it, and those that flagged most of its flows."""
    votes = zip(VOTERS, entry["votes"], strict=True)
    agreed = [name for name, count in votes if 2 * count > entry["closed"]]
    return tuple(dict.fromkeys([rule.juror, *agreed]))


def grade(entry: np.void, rule: Rule, rules: Sequence[Rule]) -> tuple[Severity, tuple[str, ...]]:
    """The severity, and the circumstances that raised it."""
    level = int(entry["level"])
    inside_alarm = level > LOW and entry["outbound"] + entry["internal"] > entry["inbound"]
    lasted = (entry["last_seen"] - entry["first_seen"]) / 1e9
    voices = {other.juror: "signatures" for other in rules if other.echo}
    voices |= {other.juror: other.juror for other in rules if not other.echo}
    circumstances = {
        "a session followed": entry["outcome_end"] > 0,
        "ports answered": inside_alarm and rule.kind == "port_scan" and entry["open_ports"] > 0,
        "lasted over 6 hours": inside_alarm
        and rule.kind not in CALLS_HOME
        and lasted > PERSISTENT_SECONDS,
        "jurors agree": len({voices.get(name) for name in jurors_of(entry, rule)}) > 1,
    }
    raised = tuple(text for text, holds in circumstances.items() if holds and not rule.background)
    return SEVERITIES[min(level + len(raised), HIGH)], raised
