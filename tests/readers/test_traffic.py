import gzip
import subprocess
import sys
from importlib import resources

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import flowjury
from flowjury.readers.load import read_table
from flowjury.readers.traffic import Traffic
from testing.log_samples import ZEEK, zeek_text


@pytest.fixture(scope="module")
def capture():
    return next(resources.files("flowjury").rglob("*.pcap.gz"))


def modules_after(code):
    script = f"import sys; {code}; print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    return done.stdout.split()


def test_importing_the_package_loads_no_library():
    assert not {"numpy", "polars", "numba"} & set(modules_after("import flowjury"))


def test_captures_need_no_polars(capture):
    code = f"from flowjury.readers.traffic import Traffic; list(Traffic({str(capture)!r}))"
    assert "polars" not in modules_after(code)


def test_training_sees_open_flows_and_a_notebook_sees_each_flow_once(capture):
    table, frame = read_table(capture), flowjury.read(capture)
    assert (table.family, table.partial_records) == ("flows", True)
    assert frame["flow_id"].is_unique().all()
    assert frame.equals(table.frame.filter(pl.col("record") == "close"))
    assert len(frame) < len(table.frame)
    assert not {"src", "dst", "start", "flow_id", "name"} & set(table.features)


@pytest.mark.parametrize("suffix", ["parquet", "csv", "arff"])
def test_written_flows_read_back_the_same(cli, capture, saved, tmp_path, suffix):
    schedule, output = saved("protocol,label\nudp,=it's bad\n"), tmp_path / f"flows.{suffix}"
    assert cli("flows", capture, "-o", output, "--labels", schedule, "--snapshots").status == 0
    written, direct = read_table(output), read_table(capture, schedule=schedule)
    assert (written.family, written.features) == ("flows", direct.features)
    assert written.partial_records
    assert_frame_equal(written.frame, direct.frame)
    assert set(written.frame["attack"]) == {"normal", "=it's bad"}


def test_flows_under_cic_names_are_not_taken_for_cicflowmeters(cli, capture, tmp_path):
    cli("flows", capture, "-o", tmp_path / "flows.csv", "--columns", "cic")
    assert read_table(tmp_path / "flows.csv").family == "flows-cic"


def test_written_flows_keep_a_logs_labels(cli, saved, tmp_path):
    labels = ["label", "Malicious", "Benign", "Background", "Benign"]
    log = saved(zeek_text([[*row, label] for row, label in zip(ZEEK, labels, strict=True)]))
    cli("flows", log, "-o", tmp_path / "flows.csv")
    assert flowjury.read(tmp_path / "flows.csv")["binary"].to_list() == [
        *("normal", "attack", None, "normal")
    ]


@pytest.mark.parametrize("kind", ["log", "capture", "table"])
def test_a_file_and_its_compressed_copy_are_read_once(kind, capture, tmp_path, caplog):
    content = {
        "log": zeek_text(ZEEK).encode(),
        "capture": gzip.decompress(capture.read_bytes()),
        "table": b"size,label\n1,normal\n2,attack\n",
    }[kind]
    (tmp_path / "day").write_bytes(content)
    alone = flowjury.read(tmp_path)
    (tmp_path / "day.gz").write_bytes(gzip.compress(content))
    with caplog.at_level("INFO", "flowjury"):
        assert_frame_equal(flowjury.read(tmp_path), alone)
    assert f"copies of other inputs: {tmp_path / 'day.gz'}." in caplog.text


def test_files_that_only_start_alike_are_both_read(tmp_path):
    rows = "size,label\n" + "1,normal\n" * 10_000
    (tmp_path / "a.csv").write_text(rows + "2,attack\n")
    (tmp_path / "b.csv").write_text(rows + "3,attack\n")
    assert flowjury.read(tmp_path).height == 20_002


def test_a_copy_is_still_an_input_that_no_output_may_replace(tmp_path):
    for name in ("a.log", "b.log"):
        (tmp_path / name).write_text(zeek_text(ZEEK))
    assert Traffic(tmp_path).paths == [tmp_path / "a.log", tmp_path / "b.log"]
