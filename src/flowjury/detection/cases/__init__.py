"""Cases: home hosts whose signs and incidents add up."""

from collections.abc import Sequence

from flowjury.detection.incidents.incident import Incident
from flowjury.detection.kinds import CASE, KINDS

FEW = 4  # among more sources or targets than this, a host is one of a crowd and not singled out


def main_hosts(*sides: Sequence[str]) -> list[str]:
    """The hosts of those sides of an incident that are no crowd, in order."""
    return list(dict.fromkeys(host for side in sides if len(side) <= FEW for host in side))


def is_case(incident: Incident) -> bool:
    return incident.kind == CASE


def techniques_text(techniques: Sequence[str]) -> str:
    """Each with the stage of an attack that it belongs to.

    >>> techniques_text(["T1046", "T1110", "T1018"])
    'T1046, T1018 (discovery); T1110 (credential access)'
    """
    stages = {kind.technique: kind.stage for kind in KINDS.values()}
    by_stage: dict[str, list[str]] = {}
    for technique in techniques:
        by_stage.setdefault(stages.get(technique, ""), []).append(technique)
    return "; ".join(
        ", ".join(own) + (f" ({stage})" if stage else "") for stage, own in by_stage.items()
    )
