"""Compiles and loads all that judging needs, before packets start to queue up for it."""

from dataclasses import replace
from pathlib import Path

from flowjury.pipeline.jury import Jury
from flowjury.readers.traffic import Traffic

_CAPTURE = Path(__file__).parents[1] / "demo.pcap.gz"


def warm_up(jury: Jury) -> None:
    traffic = Traffic(_CAPTURE)
    replace(jury, jurors=(), allow=None, baseline=None).detector(traffic).run(traffic)
