import json

import numpy as np
import polars as pl
import pytest

from flowjury.readers.traffic import Traffic
from flowjury.scoring.model_file import load_model
from flowjury.training.profile.sampling import sample_traffic
from testing.craft import write
from testing.labelled import write_labelled_flows
from testing.scenes import scan
from tests.detection.test_anomalies import office

FEATURES = ["source_flows_1h", "bwd_bytes"]


@pytest.fixture(scope="module")
def quiet(tmp_path_factory):
    return write(tmp_path_factory.mktemp("baseline") / "quiet", office(0, minutes=30))


def in_batches(path, size):
    for flows in Traffic(path):
        for start in range(0, len(flows), size):
            yield flows.take(np.arange(start, min(start + size, len(flows))))


def test_the_sample_spans_the_stream_whatever_its_batches(quiet):
    whole = sample_traffic(Traffic(quiet), FEATURES, 10**6, seed=0)
    small, large, other = (
        sample_traffic(in_batches(quiet, size), FEATURES, 100, seed).frame
        for size, seed in [(17, 0), (5000, 0), (17, 1)]
    )
    assert whole.frame.height == whole.records >= 600
    assert small.height == 100 and small.equals(large) and not small.equals(other)
    uptime = [frame["source_flows_1h"].mean() for frame in (small, whole.frame)]
    assert uptime[0] == pytest.approx(uptime[1], rel=0.15)


def test_a_scan_in_the_input_is_not_learned_as_normal(cli, tmp_path):
    path = write(tmp_path / "in", office(0, minutes=30) + scan(range(1, 401), start=60))
    assert "which signatures take for attacks" in cli("baseline", path, "-o", tmp_path / "m").err
    again = write(tmp_path / "again", scan(range(1, 401), src="10.0.0.7"))
    found = cli("detect", again, "--model", tmp_path / "m", "--jurors", "profile", "--json")
    assert json.loads(found.out)["flows"] > 300


def test_features_that_grow_with_uptime_are_left_out(cli, quiet, tmp_path):
    assert cli("baseline", quiet, "-o", tmp_path / "m").status == 0
    features = set(load_model(tmp_path / "m").features)
    assert {"source_flows_1m", "fwd_bytes", "probed_ports_1m"} <= features
    assert not {"source_flows_1h", "service_sources_1d", "visits", "visit_span"} & features


def test_labels_are_ignored_and_the_seed_decides(cli, tmp_path):
    labelled, bare = write_labelled_flows(tmp_path / "a.csv", 3000), tmp_path / "b.csv"
    pl.read_csv(labelled).drop("label").write_csv(bare)

    def prototypes(path, seed):
        assert cli("baseline", path, "-o", tmp_path / "m", "--seed", seed).status == 0
        return load_model(tmp_path / "m").profile.prototypes.tolist()

    assert prototypes(labelled, 1) == prototypes(bare, 1) != prototypes(bare, 2)


def test_evaluate_takes_an_anomaly_for_an_attack(cli, tmp_path):
    mixed = write_labelled_flows(tmp_path / "mixed.csv", 2000)
    pl.read_csv(mixed).filter(label="normal").write_csv(tmp_path / "calm.csv")
    cli("baseline", tmp_path / "calm.csv", "-o", tmp_path / "m", "--false-alarms", "10%")
    found = json.loads(cli("evaluate", mixed, "--model", tmp_path / "m", "--json").out)
    assert found["classes"]["attack"]["recall"] == found["detection_rate"] > 0.5


@pytest.mark.parametrize("packets", [[], scan(range(1, 4))], ids=["empty", "short"])
def test_too_little_traffic_is_refused(cli, tmp_path, packets):
    result = cli("baseline", write(tmp_path / "in", packets), "-o", tmp_path / "m")
    assert result.status == 2 and "a baseline needs 20" in result.err
    assert not (tmp_path / "m").exists()
