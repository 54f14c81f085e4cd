"""The console's pages as one HTML file. CSS shows the section that the URL's fragment names."""

import base64
import hashlib
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from markupsafe import Markup

from flowjury.console import ranking
from flowjury.console.links import Written, anchor
from flowjury.console.pages import hosts, incident, listing, models, overview, rules, traffic_map
from flowjury.console.query import Query
from flowjury.console.rendering import STATIC, TEMPLATES, Page, body
from flowjury.console.snapshot import Snapshot
from flowjury.core.wording import counted
from flowjury.detection.cases import main_hosts
from flowjury.pipeline.detector import Detector, Found
from flowjury.pipeline.recorder import Recorder
from flowjury.store.database import open_store
from flowjury.store.incidents import Filter

LISTED, DETAILED, HOSTS, FLOWS = 1000, 150, 50, 10

_NAMED_INPUTS = 3


@dataclass(frozen=True)
class Run:
    """inputs: the files' names. notes: what was read, skipped and assumed."""

    inputs: Sequence[str]
    notes: Sequence[str]
    detector: Detector

    @property
    def title(self) -> str:
        more = len(self.inputs) - _NAMED_INPUTS
        named = ", ".join(self.inputs[:_NAMED_INPUTS])
        return f"{named} and {counted(more, 'more file')}" if more > 0 else named


def report_of(run: Run, recorder: Recorder, found: Sequence[Found]) -> str:
    """The pages are read from a temporary store, which holds this run alone."""
    with (
        tempfile.TemporaryDirectory(prefix="flowjury-") as folder,
        open_store(Path(folder, "run.db"), create=True) as db,
    ):
        recorder.save_run(db, found, run.detector)
        store = Snapshot(db, time.time())
        pages = _pages(store, run)
    link = Written(pages.keys())
    style, script = (
        Markup((STATIC / f"console.{end}").read_text("utf-8")) for end in ("css", "js")
    )
    return TEMPLATES.get_template("report.html").render(
        sections={name: body(page, link) for name, page in pages.items()},
        link=link,
        run=run,
        made=store.now,
        style=style,
        script=script,
        policy=f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)};"
        " base-uri 'none'; form-action 'none'",
    )


def _pages(store: Snapshot, run: Run) -> dict[str, Page]:
    first = overview.overview(store)
    # The file filters its rows by itself, so the members of cases must be among them.
    listed = listing.listing(store, Query(severity="low"), LISTED, grouped=False)
    detailed = listed.values["found"][:DETAILED]
    addresses = [each.address for each in ranking.ranked_hosts(store.db, Filter())[:HOSTS]]
    for stored in detailed:
        addresses += main_hosts(stored.incident.sources, stored.incident.targets)
    signatures = [rule for rule in run.detector.table.rules if rule.juror == "signatures"]
    applied = {"kinds": rules.triggers_by_kind(signatures), "hidden": run.detector.hidden()}
    pages = {
        anchor(): first.adding(run=run),
        anchor("incidents"): listed.adding(detailed=len(detailed)),
        anchor("hosts"): hosts.hosts(store),
        anchor("map"): traffic_map.traffic_map(store),
        anchor("rules"): Page("rules", "Rules", applied),
        anchor("models"): models.models(store),
    }
    for stored in detailed:
        pages[anchor("incidents", stored.incident.key)] = incident.evidence(store, stored, FLOWS)
    for address in list(dict.fromkeys(addresses))[:HOSTS]:
        pages[anchor("hosts", address)] = hosts.host(store, address)
    return pages


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
