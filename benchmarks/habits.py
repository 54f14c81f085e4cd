"""With a baseline from the first part of each long log: the alarms that it adds on the rest, and
whether a new service and a large upload, planted there, are found.

python -m benchmarks.habits ../shared/data [NAME...]
"""

import collections
import gzip
import re
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.measure import Targets
from flowjury.cli.baseline import baseline
from flowjury.detection.incidents.incident import Incident
from flowjury.pipeline.jury import Jury
from flowjury.readers.traffic import Traffic

# Each log with a host of its own, and a client for that host's new service.
LOGS = {
    "logs/zeek/rita_beacon": ("64.225.56.201", "198.51.100.7"),
    "logs/zeek/ctu_normal40.conn.log.labeled": ("147.32.81.167", "198.51.100.7"),
    "logs/zeek/ctu_normal42.conn.log.labeled": ("147.32.83.234", "198.51.100.7"),
    "ordinary/zeek_m57_2009_11_18": ("192.168.1.102", "192.168.1.103"),
    "ordinary/zeek_ipv6_2012": ("2001:470:1f05:17a6::6", "2001:db8::7"),
    "ordinary/iot23_hue_conn.log.gz": ("192.168.1.132", "192.168.1.7"),
}
NEW_PORT, UPLOAD_BYTES, DAY = 7731, 400_000_000, 86400

Log = tuple[list[str], list[list[str]]]  # the header's lines, and the rows


def read_logs(path: Path) -> dict[str, Log]:
    logs: dict[str, Log] = collections.defaultdict(lambda: ([], []))
    for file in sorted(path.rglob("*.log*")) if path.is_dir() else [path]:
        with (gzip.open if file.suffix == ".gz" else open)(file, "rt", errors="replace") as text:
            lines = text.read().splitlines()
        header, rows = logs[file.name.split(".")[0] if path.is_dir() else "conn"]
        header[:] = [line for line in lines if line.startswith("#") and "#close" not in line]
        rows += [line.split("\t") for line in lines if not line.startswith("#")]
    return logs


def fields(log: Log) -> list[str]:
    return next(line for line in log[0] if line.startswith("#fields")).split("\t")[1:]


def write_part(logs: dict[str, Log], folder: Path, start: float, end: float) -> Path:
    folder.mkdir()
    for name, log in logs.items():
        at = fields(log).index("ts")
        rows = sorted(
            (r for r in log[1] if start <= float(r[at]) < end), key=lambda r: float(r[at])
        )
        if rows:
            (folder / f"{name}.log").write_text("\n".join([*log[0], *map("\t".join, rows), ""]))
    return folder


def outsider(host: str) -> str:
    return "2001:db8::9" if ":" in host else "198.51.100.9"


def plant(conn: Log, when: float, host: str, other: str) -> None:
    """Four calls to a port that the host never served, and an hour later one upload."""
    calls = [(when + 70 * n * n, other, host, NEW_PORT, 900) for n in range(4)]
    for number, (time, src, dst, port, size) in enumerate(
        [*calls, (when + 3600, host, outsider(host), 443, UPLOAD_BYTES)]
    ):
        packets = size // 1400 + 5
        row = {"ts": time, "uid": f"P{number}", "id.orig_h": src, "id.orig_p": 50000 + number}
        row |= {"id.resp_h": dst, "id.resp_p": port, "proto": "tcp", "duration": 40}
        row |= {"orig_bytes": size, "resp_bytes": 4000, "conn_state": "SF", "history": "ShADadFf"}
        row |= {"orig_pkts": packets, "orig_ip_bytes": size + 40 * packets}
        row |= {"resp_pkts": packets, "resp_ip_bytes": 4000 + 40 * packets}
        # IoT-23 joins its last three fields with spaces.
        conn[1].append([str(row.get(name, re.sub(r"\S+", "-", name))) for name in fields(conn)])


def alarms(path: Path, *models: Path) -> dict[tuple, Incident]:
    traffic = Traffic(path)
    found = Jury(models=models).detector(traffic).run(traffic)
    return {(i.kind, i.sources, i.id): i for i in found if i.is_alarm}


def review(path: Path, host: str, other: str, scratch: Path, targets: Targets) -> None:
    logs, model = read_logs(path), scratch / "model"
    at = fields(logs["conn"]).index("ts")
    times = np.sort([float(row[at]) for row in logs["conn"][1]])
    watched = np.diff(times, prepend=times[0]).clip(max=3600).cumsum()  # a gap is no traffic
    learned = min(DAY, watched[-1] / 2)
    cut, middle = times[watched.searchsorted([learned, (learned + watched[-1]) / 2])]
    days = (watched[-1] - learned) / DAY
    baseline([write_part(logs, scratch / "first", 0, cut)], model)
    rest = write_part(logs, scratch / "rest", cut, np.inf)
    without, judged = alarms(rest), alarms(rest, model)
    added = [alarm for key, alarm in judged.items() if key not in without]
    print(f"{path.name}: {days:.1f} days; {len(without)} alarms without, {len(judged)} with")
    for alarm in added:
        print(f"    added: {alarm.severity} {alarm.kind}: {alarm.reason}")
    targets.at_most(
        "added alarms a day (a shorter rest counts as one)", len(added) / max(days, 1), 1
    )
    plant(logs["conn"], middle, host, other)
    found = alarms(write_part(logs, scratch / "planted", cut, np.inf), model)
    new = [alarm for key, alarm in found.items() if key not in judged and alarm.kind == "anomaly"]
    served = sum(a.targets == (host,) and NEW_PORT in a.ports for a in new)
    targets.at_least("the new service", served, 1)
    sent = sum((a.sources, a.targets) == ((host,), (outsider(host),)) for a in new)
    targets.at_least("the upload", sent, 1)


def main() -> None:
    folder, names, targets = Path(sys.argv[1]), sys.argv[2:] or [""], Targets()
    for log, ends in LOGS.items():
        if any(name in log for name in names):
            with tempfile.TemporaryDirectory() as scratch:
                review(folder / log, *ends, Path(scratch), targets)
    targets.finish()


if __name__ == "__main__":
    main()
