import functools
import json

import numpy as np
import polars as pl
import pytest

from flowjury.errors import InputError
from flowjury.evaluation.frozen import evaluate_model
from flowjury.readers.datasets.table import Dataset
from flowjury.scoring.manifest import Kalman
from flowjury.scoring.model_file import load_model
from flowjury.training.kalman.sequence import in_sequence
from flowjury.training.kalman.tuning import FilterScores, train_filtered, validate
from flowjury.training.train import train

FIT = functools.partial(train, learner="naive-bayes")


def traffic(seed=0, steady=True, rows=2000):
    """One noisy feature. Half of the sources always attack or, if not steady, all do at random."""
    random = np.random.default_rng(seed)
    sources = random.integers(10, size=rows)
    attack = sources < 5 if steady else random.random(rows) < 0.5
    columns = {
        "srcip": [f"10.0.0.{source}" for source in sources],
        "stime": np.arange(rows) / 10,
        "rate": random.normal(1.5 * attack, 1),
        "binary": np.where(attack, "attack", "normal"),
    }
    return pl.DataFrame(columns)


def table(frame):
    return Dataset(frame, ("rate",), "table")


def test_the_filter_corrects_a_noisy_model_on_new_traffic():
    plain, filtered = FIT(table(traffic())), train_filtered(table(traffic()), FIT)
    assert filtered.manifest.kalman.noise >= 10
    new = table(traffic(seed=1))
    assert evaluate_model(plain, new).accuracy < 0.8 < 0.95 < evaluate_model(filtered, new).accuracy


def test_no_filter_is_kept_where_a_source_says_nothing_about_its_next_flow():
    assert train_filtered(table(traffic(steady=False)), FIT).manifest.kalman is None


def test_a_table_sorted_by_label_gives_nothing_away_even_if_its_times_tie():
    frame = traffic(steady=False).with_columns(stime=0).sort("binary")
    found = validate(table(frame), FIT)
    assert max(found.filters.values()) < found.model


def test_the_validation_rows_are_not_learned():
    found = validate(table(traffic(steady=False)), functools.partial(train, learner="cluster-tree"))
    assert 0.6 < found.model < 0.8  # it would get every row that it had seen


@pytest.mark.parametrize(
    ("model", "filtered", "voted", "weight"),
    [(0.8, 0.9, 0.91, 0.5), (0.8, 0.9, 0.9, 1), (0.9, 0.8, 0.9, None), (0.9, 0.9, 0.85, None)],
)
def test_the_vote_must_beat_both_and_the_filter_the_model(model, filtered, voted, weight):
    filters = {Kalman(noise=2, weight=1): 0.1, Kalman(noise=5, weight=1): filtered}
    winner = FilterScores(model, filters, Kalman(noise=5, weight=0.5), voted).winner
    assert winner == (weight and Kalman(noise=5, weight=weight))


def test_the_vote_is_weighted_by_accuracy():
    found = validate(table(traffic()), FIT)
    best = max(found.filters.values())
    assert found.vote.weight == pytest.approx(best / (best + found.model))


def test_unlabelled_rows_feed_the_filter_but_are_not_counted():
    model = train_filtered(table(traffic()), FIT)
    sparse = traffic(seed=1).with_columns(pl.when(pl.row_index() % 100 == 99).then("binary"))
    sparse = sparse.with_columns(rate=pl.when(pl.col("binary").is_null()).then("rate"))
    found = evaluate_model(model, table(sparse))
    assert (found.rows, found.correct) == (20, 20)


@pytest.mark.parametrize(
    "columns",
    [
        {"Src IP": ["a", "a"], "Timestamp": ["2017-07-07 13:40:00.5", "2017-07-07 13:39:00.5"]},
        {"IPV4_SRC_ADDR": ["a", "a"], "FLOW_START_MILLISECONDS": [61_000, 1_000]},
        {"src": ["a", "a"], "start": pl.Series([61_000, 1_000]).cast(pl.Datetime("ms"))},
    ],
)
def test_each_kind_of_table_is_put_in_time_order(columns):
    sequence = in_sequence(table(pl.DataFrame({**columns, "rate": [2, 1]})), False, "t")
    assert sequence.frame["rate"].to_list() == [1, 2]
    assert np.diff(sequence.times) == pytest.approx([60])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (pl.lit("7/7/2017 3:30").alias("stime"), "year first.*2,000 rows lack one"),
        (pl.when(pl.row_index() > 2).then("srcip"), "3 rows lack one"),
        (pl.lit(None, pl.String).alias("binary"), "no row has a label"),
        (pl.when(pl.row_index() < 99).then("binary").otherwise(pl.lit("normal")), "holds out"),
    ],
)
def test_what_cannot_be_filtered_is_refused(change, cause):
    with pytest.raises(InputError, match=cause):
        train_filtered(table(traffic().with_columns(change)), FIT)


def test_a_table_without_sources_is_scored_without_the_filter(caplog):
    bare = table(traffic(seed=1).drop("srcip"))
    with caplog.at_level("INFO", "flowjury"):
        found = evaluate_model(train_filtered(table(traffic()), FIT), bare)
    assert found == evaluate_model(FIT(table(traffic())), bare)
    assert "without the filter" in caplog.text


def test_row_order_is_followed_only_on_request(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, seed in ("old.csv", 0), ("new.csv", 1):
        traffic(seed).select("rate", label="binary").sort("label").write_csv(name)
    training = "train", "old.csv", "-o", "m", "--learner", "naive-bayes"
    refused = cli(*training, "--kalman")
    assert refused.status == 2 and "old.csv: has no source and time" in refused.err
    assert "Kept the filter" in cli(*training, "--kalman-row-order").err
    assert load_model("m").manifest.kalman.row_order
    shown = cli("evaluate", "new.csv", "--model", "m", "--json")
    assert json.loads(shown.out)["accuracy"] > 0.95 and "gives the labels away" in shown.err


def test_day_first_dates_put_rows_in_sequence():
    times = ["02/07/2017 09:00:00 AM", "01/07/2017 01:00:00 PM"]
    frame = pl.DataFrame({"Src IP": ["10.0.0.1", "10.0.0.2"], "Timestamp": times})
    sequence = in_sequence(Dataset(frame, (), "cic"), False, "a table")
    assert sequence.frame["Timestamp"].to_list() == times[::-1]
    assert np.diff(sequence.times).tolist() == [20 * 3600]
