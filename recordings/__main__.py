"""The recorder's command line."""

import argparse
import signal
from pathlib import Path

from recordings import checks, demo
from recordings.network import RecordingError, interrupted


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m recordings")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("demo", help="record the capture that `flowjury demo` reads")
    labelled = commands.add_parser("checks", help="record labelled attacks and benign look-alikes")
    labelled.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    labelled.add_argument("--only", default="*", metavar="PATTERN", help="the names to record")
    arguments = parser.parse_args()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: interrupted.set())
    try:
        if arguments.command == "checks":
            checks.record(arguments.output, arguments.only)
        else:
            demo.record(Path(__file__).parents[1] / "src/flowjury/demo.pcap.gz")
    except (RecordingError, OSError) as error:
        parser.exit(2, f"{error}\n")


if __name__ == "__main__":
    main()
