"""The page that says what a run holds, how it was made, and what it is not."""

import json
import platform
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from importlib.metadata import version

from flowjury.core.wording import counted
from flowjury.errors import printable
from flowjury.lab import programs
from flowjury.lab.runner import Report
from flowjury.lab.scenario import Scenario
from flowjury.lab.testbed import wan_link
from flowjury.lab.testbed.hosts import Host
from flowjury.lab.testbed.topology import topology_for

_LIMITS = f"""\
- The seed fixes the hosts, the plan and every scripted choice. Timing, ports and the tools' own
  choices differ from run to run.
- Every host is Linux. Outside addresses are 4 to 200 ms away, over a line that loses
  {wan_link.LOSS:.1%} of its packets. Inside there is neither delay nor loss.
- Attacks are far denser than on a real network, floods are small, and no victim goes down.
- There is no malware and no exploit. Bots, media, QUIC, databases and file sharing are scripts that
  have only the sizes and times of the real thing.
- Labels come from the schedule. What an attack merely provokes, such as a victim's ICMP errors or
  its ARP requests, is normal.
- Flows of one attack are much alike. Test on a run with another seed, never on rows of this one.
"""


def warnings(scenario: Scenario, report: Report, unscheduled: int) -> list[str]:
    """What makes the run less than its scenario."""
    notes = []
    if report.cut_short:
        limit = counted(scenario.max_packets, "packet")
        seconds = report.end - report.start
        notes.append(f"The run ended after {seconds:.0f} s, at its limit of {limit}.")
    if report.dropped:
        notes.append(f"The capture missed {counted(report.dropped, 'packet')}.")
    if unscheduled:
        notes.append(f"The schedule misses {counted(unscheduled, 'flow')} of the attackers.")
    begun = {mark.note.partition(":")[0] for mark in report.marks}
    if missing := sorted({attack.play for attack in scenario.attack} - begun):
        notes.append(f"These attacks never began: {', '.join(missing)}.")
    return notes


def _table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = (head, ["---"] * len(head), *rows)
    return "\n".join(f"| {' | '.join(str(c).replace('|', '/') for c in line)} |" for line in lines)


def _owned(host: Host) -> str:
    many = len(host.blocks) > 2
    return f"the other {len(host.blocks)} of the LAN" if many else ", ".join(host.blocks)


def as_toml(scenario: Scenario) -> str:
    """The scenario as a file that runs it again."""

    def pairs(table: dict[str, object]) -> list[str]:
        return [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in table.items()]

    settings = scenario.model_dump(exclude_none=True)
    normal, attacks = settings.pop("normal"), settings.pop("attack")
    listed = (f"    {{ {', '.join(pairs(attack))} }}," for attack in attacks)
    return "\n".join([*pairs(settings), "attack = [", *listed, "]", "", "[normal]", *pairs(normal)])


def datasheet(
    scenario: Scenario, report: Report, counts: dict[str, int], packets: int, notes: list[str]
) -> str:
    began = datetime.fromtimestamp(report.start, UTC)
    attacks = []
    for mark in report.marks:
        began_at, seconds = mark.start - report.start, (mark.end or report.end) - mark.start
        attacks.append((f"{began_at:.0f}", f"{seconds:.0f}", mark.label, mark.src, mark.note))
    hosts = (
        (h.name, "victim" if h.inside else "outside", h.address, h.address6, _owned(h))
        for h in topology_for(scenario).hosts
    )
    failures = [
        (name, count, f"`{printable(last).replace('`', '')}`")
        for name, (count, last) in sorted(report.failures.items())
    ]
    sections = (
        "# Data sheet",
        f"Made by `flowjury lab` {version('flowjury')} on Linux {platform.release()}, with seed"
        f" {scenario.seed}, from {began:%F %T} UTC for {report.end - report.start:.0f} s."
        f" The capture of the victim network's bridge has {counted(packets, 'packet')}, and dropped"
        f" {report.dropped:,}. Each address in it was checked to be the lab's own.",
        *notes,
        "## Flows",
        _table(("Label", "Flows"), ((label, f"{count:,}") for label, count in counts.items())),
        "## Attacks",
        _table(("At second", "Labelled for", "Label", "Source", "Play"), attacks),
        "## Steps that failed",
        _table(("Task", "Times", "The last"), failures) if failures else "None.",
        "## Limits",
        _LIMITS.rstrip(),
        "## Scenario",
        f"```toml\n{as_toml(scenario)}\n```",
        "## Hosts",
        _table(("Host", "Network", "IPv4", "IPv6", "Also owns"), hosts),
        "## Tools",
        _table(("Package", "Version"), programs.versions(programs.programs_for(scenario)).items()),
    )
    return "\n\n".join(sections) + "\n"
