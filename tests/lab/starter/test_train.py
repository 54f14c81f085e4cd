import json

import pytest

from flowjury.flows.features.catalog import FEATURES
from flowjury.lab.starter.fitting import features_of
from flowjury.lab.starter.recipe import VARIANTS, read_recipe
from testing.craft import write
from testing.scenes import HARMLESS, scan, syn_flood


def test_a_model_trained_on_a_run_finds_other_attacks_of_its_kinds(cli, folder, tmp_path):
    trained = cli("starter", folder, "-o", tmp_path / "new", "--scenes", 12)
    assert trained.status == 0
    assert "too little to learn host_sweep, udp_flood" in trained.err
    own = "--model", tmp_path / "new" / "starter-captures.model", "--jurors", "classifiers"
    for packets, kinds in [
        (scan(range(400, 600), gap=2), ["port_scan"]),
        (syn_flood(2000), ["syn_flood"]),
        (HARMLESS["traceroute"], []),
    ]:
        found = cli("detect", write(tmp_path / "in.pcap", packets), "--json", *own).out
        assert [json.loads(line)["kind"] for line in found.splitlines()] == kinds


def test_the_same_seed_gives_the_same_files(cli, folder, tmp_path):
    for name in "ab":
        assert cli("starter", folder, "-o", tmp_path / name, "--scenes", 2).status == 0
    made = [[path.read_bytes() for path in sorted((tmp_path / name).iterdir())] for name in "ab"]
    assert len(made[0]) == 2
    assert made[0] == made[1]


@pytest.mark.parametrize(
    ("schedule", "cause"),
    [
        (None, "is not the output of `flowjury lab`"),
        ("src,label\n0.0.0.0/0,port_scan\n", "holds no normal traffic"),
        ("port,label\n7777,worm\n", "no attack of a kind that the model can learn"),
    ],
)
def test_bad_runs_are_refused(cli, folder, tmp_path, schedule, cause):
    (tmp_path / "capture.pcap").symlink_to(folder / "capture.pcap")
    if schedule:
        (tmp_path / "schedule.csv").write_text(schedule)
    result = cli("starter", tmp_path, "-o", tmp_path / "new", "--scenes", 1)
    assert (result.status, cause in result.err) == (2, True)
    assert not list(tmp_path.glob("new/*"))


def test_the_recipe_reads_nothing_that_marks_a_stack_or_a_whole_network():
    used = {variant: features_of(read_recipe(), variant) for variant in VARIANTS}
    marks = ("first_window", "header", "dst_host_", "port_flows", "srv_")
    assert [name for name in used["captures"] if any(mark in name for mark in marks)] == []
    assert {FEATURES[name].set for name in used["logs"]} == {"basic", "context"}
