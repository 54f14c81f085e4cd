import numpy as np
import polars as pl
import pytest

from flowjury.errors import InputError
from flowjury.scoring.graph import INPUT, Graph
from flowjury.scoring.manifest import Manifest, ModelFeature
from flowjury.scoring.model import Model
from flowjury.scoring.nodes import KINDS
from testing.labelled import labelled_flows

ROWS = labelled_flows(9000, seed=1)[0]
FEW = ROWS[:50]


def test_the_fixture_has_every_kind_of_node(model):
    assert set(model.describe()["nodes"]) == set(KINDS) - {"expert"}  # the starter's


def test_scores_are_the_same_to_the_bit_in_any_batch_on_any_threads(model):
    whole = model.probabilities(ROWS, threads=2)
    np.testing.assert_array_equal(model.probabilities(ROWS, threads=1), whole)
    for start, size in [(0, 0), (0, 1), (4097, 1), (3, 7), (5, 1025), (4000, 4999)]:
        part = model.probabilities(ROWS.slice(start, size))
        np.testing.assert_array_equal(part, whole[start : start + size])


@pytest.mark.parametrize(
    "change",
    [
        pl.col("proto").cast(pl.Categorical),
        pl.col("proto").cast(pl.Enum(["udp", "gre", "icmp", "tcp"])),
        pl.col("bytes").cast(pl.UInt16),
        pl.col("bytes").cast(pl.Float32).fill_null(np.nan),
        pl.col("replied").cast(pl.Int8),
        pl.col("replied").cast(pl.Int8).cast(pl.String).cast(pl.Enum(["1", "0"])),
        pl.col("rate").fill_null(np.inf),
        pl.col("rate").fill_null(-np.inf),
        pl.col("proto").fill_null("never seen"),
        pl.col("proto").fill_null("gre").cast(pl.Enum(["udp", "gre", "icmp", "tcp"])),
        pl.lit("x").alias("unused"),
    ],
    ids=str,
)
def test_equivalent_columns_score_alike(model, change):
    assert FEW["proto"].has_nulls() and FEW["rate"].has_nulls()
    changed = FEW.with_columns(change)
    changed = changed.select(reversed(changed.columns))
    np.testing.assert_array_equal(model.probabilities(changed), model.probabilities(FEW))


@pytest.mark.parametrize("dtype", [pl.Null, pl.String, pl.Float32, pl.Enum([])], ids=str)
def test_a_row_of_nulls_gets_probabilities(model, dtype):
    rows = pl.DataFrame({name: pl.Series([None], dtype=dtype) for name in model.features})
    assert model.probabilities(rows).sum() == pytest.approx(1)


@pytest.mark.parametrize("dtype", [pl.Int8, pl.Float64], ids=str)
def test_numbers_match_categories_that_spell_them(dtype):
    graph = Graph(1)
    graph.add(KINDS["select"](columns=[0, 0]), INPUT)
    features = [ModelFeature(name="a", categories=["7", "1"])]
    model = Model(Manifest(family="table", features=features, classes=["normal", "x"]), graph)
    codes = model.probabilities(pl.DataFrame({"a": [1, 7, 3, None]}, {"a": dtype}))[:, 0]
    np.testing.assert_array_equal(codes, [1, 0, np.nan, np.nan])


def test_scoring_leaves_the_frame_alone():
    rows = pl.DataFrame({"a": [np.inf, 1.0]})
    graph = Graph(1)
    graph.add(KINDS["select"](columns=[0, 0]), INPUT)
    manifest = Manifest(family="table", features=[ModelFeature(name="a")], classes=["normal", "x"])
    assert np.isnan(Model(manifest, graph).probabilities(rows)[0]).all()
    assert rows["a"].to_list() == [np.inf, 1.0]


@pytest.mark.parametrize(
    ("threshold", "expected"), [(0.5, [1, 1, 0, 0]), (0.25, [1, 2, 0, 0]), (0.9, [1, 1, 0, 0])]
)
def test_verdicts_follow_the_threshold(threshold, expected):
    graph = Graph(3)
    graph.add(KINDS["join"](), INPUT)
    names = ["flood", "normal", "scan"]
    features = [ModelFeature(name=name) for name in names]
    manifest = Manifest(family="table", features=features, classes=names, threshold=threshold)
    rows = [[0.25, 0.75, 0], [0.25, 0.375, 0.375], [1, 0, 0], [np.nan] * 3]
    verdicts, scores = Model(manifest, graph).verdicts(pl.DataFrame(rows, names, orient="row"))
    assert verdicts.tolist() == expected
    assert scores.tolist() == [0.25, 0.5, 1, 1]


def test_input_that_does_not_fit_is_refused(model):
    model.check("table", [*model.features, "more"], "in.csv")
    with pytest.raises(InputError, match=r"in\.log: .*plain tables.*flowjury's own flows"):
        model.check("flows", model.features, "in.log")
    with pytest.raises(InputError, match=r"in\.csv: lacks .*: proto, rate$"):
        model.check("table", model.features[2:], "in.csv")
    with pytest.raises(InputError, match=r"lacks .*: rate$"):
        model.probabilities(FEW.drop("rate"))
    with pytest.raises(InputError, match="rate: holds text"):
        model.probabilities(FEW.with_columns(rate=pl.lit("fast")))
