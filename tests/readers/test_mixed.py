import numpy as np
import polars as pl
import pytest

from flowjury.pipeline.jury import Jury
from flowjury.readers.traffic import Traffic
from testing import craft
from testing.craft import CLIENT, SERVER
from testing.event_logs import row, tables, tsv

CAPTURED, LOGGED = range(4, 12), range(0, 16, 2)  # which of the look-ups, 100 s apart


@pytest.fixture
def folder(tmp_path):
    ask = [(n, craft.udp(CLIENT, 2000 + n, SERVER, 53, craft.dns("a.example"))) for n in CAPTURED]
    (tmp_path / "in").mkdir()
    craft.write(tmp_path / "in/a.pcap", [(100 * n, packet) for n, packet in ask])
    logs = {"conn": {"proto": "udp", "conn_state": "S0"}, "dns": {"query": "a.example"}}
    for path, values in logs.items():
        rows = [row(100 * n, values, 2000 + n) for n in LOGGED]
        (tmp_path / f"in/{path}.log").write_text(tsv(rows, path))
    return tmp_path / "in"


BOTH = sorted({2000 + n for n in (*CAPTURED, *LOGGED)})


@pytest.mark.parametrize("names", [["a.pcap", "dns.log"], [""]])
def test_events_count_once_on_one_clock(folder, names):
    found, traffic = tables([folder / name for name in names], {"dns"})
    dns = found["dns"]
    assert dns["src_port"].to_list() == BOTH
    assert (dns["clock"] - (dns["src_port"] - 2000) * 100).is_between(0, 12).all()
    assert traffic.notes()[-1].endswith("4 dns.")


def test_each_kind_of_flow_has_its_own_context_and_ids(cli, folder, tmp_path):
    assert cli("flows", folder, "-o", tmp_path / "all.parquet").status == 0
    both = pl.read_parquet(tmp_path / "all.parquet").sort("start")
    assert both["src_port"].to_list() == BOTH
    assert both["flow_id"].is_unique().all()
    alone = [n for f in Traffic(folder / "a.pcap") for n in f["source_flows_1h"][f["closes"]]]
    captured = both.filter((pl.col("src_port") - 2000).is_in(CAPTURED))
    assert captured["source_flows_1h"].to_list() == pytest.approx(alone)
    assert both["source_flows_1h"][-1] < 5


def test_each_starter_is_asked_about_its_own_kind(folder):
    traffic = Traffic(folder)
    detector = Jury().detector(traffic)
    assert list(detector.cards) == ["starter-captures.model", "starter-logs.model"]
    jurors, asked = [juror for juror in detector.jurors if juror.name == "classifiers"], set()
    for juror in jurors:
        juror._experts = False  # so that no gate turns these flows away
    for flows in traffic:
        rows = (juror._scored_rows(flows) for juror in jurors)
        asked |= {(n, bool(flows["from_log"][0])) for n, r in enumerate(rows) if np.size(r)}
    assert asked == {(0, False), (1, True)}
