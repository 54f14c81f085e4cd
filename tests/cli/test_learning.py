"""From a store's verdicts to a baseline, to signatures and to a model."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from flowjury.flows.export.frames import feature_frame
from flowjury.readers.traffic import Traffic
from flowjury.scoring.model_file import load_model, save_model
from flowjury.store import benign_sample, rules
from flowjury.store.database import open_store
from flowjury.training.profile.baseline import baseline
from flowjury.training.verdicts import holdout, retraining
from flowjury.training.verdicts.retraining import Score
from flowjury.training.verdicts.stored import read_recent
from testing.craft import write
from testing.office import ATTACKS, attack, ordinary, record
from testing.scenes import scan

FIRST, NEXT = "10.0.1.101", "10.0.1.7"
SIGNATURES = ["signatures"]


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    """A store of ordinary traffic, and the baseline that was learned from it."""
    store = tmp_path_factory.mktemp("office") / "store.db"
    record(store, ordinary(0, 3000), jurors=SIGNATURES)
    save_model(baseline(read_recent(store)), store.with_suffix(".model"))
    return store


@pytest.fixture
def store(office, tmp_path, monkeypatch):
    monkeypatch.setenv("FLOWJURY_STORE", str(tmp_path / "store.db"))
    return shutil.copy(office, tmp_path / "store.db")


def anomaly(store, office, packets):
    found = record(store, packets, office.with_suffix(".model"), jurors=["profile"])
    return found[0].id


def test_a_baseline_from_a_store_keeps_its_budget_on_later_traffic(cli, store, tmp_path):
    assert cli("baseline", store, "-o", tmp_path / "m", "--false-alarms", "5%").status == 0
    model = load_model(tmp_path / "m")
    later = Traffic(write(tmp_path / "later.pcap", ordinary(1, 9000)))
    classes = [model.verdicts(feature_frame(flows, model.features))[0] for flows in later]
    assert 0 < np.concatenate(classes).mean() < 0.05


def test_a_baseline_leaves_out_attacks_and_confirmed_anomalies(cli, store, office):
    ordinary_rows = read_recent(store).frame.height
    record(store, scan(range(1, 300), start=5500), jurors=SIGNATURES)
    assert read_recent(store).frame.height == ordinary_rows
    theft = anomaly(store, office, attack("data_theft", FIRST, 7000))
    assert read_recent(store).frame.height == ordinary_rows + 2 * 45
    cli("incidents", "confirm", theft)
    assert read_recent(store).frame.height == ordinary_rows


def test_a_baseline_refuses_an_empty_store_and_company(cli, store, office, tmp_path):
    with open_store(tmp_path / "empty", create=True):
        pass
    for inputs, cause in (([tmp_path / "empty"], "has 0 rows"), ([store, office], "one store")):
        assert cause in cli("baseline", *inputs, "-o", tmp_path / "m").err
    assert "give it alone" in cli("baseline", store, office.with_suffix(".pcap"), "-o", "m").err


def alarms(cli, tmp_path, packets, *options):
    out = cli("detect", write(tmp_path / "next.pcap", packets), "--json", *options).out
    found = map(json.loads, out.splitlines())
    return {(i["kind"], *i["sources"]) for i in found if i["severity"] != "low"}


@pytest.mark.parametrize("name", ATTACKS)
def test_a_confirmed_anomaly_finds_the_next_attack_from_another_address(
    cli, store, office, tmp_path, name
):
    first = anomaly(store, office, attack(name, FIRST, 6000))
    assert cli("incidents", "confirm", first, "--signature", name).status == 0
    later = ordinary(2, 9000) + attack(name, NEXT, 9300, seed=5, scale=0.6)
    assert alarms(cli, tmp_path, later, "--jurors", "signatures") == set()
    assert alarms(cli, tmp_path, later, "--jurors", "signatures", "--store", store) == {
        (name, NEXT)
    }


def test_a_family_of_attacks_gets_a_trigger_for_each(cli, store, office, tmp_path):
    def both(start, hosts):
        names = ("database_dump", "datagram_leak")
        return [p for n, host in zip(names, hosts, strict=True) for p in attack(n, host, start)]

    family = anomaly(store, office, both(6000, [FIRST, FIRST]))
    text = cli("incidents", "confirm", family, "--signature", "raid").out
    assert text.count("[[signature.trigger]]") == 2
    (tmp_path / "s.toml").write_text(cli("incidents", "rules", "--export", "signatures").out)
    later, heed = both(0, [NEXT, "10.0.1.8"]), ["--signatures", tmp_path / "s.toml"]
    found = alarms(cli, tmp_path, later, "--jurors", "signatures", *heed)
    assert found == {("raid", NEXT), ("raid", "10.0.1.8")}, text
    assert "has this name" in cli("incidents", "confirm", family, "--signature", "raid").err
    assert "incidents forget raid" in cli("incidents", "reopen", family).out
    cli("incidents", "forget", "raid")
    assert "0 signatures" in cli("incidents", "rules").out


def test_no_signature_is_made_of_what_normal_hosts_also_do(cli, store, office):
    record(store, attack("data_theft", NEXT, 5500, seed=3), jurors=SIGNATURES)
    first = anomaly(store, office, attack("data_theft", FIRST, 8000))
    result = cli("incidents", "confirm", first, "--signature", "theft")
    assert result.status == 2
    assert "no conditions set it apart from normal traffic: the best, transport" in result.err
    assert json.loads(cli("incidents", "show", first, "--json").out)["status"] == "open"


def test_a_signature_needs_room_and_normal_traffic(cli, store, office, tmp_path, monkeypatch):
    bare = tmp_path / "bare.db"
    first = anomaly(bare, office, attack("data_theft", FIRST, 0))
    making = "incidents", "confirm", first, "--signature", "theft", "--store", bare
    assert "records of normal traffic to test" in cli(*making).err
    monkeypatch.setattr(rules, "MAX_SIGNATURES", 3)
    assert "the limit" in cli(*making).err


@pytest.fixture(scope="module")
def thefts(office):
    """A copy of the store with nine thefts in it, and their ids."""
    store = shutil.copy(office, office.with_name("thefts.db"))
    runs = [
        attack("data_theft", f"10.0.1.{101 + n}", 3000 + 200 * n, n, 1 - n / 20) for n in range(9)
    ]
    return store, [anomaly(store, office, packets) for packets in runs]


@pytest.fixture
def judged(cli, store, thefts):
    shutil.copy(thefts[0], store)
    cli("incidents", "confirm", *thefts[1], "--label", "data_theft")
    return store


def test_verdicts_train_a_model_that_finds_the_next_attack(cli, judged, tmp_path):
    result = cli("train", judged, "-o", tmp_path / "m")
    assert "Wrote" in result.out, result
    later = ordinary(2, 9000) + attack("data_theft", NEXT, 9300, seed=15, scale=0.8)
    heed = "--jurors", "classifiers", "--model", tmp_path / "m"
    assert load_model(tmp_path / "m").manifest.beside_starter
    assert ("data_theft", NEXT) in alarms(cli, tmp_path, later, *heed)
    assert "Wrote" in cli("train", judged, "-o", tmp_path / "m").out


@pytest.mark.parametrize(
    ("options", "objection"),
    [
        (["--learner", "prior"], "finds less of the attacks"),
        (["--learner", "logistic", "--false-alarms", "20%"], "more of the later normal"),
    ],
)
def test_a_worse_model_leaves_the_file_alone(
    cli, judged, tmp_path, monkeypatch, options, objection
):
    assert "Wrote" in cli("train", judged, "-o", tmp_path / "starter", "--learner", "prior").out
    monkeypatch.setattr(retraining, "starter_path", lambda _: tmp_path / "starter")
    cli("train", judged, "-o", tmp_path / "m", "--learner", "lightgbm")
    before = (tmp_path / "m").read_bytes()
    result = cli("train", judged, "-o", tmp_path / "m", *options)
    assert objection in result.out
    assert (tmp_path / "m").read_bytes() == before


@pytest.mark.parametrize(
    ("new", "count"),
    [
        ((2, 50, 1, 3), 0),
        ((3, 60, 0, 0), 0),
        ((1, 60, 1, 3), 1),
        ((3, 90, 2, 3), 1),
        ((2, 49, 1, 4), 2),
    ],
)
def test_no_gain_makes_up_for_a_loss(new, count):
    assert len(retraining.objections_to(Score(2, 50, 1, 3), Score(*new))) == count


def test_a_first_model_is_measured_with_and_against_the_starter(cli, judged, tmp_path, monkeypatch):
    assert "Wrote" in cli("train", judged, "-o", tmp_path / "starter", "--learner", "lightgbm").out
    monkeypatch.setattr(retraining, "starter_path", lambda _: tmp_path / "starter")
    noisy = "--learner", "logistic", "--false-alarms", "20%"
    assert "Did not write" in cli("train", judged, "-o", tmp_path / "m", *noisy).out
    assert not (tmp_path / "m").exists()
    found = cli("train", judged, "-o", tmp_path / "m", "--learner", "prior").out.splitlines()[1]
    assert found.count("(100.0%)") == 2


def test_held_out_rows_were_never_learned_from(cli, judged, thefts):
    """Between the two deals, verdicts change and older traffic comes in."""

    def lots(parts):
        return set(benign_sample.lots(benign_sample.joined(parts)).tolist())

    with open_store(judged) as db:
        first = holdout.split_store(db, "")
        holdout.remember(db, first.until)
    held = [name for name in thefts[1] if holdout.is_held_out(name)]
    cli("incidents", "dismiss", held[0], min(set(thefts[1]) - set(held)))
    record(judged, ordinary(3), jurors=SIGNATURES)
    with open_store(judged) as db:
        second = holdout.split_store(db, "")
    learned = lots([part.flows for part in (*first.learned, *second.learned)])
    assert (len(second.attacks), len(second.dismissed)) == (len(held) - 1, 30)
    assert not learned & lots([*second.attacks, second.dismissed, second.later])


def test_tables_join_in_less_their_held_out_rows(cli, judged, office, tmp_path):
    table, model = tmp_path / "flows.parquet", tmp_path / "m"
    (tmp_path / "labels.csv").write_text(f"src,label\n{FIRST},worm\n*,normal\n")
    packets = ordinary(0, 3000) + attack("lateral_movement", FIRST, 100)
    cli(
        "flows",
        write(tmp_path / "t.pcap", packets),
        "-o",
        table,
        "--labels",
        tmp_path / "labels.csv",
    )
    result = cli("train", table, judged, "-o", model)
    assert "Wrote" in result.out, result
    rows = load_model(model).manifest.training.rows
    assert set(rows) == {"normal", "worm", "data_theft"}
    with open_store(judged) as db:
        sides = holdout.split_store(db, "")
    in_table = json.loads(cli("inspect", table, "--json").out)["labels"]["normal"]
    assert rows["normal"] == len(sides.learned[-1].flows) + in_table - len(sides.later)
    assert "would forget tables" in cli("train", judged, "-o", model).out


def test_a_read_only_store_is_learned_from(cli, judged, read_only, tmp_path_factory):
    models = tmp_path_factory.mktemp("models")
    with read_only(Path(judged).parent):
        for command in "baseline", "train":
            assert cli(command, judged, "-o", models / command).status == 0
    assert len(list(map(load_model, models.iterdir()))) == 2


def test_refusals_to_train(cli, store, office, thefts, tmp_path):
    shutil.copy(thefts[0], store)
    cli("incidents", "confirm", thefts[1][0])
    for options, cause in (
        (["-o", tmp_path / "m"], "too few verdicts"),
        (["-o", office.with_suffix(".model")], "is a baseline"),
        (["-o", tmp_path / "m", "--kalman"], "only samples"),
    ):
        result = cli("train", store, *options)
        assert (result.status, cause in result.err) == (2, True)
    assert not (tmp_path / "m").exists()
