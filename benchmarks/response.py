"""How soon `flowjury watch` answers an attack, by the wall clock, between sealed test hosts (root).

python -m benchmarks.response [ROUNDS]
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.measure import Targets
from testing import drill
from testing.testbed import sealed, wait_for

ALARM, BLOCK = "Scan of 100 ports to alarm", "First of 10 guesses to block"


def one_round() -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder, sealed() as net:
        drill.serve_logins(net.sensor)
        watch = drill.Watch(net.sensor, Path(folder), "on")
        began = time.monotonic()
        drill.scan(net.attacker, net.sensor.address)
        wait_for(lambda: watch.alarms("port_scan"), drill.PATIENCE)
        alarmed = time.monotonic()
        drill.guess(net.attacker, net.sensor.address)
        wait_for(lambda: net.attacker.address in drill.ruleset(net.sensor), drill.PATIENCE)
        return {ALARM: alarmed - began, BLOCK: time.monotonic() - alarmed}


if __name__ == "__main__":
    rounds = [one_round() for _ in range(int(sys.argv[1]) if sys.argv[1:] else 10)]
    for name in (ALARM, BLOCK):
        seconds = [each[name] for each in rounds]
        print(f"{name}: median {statistics.median(seconds):.1f} s, worst {max(seconds):.1f} s")
    targets = Targets()
    targets.at_most(f"{ALARM}, worst, in seconds", max(each[ALARM] for each in rounds), 5)
    targets.finish()
