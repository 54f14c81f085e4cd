"""Incidents in a terminal."""

import collections
from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from flowjury.cli.views.progress import amount_read
from flowjury.core import wording
from flowjury.core.wording import counted
from flowjury.detection.cases import Story, stories
from flowjury.detection.incidents.incident import Incident
from flowjury.errors import printable
from flowjury.pipeline.detector import Detector, starved_note
from flowjury.readers.traffic import Traffic

MIN_WIDTH = 60
MAX_ROWS = 50
MAX_STORIES = 5
MAX_STORY_STEPS = 10
MAX_FACTORS = 5

_STYLES = {"high": "bold red", "medium": "yellow", "low": "dim"}
_TIME = "%Y-%m-%d %H:%M:%S"


def run_notes(traffic: Traffic, detector: Detector, starved: Sequence[str] = ()) -> list[str]:
    """What was read, skipped, assumed, hidden and dropped."""
    notes = [f"Read {amount_read(traffic)}.", *traffic.notes(), detector.home.describe()]
    notes += [starved_note(starved)] if starved else []
    notes += detector.anomalies.notes() if detector.anomalies else []
    if evicted := detector.table.evicted:
        notes.append(f"Incidents evicted from a full table, the least severe first: {evicted:,}.")
    for number, hidden in enumerate(detector.hidden(), 1):
        amounts = f"{counted(hidden.incidents, 'incident')} of {counted(hidden.flows, 'flow')}"
        notes.append(f"Allow rule {number} ({hidden.rule}) hid {amounts}.")
    return notes


def plain_console() -> Console:
    console = Console(markup=False, highlight=False, emoji=False)
    console.width = max(console.width, MIN_WIDTH)
    return console


def show(incidents: Sequence[Incident], show_all: bool, starved: Sequence[str] = ()) -> None:
    console = plain_console()
    alarms = [incident for incident in incidents if incident.is_alarm]
    listed = incidents if show_all else alarms[:MAX_ROWS]
    if listed:
        console.print(incident_table(listed))
    for story in stories(alarms)[: None if show_all else MAX_STORIES]:
        console.print(_story(story, None if show_all else MAX_STORY_STEPS))
    summary = f"{counted(len(alarms), 'alarm')}." if alarms else "No alarms."
    if folded := collections.Counter(incident.kind for incident in incidents[len(listed) :]):
        kinds = ", ".join(f"{count:,} {printable(kind)}" for kind, count in folded.most_common())
        what = "low incident" if len(listed) == len(alarms) else "more incident"
        summary += f" {counted(folded.total(), what)} folded away ({kinds}); --all lists them."
    if starved and not alarms:
        summary += f" This input cannot show {wording.listed(starved)}."
    console.print(summary)


def incident_table(incidents: Sequence[Incident]) -> Table:
    table = Table(box=box.HORIZONTALS, show_lines=True, pad_edge=False)
    table.add_column("Severity\nId", no_wrap=True)
    table.add_column("Kind\nFirst seen (UTC)", max_width=24, min_width=19, overflow="fold")
    table.add_column("What happened", overflow="fold")
    for incident in incidents:
        reason = Text(incident.reason)
        if incident.raised_by:
            reason.append(f" Raised: {', '.join(incident.raised_by)}.", "dim")
        if also := {other.kind: None for other in incident.folded if other.kind != incident.kind}:
            reason.append(f" Also reported as {printable(', '.join(also))}.", "dim")
        if incident.jurors != ("signatures",) or len(incident.votes) > 1:
            reason.append(_votes(incident), "dim")
        table.add_row(
            Text.assemble((incident.severity, _STYLES[incident.severity]), f"\n{incident.id}"),
            Text.assemble((printable(incident.kind), "bold"), f"\n{incident.first_seen:{_TIME}}"),
            reason,
        )
    return table


def _votes(incident: Incident) -> str:
    lines = [f"Votes: {'; '.join(map(str, incident.votes))}."]
    factors = {factor.feature: str(factor) for factor in incident.factors}
    if factors:
        lines.append(f"Weighed most: {'; '.join(list(factors.values())[:MAX_FACTORS])}.")
    return "".join(f"\n{printable(line)}" for line in lines)


def _story(story: Story, limit: int | None) -> Text:
    text = Text.assemble((f" Story of {story.host}\n", "bold"))
    for incident in story.incidents[:limit]:
        acts = story.host in incident.sources
        count = incident.target_count if acts else incident.source_count
        others = incident.targets if acts else incident.sources
        other = others[0] if count == 1 else counted(count, "host")
        name = f" ({incident.names[other]})" if other in incident.names else ""
        step = f"{printable(incident.kind)} {'to' if acts else 'from'} {other}{name}"
        text.append(f"   {incident.first_seen:{_TIME}}  {incident.id}  {step}\n")
    if more := len(story.incidents) - len(story.incidents[:limit]):
        text.append(f"   and {more:,} more\n")
    return text
