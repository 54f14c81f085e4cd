import json

import polars as pl
import pytest

from flowjury.scoring.model_file import load_model
from testing.labelled import labelled_flows, write_labelled_flows


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_labelled_flows("old.csv")
    write_labelled_flows("new.csv", 300, seed=1)
    return tmp_path


def edit(name, *changes):
    pl.read_csv(name).with_columns(*changes).write_csv(name)


def test_train_then_evaluate(cli):
    trained = cli("train", "old.csv", "-o", "m", "--target", "attack", "--seed", "4")
    assert (trained.status, trained.out) == (0, "")
    assert "fused:deep-lightgbm,log-trees, 400 rows, 6 features, 3 classes" in trained.err
    described = load_model("m").describe()
    assert (described["seed"], described["false_alarms"], described["rows"]) == (4, "1%", 400)
    assert described["nodes"]["forest"] == len(described["members"]) and described["profile"]
    found = json.loads(cli("evaluate", "new.csv", "--model", "m", "--json").out)
    assert found["rows"] == 300 and found["accuracy"] == found["correct"] / 300 > 0.8
    assert found["false_alarm_rate"] < 0.04 < 0.6 < found["detection_rate"]
    assert found["roc_auc"] > 0.9
    assert set(found["classes"]) - {"anomaly"} == {"normal", "flood", "scan"}
    shown = cli("evaluate", "new.csv", "--model", "m")
    assert f"{found['accuracy']:.2%}" in shown.out and "flatter" not in shown.err
    assert "flatter" in cli("evaluate", "old.csv", "--model", "m").err


def test_unlabelled_rows_and_new_classes_are_counted(cli):
    hostile = "[red]\x1b[2Jworm[/x]"
    edit("old.csv", pl.when(pl.row_index() >= 7).then("label"))
    edit("new.csv", pl.col("label").replace("scan", hostile))
    trained = cli("train", "old.csv", "-o", "m", "--learner", "c45", "--target", "attack")
    assert "Left out 7 of 400 rows" in trained.err
    shown = cli("evaluate", "new.csv", "--model", "m")
    worms = (labelled_flows(300, seed=1)[1] == "scan").sum()
    assert f"{worms} rows are of classes that the model never learned" in shown.err
    assert "[red]" in shown.out and "worm[/x]" in shown.out and "\x1b" not in shown.out


def test_labels_can_be_named(cli):
    pl.read_csv("old.csv").with_columns(pl.col("label").replace("normal", "fine")).rename(
        {"label": "outcome"}
    ).write_csv("old.csv")
    naming = "--label-column", "outcome", "--normal-label", "fine"
    assert cli("train", "old.csv", "-o", "m", "--learner", "c45", *naming).status == 0
    assert (
        json.loads(cli("evaluate", "old.csv", "--model", "m", "--json", *naming).out)["rows"] == 400
    )


def test_select(cli):
    found = json.loads(cli("select", "old.csv", "--method", "cfs", "--json").out)
    assert "rate" in found["features"] and not {"noise", "service"} & set(found["features"])
    single = json.loads(cli("select", "old.csv", "--method", "drop:noise+su:1", "--json").out)
    assert single["features"] == ["rate"]
    assert 0 < single["merit"] <= found["merit"] < 1
    assert cli("select", "old.csv", "--method", "su:1").out.startswith("1 of 6 features, merit")
    assert (
        json.loads(cli("select", "old.csv", "--method", "su:0.9", "--json").out)["features"] == []
    )


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("train absent.csv -o m", "absent.csv: No such file"),
        ("train old.csv -o old.csv", "would overwrite an input"),
        ("train old.csv -o nowhere/m", "nowhere/m: cannot be written"),
        ("train old.csv -o .", "cannot be written"),
        ("train old.csv -o m --learner j48", "no learner named 'j48'"),
        ("train old.csv -o m --learner bad.toml", "n_estimators"),
        ("train old.csv -o m --select keep:ttl", "no feature named ttl"),
        ("train old.csv -o m --select su:0.9", "kept no features"),
        ("train calm.csv -o m", "calm.csv: every labelled row is normal"),
        ("train bare.csv -o m", "bare.csv: no row has a label"),
        ("train ids.csv -o m --target attack", "the labels take 400 values"),
        ("train old.csv -o m --false-alarms 5", "'5' is not a share from 0% to 50%"),
        ("train old.csv -o m --false-alarms 1/year", "is not a number an hour, day or week"),
        ("train old.csv -o m --false-alarms 1/day", "old.csv: is not traffic with addresses"),
        ("train old.csv -o m --learner vote:c45,fused:knn", "fused cannot be inside"),
        ("baseline old.csv -o old.csv", "would overwrite an input"),
        ("baseline old.csv -o m --false-alarms nan", "--false-alarms: 'nan' is not a share"),
        ("baseline old.csv -o m --attacks 40%", "--attacks: '40%' is not a share from 0% to 20%"),
        ("select old.csv --method rfe:0", "k == 0"),
        ("evaluate new.csv --model old.csv", "old.csv: not a flowjury model"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(cli, folder, command, cause):
    (folder / "bad.toml").write_text('learner = "forest"\noptions = { n_estimators = "many" }')
    pl.read_csv("old.csv").with_columns(label=pl.lit("normal")).write_csv("calm.csv")
    pl.read_csv("old.csv").drop("label").write_csv("bare.csv")
    pl.read_csv("old.csv").with_columns(
        label=pl.format("a{}", pl.row_index()).replace("a0", "normal")
    ).write_csv("ids.csv")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    result = cli(*command.split())
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert cause in result.err
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_c45_from_the_command_line_gives_wekas_answer(cli, shared):
    kdd = shared / "tables/nsl-kdd"
    cli("train", kdd / "KDDTrain+_20Percent.arff.gz", "-o", "m", "--learner", "c45")
    result = cli("evaluate", kdd / "KDDTest+.arff.gz", "--model", "m", "--json")
    assert json.loads(result.out)["correct"] == 18_273
    refused = cli("evaluate", "new.csv", "--model", "m")
    assert refused.status == 2 and "trained on KDD tables" in refused.err


def test_a_model_from_one_kind_of_log_scores_another(cli, shared):
    zeek = shared / "logs/zeek/ctu_sme11.conn.log.labeled"
    argus = shared / "logs/argus/ctu_labelled_tabs.binetflow"
    assert cli("train", zeek, "-o", "m", "--learner", "c45").status == 0
    assert json.loads(cli("evaluate", argus, "--model", "m", "--json").out)["rows"] == 6277


def test_captures_are_evaluated_on_the_records_that_detect_scores(cli, shared, folder):
    scan, log = (
        shared / "captures/attacks/masscan_tcp.pcap",
        shared / "logs/zeek/ctu_sme11.conn.log.labeled",
    )
    (folder / "s.csv").write_text("dst_port,label\n1-500,probe\n*,normal\n")
    cli("train", scan, "--labels", "s.csv", "-o", "packets", "--learner", "stump")
    cli("train", log, "-o", "logs", "--learner", "stump")
    for model, records in [("packets", 2002), ("logs", 1001)]:
        result = cli("evaluate", scan, "--labels", "s.csv", "--model", model, "--json")
        assert json.loads(result.out)["rows"] == records
    assert "lacks features" in cli("evaluate", log, "--model", "packets").err
