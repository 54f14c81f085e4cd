"""Each command prints and writes the same with `--cluster` as without."""

import json
import random
import threading

import polars as pl
import pytest

from flowjury.cli.multi_sensor import each_archive
from flowjury.cluster.workers import Workers
from testing.labelled import write_labelled_flows
from tests.cli.test_reproduce import gtcs  # noqa: F401
from tests.pipeline.test_properties import DEMO, split


@pytest.fixture
def sensors(tmp_path, monkeypatch):
    """Two folders of rotated captures. The second sensor saw less."""
    monkeypatch.chdir(tmp_path)
    for name, kept in (("north", 7), ("south", 5)):
        (tmp_path / name).mkdir()
        for number, part in enumerate(split(DEMO, random.Random(0), 7)[:kept]):
            (tmp_path / name / f"{number}.pcap").write_bytes(part)
    return ["north", "south"]


@pytest.fixture
def spread(monkeypatch):
    """How many jobs went to the workers, each time that some did."""
    counts, original = [], Workers.map

    def counted(self, function, items):
        counts.append(len(items))
        return original(self, function, items)

    monkeypatch.setattr(Workers, "map", counted)
    return counts


def ran(result):
    assert result.status == 0, result.err
    passing = ("Compiling", "Fitting")
    return result.out, [line for line in result.err.splitlines() if not line.startswith(passing)]


def objects(text):
    return [json.loads(line) for line in text.splitlines()]


def test_detect(cli, cluster, sensors, tmp_path):
    (tmp_path / "whole.pcap").write_bytes(DEMO)
    wanted = ran(cli("detect", "whole.pcap", "--json"))
    assert len(objects(wanted[0])) > 3
    assert ran(cli("detect", "north", "--json", "--cluster", cluster.address)) == wanted


@pytest.mark.parametrize("on_cluster", [False, True])
def test_sensors_are_as_separate_runs(on_cluster, cli, cluster, sensors, tmp_path):
    more = ["--sensors", *["--cluster", cluster.address] * on_cluster]
    wanted = [
        incident | {"sensor": name}
        for name in sensors
        for incident in objects(ran(cli("detect", name, "--json"))[0])
    ]
    assert objects(ran(cli("detect", *sensors, "--json", "--eve", "eve", *more))[0]) == wanted
    alerts = objects((tmp_path / "eve").read_text())
    assert [alert["host"] for alert in alerts] == [incident["sensor"] for incident in wanted]
    ran(cli("detect", *sensors, "--report", "r.html", *more))
    assert (tmp_path / "r-north.html").read_text() != (tmp_path / "r-south.html").read_text()
    ran(cli("flows", *sensors, "-o", "all.parquet", *more))
    for name in sensors:
        ran(cli("flows", name, "-o", "one.parquet"))
        assert pl.read_parquet(f"all-{name}.parquet").equals(pl.read_parquet("one.parquet"))


def test_sensors_are_read_at_the_same_time_and_finish_in_turn(sensors, tmp_path):
    together, finished = threading.Barrier(2, timeout=60), []

    def job(archive):
        batches = archive.batches()
        next(batches)
        together.wait()
        list(batches)
        finished.append(archive.sensor)

    each_archive([tmp_path / name for name in sensors], True, None, job)
    assert finished == sensors


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["north", "./north"], "two inputs are named north"),
        (["north", "-"], "each input is a folder or a file"),
        (["north", "south", "--eve", "south/0.pcap"], "would overwrite an input"),
        (["north", "south", "--model", "absent"], "absent"),
    ],
)
def test_sensors_refuse(arguments, cause, cli, sensors):
    result = cli("detect", "--sensors", *arguments)
    assert (result.status, result.out) == (2, "") and cause in result.err


SEARCH = 'learner = "network-search"\n[options]\ntrials = 7\nepochs = 3\nmax_width = 32\n'


@pytest.mark.parametrize(
    ("learner", "jobs"),
    [
        ("fused:lightgbm,log-trees", [2, 5]),
        ("bagging:c45", [10]),
        ("stacking:c45,mlp", [10, 2]),
        ("search.toml", [5]),
    ],
)
def test_train(learner, jobs, cli, cluster, spread, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "search.toml").write_text(SEARCH)
    command = ["train", write_labelled_flows(tmp_path / "t.csv"), "--learner", learner, "-o", "m"]
    wanted = ran(cli(*command)), (tmp_path / "m").read_bytes()
    found = ran(cli(*command, "--cluster", cluster.address)), (tmp_path / "m").read_bytes()
    assert found == wanted
    assert spread[: len(jobs)] == jobs


def without_times(found):
    if isinstance(found, dict):
        return {k: without_times(v) for k, v in found.items() if "second" not in k}
    return list(map(without_times, found)) if isinstance(found, list) else found


def test_evaluate_with_a_worker_killed_midway(cli, cluster, kill_a_worker, tmp_path, monkeypatch):
    table, original, results = write_labelled_flows(tmp_path / "t.csv"), Workers.result, []

    def result(self, future):
        results.append(future)
        if len(results) == 2:
            kill_a_worker()
        return original(self, future)

    monkeypatch.setattr(Workers, "result", result)
    command = ["evaluate", table, "--learner", "reptree", "--cv", 6, "--json"]
    wanted, found = (ran(cli(*command, *more)) for more in ([], ["--cluster", cluster.address]))
    assert without_times(objects(found[0])) == without_times(objects(wanted[0]))
    assert found[1] == wanted[1] and len(results) == 3 * 6


def test_reproduce(cli, cluster, spread, gtcs):  # noqa: F811
    command = ["reproduce", "gtcs-vote", "--data", gtcs, "--quick", "--json"]
    wanted, found = (ran(cli(*command, *more)) for more in ([], ["--cluster", cluster.address]))
    assert without_times(objects(found[0])) == without_times(objects(wanted[0]))
    assert spread


def test_a_workers_complaint_is_the_same_line(cli, cluster, tmp_path):
    spec = tmp_path / "bad.toml"
    spec.write_text('learner = "forest"\n[options]\nmax_depth = -3\n')
    command = ["evaluate", write_labelled_flows(tmp_path / "t.csv"), "--learner", spec, "--cv", 3]
    wanted, found = (cli(*command, *more) for more in ([], ["--cluster", cluster.address]))
    assert found == wanted and found.status == 2 and "max_depth" in found.err
