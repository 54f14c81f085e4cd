import logging
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from flowjury.errors import InputError
from flowjury.scoring.model_file import save_model
from flowjury.training import build
from flowjury.training import fused as fusing
from flowjury.training import train as training
from flowjury.training.train import train
from testing.labelled import as_table, labelled_table

QUICK = "fused:c45,logistic"


def scattered(centres, seed=0):
    """`centres` gives each label's rows, and where they lie."""
    random = np.random.default_rng(seed)
    values = np.vstack([np.exp(random.normal(at, 0.3, (n, len(at)))) for n, at in centres.values()])
    labels = pl.Series([name for name, (n, _) in centres.items() for _ in range(n)])
    return as_table(pl.from_numpy(values), labels)


def flagged(model, frame):
    return (model.verdicts(frame)[0] != model.classes.index("normal")).mean()


@pytest.fixture
def notes(caplog):
    caplog.set_level(logging.INFO, "flowjury")
    return caplog


@pytest.mark.parametrize("learner", [QUICK, "logistic"])
@pytest.mark.parametrize("rate", [0.01, 0.05])
def test_false_alarms_on_new_rows_keep_to_the_budget(learner, rate):
    model = train(labelled_table(10_000), learner, false_alarms=str(rate))
    normal = labelled_table(30_000, seed=1).frame.filter(binary="normal")
    assert rate / 1.5 < flagged(model, normal) < rate * 1.5
    assert (model.profile is not None) == (learner == QUICK)


def test_a_named_learner_keeps_its_own_threshold_unless_asked():
    model = train(labelled_table(), "logistic")
    assert (model.manifest.threshold, model.manifest.training.false_alarms) == (0.5, None)


def test_the_default_catches_an_attack_that_lightgbm_never_saw():
    known = {"normal": (1000, (5, 5, 5)), "flood": (200, (9, 5, 5)), "scan": (200, (5, 9, 5))}
    table, new = scattered(known), scattered({"worm": (200, (2, 2, 5))}, seed=1).frame
    assert flagged(train(table), new) > 0.95
    assert flagged(train(table, "lightgbm", false_alarms="1%"), new) < 0.2


def test_the_member_that_catches_left_out_types_gets_the_weight():
    # Every type is high in the first column, which only the second member may read.
    types = {f"type{n}": (150, np.eye(5)[n] * 0.5 + [5.9, 5, 5, 5, 5]) for n in range(1, 5)}
    table = scattered({"normal": (2000, (5,) * 5), **types})
    model = train(table, "fused:c45@drop:column_0,logistic@keep:column_0")
    weights = dict(zip(model.manifest.members, model.graph.steps[-1].node.weights, strict=True))
    assert max(weights, key=weights.get).startswith("logistic") and max(weights.values()) > 0.5


def test_the_profile_gets_more_of_the_budget_where_only_it_can_help(notes):
    # Each type lies a little way off in a direction of its own, so no other type gives it away.
    types = {f"type{n}": (200, 5 + np.eye(4)[n] * 1.6) for n in range(4)}
    train(scattered({"normal": (4000, (5,) * 4), **types}), "fused:prior")
    assert "the profile gets 75% of the false alarms" in notes.text


def test_known_attacks_limit_the_profiles_share(notes):
    # Only classifiers tell these from normal rows, and only just, so every false alarm counts.
    types = dict.fromkeys(("flood", "scan"), (1500, (5.6, 5, 5, 5, 5, 5)))
    train(scattered({"normal": (4000, (5,) * 6), **types}), "fused:logistic")
    assert "the profile gets 10% of the false alarms" in notes.text


def test_one_type_of_attack_gives_equal_weights(notes):
    model = train(scattered({"normal": (300, (5, 5)), "flood": (50, (9, 5))}), QUICK)
    assert "Too few attack types" in notes.text and model.profile is not None
    assert model.graph.steps[-1].node.weights.tolist() == [0.5, 0.5]


def test_too_few_rows_to_measure_the_budget_are_owned_up_to(notes):
    model = train(scattered({"normal": (40, (5, 5)), "flood": (40, (9, 5))}), QUICK)
    assert "40 normal rows are too few to measure 1% false alarms" in notes.text
    assert model.manifest.threshold >= 0.5


def test_a_handful_of_normal_rows_gives_a_plain_vote(notes):
    table = scattered({"normal": (5, (5, 5)), "flood": (5, (9, 5))})
    assert train(table, QUICK).profile is None and "plain vote" in notes.text
    with pytest.raises(InputError, match="has 5 normal rows"):
        train(table, QUICK, false_alarms="1%")


def test_selectors_apply_to_the_profile_too():
    table = labelled_table()
    model = train(table, f"({QUICK})@keep:rate")
    assert model.features == model.profile.features == tuple(model.usual) == ("rate",)
    assert train(table, "fused:c45@keep:rate").features == table.features


def test_a_class_named_anomaly_is_not_doubled():
    table = labelled_table()
    table = replace(
        table, frame=table.frame.with_columns(pl.col("attack").replace("scan", "anomaly"))
    )
    assert train(table, QUICK, target="attack").classes == ("anomaly", "flood", "normal")


def test_the_seed_alone_decides_the_default_model(tmp_path, monkeypatch):
    def fitted(seed, threads):
        def make(spec, seed):
            return build.make_learner(spec, seed=seed, threads=threads)

        for module in (training, fusing):
            monkeypatch.setattr(module, "make_learner", make)
        monkeypatch.setattr("flowjury.scoring.graph.available_threads", lambda: threads)
        save_model(train(labelled_table(), seed=seed), tmp_path / "m")
        return (tmp_path / "m").read_bytes()

    assert fitted(1, threads=1) == fitted(1, threads=2) != fitted(2, threads=1)
