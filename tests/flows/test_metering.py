import random
from itertools import starmap

import numpy as np
import pytest

from flowjury.flows.meter.meter import Meter
from flowjury.flows.meter.run import Metering
from flowjury.packets.capture import Packets
from testing.craft import CLIENT, SERVER, START, capture, pcap, session, udp

COLUMNS = ("flow_id", "clock", "start_clock", "opens", "closes", "state", "end", "new_packets")


def rows(batches):
    return [row for f in batches for row in zip(*(f[c].tolist() for c in COLUMNS), strict=True)]


def one_by_one(metering, packets):
    (batch,) = starmap(metering.reader.decode, metering.reader.chunks(capture(pcap(packets))))
    return [Packets(batch.packets[n : n + 1], batch.lookups) for n in range(len(packets))]


@pytest.mark.parametrize("max_flows", [8, 256])
@pytest.mark.parametrize("seed", range(3))
def test_idle_ticks_change_no_record(seed, max_flows):
    chance = random.Random(seed)
    starts = np.cumsum(chance.choices([0.1, 1, 3, 50, 400, 8 * 86400], [20, 9, 9, 3, 1, 1], k=60))
    packets = [
        p for n, t in enumerate(starts) for p in session(t, n, step=chance.choice([0.01, 2]))
    ]
    packets.sort()
    recorded = rows(Metering(meter=Meter(max_flows)).run([capture(pcap(packets))]))
    metering, live = Metering(meter=Meter(max_flows, 4)), []
    for batch in one_by_one(metering, packets):
        for early in (10**9, 0):
            live += metering.flush(int(batch.packets["time"][0]) - early)
        live += metering.feed(batch)
        live += metering.flush()
    assert rows([*live, *metering.finish()]) == recorded


def test_a_quiet_link_reports_on_time_and_a_late_packet_keeps_the_order():
    metering = Metering(meter=Meter(64))
    first, late = one_by_one(metering, [(t, udp(CLIENT, t, SERVER, 9)) for t in (0, 1)])
    assert not [*metering.flush(START * 10**9), *metering.feed(first)]
    assert not list(metering.flush((START + 2) * 10**9 - 1000))
    assert [row[1] for row in rows(metering.flush((START + 9) * 10**9))] == [2]
    assert rows([*metering.feed(late), *metering.finish()])[0][1:3] == (11, 9)
