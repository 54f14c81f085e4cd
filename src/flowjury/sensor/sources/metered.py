"""What the sources of packets share: the flow meter, and its counts."""

import io
import struct
from pathlib import Path

from flowjury.core.streams import Stream
from flowjury.flows.addresses import Network
from flowjury.flows.features.catalog import features_in
from flowjury.flows.meter.meter import Meter
from flowjury.flows.meter.run import Metering
from flowjury.packets.capture import Capture
from flowjury.packets.payload import name_table
from flowjury.packets.pcap import MICROSECOND_MAGIC
from flowjury.sensor.sources.source import SourceHealth

NAP = 0.05  # the longest wait, in seconds, between two looks at the clock


class Metered:
    is_capture = True
    features = features_in("basic", "context", "packet")

    def __init__(self, name: str, metering: Metering) -> None:
        self.name, self.ended = name, False
        self.paths: list[Path] = []
        self.local_networks: list[Network] = []
        self._metering = metering
        _compile()

    def _health(self, lag: float, trouble: str, drops: int = 0) -> SourceHealth:
        reader, evicted = self._metering.reader, self._metering.meter.evicted
        skipped = sum(reader.skipped.values())
        return SourceHealth(reader.packets, drops, evicted, skipped, max(lag, 0.0), trouble)


def _compile() -> None:
    """Meter two empty frames an hour apart, so that no packet has to wait for the compiler."""
    pcap = struct.pack("=IHH4I16xI12x", MICROSECOND_MAGIC, 2, 4, 0, 0, 0, 1, 3600)
    metering = Metering(meter=Meter(1, 1))
    for batch in metering.reader.read([Capture(0, lambda: Stream("", io.BytesIO(pcap)))]):
        list(metering.feed(batch))
    list(metering.finish())
    name_table.compile_kernels()
