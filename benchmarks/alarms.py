"""Alarms a day on long flow logs, and whether the known intrusions are among them.

python -m benchmarks.alarms ../shared/data/logs/zeek
"""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from benchmarks.measure import Targets
from flowjury.detection.incidents.incident import Incident
from flowjury.pipeline.jury import Jury
from flowjury.readers.load import read_table
from flowjury.readers.traffic import Traffic

QUIET_LOGS = ("rita_beacon", "ctu_normal40.conn.log.labeled", "ctu_normal42.conn.log.labeled")
BEACON = ("73.54.23.243", "64.225.56.201")
CHANNELS = {
    "iot23_34-1.conn.log.labeled": ("192.168.1.195", "185.244.25.235"),
    "ctu_sme11.conn.log.labeled": ("192.168.1.107", "66.63.168.35"),
}


class Review(NamedTuple):
    incidents: list[Incident]
    alarms: list[Incident]
    on_benign: int  # alarms with any flow that is labelled benign
    days: float


def review(path: Path, jurors: Sequence[str] = ()) -> Review:
    traffic = Traffic(path)
    detector = Jury(jurors).detector(traffic, trace=True)
    incidents = detector.run(traffic)
    alarms = [incident for incident in incidents if incident.is_alarm]
    flows = read_table(path).frame
    benign = flows.filter(pl.col("binary") == "normal")["flow_id"].to_numpy()
    on_benign = sum(np.isin(detector.flow_ids(alarm.id), benign).any() for alarm in alarms)
    seconds = flows.select((pl.max("start") - pl.min("start")).dt.total_seconds()).item()
    return Review(incidents, alarms, int(on_benign), max(seconds // 86400, 1))


def between(incident: Incident, source: str, target: str) -> bool:
    return incident.sources == (source,) and incident.targets == (target,)


def beacon_place(found: Review) -> float:
    """The known beacon's place among the beacons, or infinity if it is no alarm."""
    beacons = [incident for incident in found.incidents if incident.kind == "beaconing"]
    places = [n for n, i in enumerate(beacons, 1) if between(i, *BEACON) and i.is_alarm]
    return min(places, default=np.inf)


def main() -> None:
    folder, targets = Path(sys.argv[1]), Targets()
    for name in QUIET_LOGS:
        found = review(folder / name)
        targets.at_most(f"{name}: alarms a day", len(found.alarms) / found.days, 5)
        if name == "rita_beacon":  # it has no labels
            targets.at_most(f"{name}: the known beacon's place", beacon_place(found), 2)
        else:
            targets.at_most(f"{name}: those on benign flows", found.on_benign / found.days, 1)
    for name, ends in CHANNELS.items():
        alarms = [alarm for alarm in review(folder / name).alarms if between(alarm, *ends)]
        targets.at_least(f"{name}: alarms on the command channel", len(alarms), 1)
    targets.finish()


if __name__ == "__main__":
    main()
