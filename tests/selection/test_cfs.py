import itertools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import normalized_mutual_info_score
from sklearn.pipeline import make_pipeline

from flowjury.learners.trees.c45 import C45
from flowjury.readers.load import read_table
from flowjury.selection.cfs import CFS
from testing import oracle

KDD99 = ["kdd99/kddcup.data_10_percent.gz"]
NSL_KDD = ["nsl-kdd/KDDTrain+.txt.gz", "nsl-kdd/KDDTest+.txt.gz"]


@pytest.mark.parametrize(
    ("files", "attacks", "rows", "target", "numbers", "merit"),
    [
        (KDD99, 21, 494_009, "binary", [6, 12, 23, 31, 32], 0.676),
        (KDD99, 21, 494_009, "attack", [2, 3, 4, 5, 6, 7, 8, 14, 23, 30, 36], 0.901),
        (NSL_KDD, 21, 148_269, "binary", [4, 5, 6, 12, 26, 29, 30, 37], 0.514),
        (NSL_KDD[:1], 23, 125_973, "binary", [4, 5, 6, 12, 26, 30], 0.568),
    ],
)
def test_the_lists_that_weka_picks(shared, files, attacks, rows, target, numbers, merit):
    table = read_table([shared / "tables" / name for name in files])
    counts = table.frame["attack"].value_counts(name="rows")
    if files == KDD99:
        kept = counts.filter(~pl.col("attack").is_in(["spy", "rootkit"]))
    else:
        kept = counts.top_k(attacks, by="rows")
    frame = table.frame.join(kept, on="attack", how="semi")
    assert (kept.height, frame.height) == (attacks, rows)

    selector = CFS().fit(frame.select(table.features), frame[target])
    assert (selector.get_support(indices=True) + 1).tolist() == numbers
    assert selector.merit_ == pytest.approx(merit, abs=0.0006)


@pytest.mark.parametrize(("local", "options"), [(True, []), (False, ["-L"])])
@pytest.mark.parametrize("name", ["credit-g", "ionosphere", "labor", "soybean", "vote"])
def test_it_agrees_with_weka(weka, name, local, options):
    path = oracle.EXAMPLES / f"{name}.arff"
    frame, (kept, merit) = oracle.read(path), weka.cfs(path, *options)
    selector = CFS(locally_predictive=local).fit(frame[:, :-1], frame[:, -1])
    assert selector.get_support(indices=True).tolist() == kept
    assert selector.merit_ == pytest.approx(merit, abs=0.0006)


@pytest.mark.parametrize("search", ["best-first", "swarm"])
def test_each_search_finds_the_best_of_all_subsets(search):
    random = np.random.default_rng(0)
    labels = random.integers(2, size=400)
    columns = [labels ^ (random.random(400) < noise) for noise in np.linspace(0.15, 0.5, 8)]
    columns.append(columns[0] ^ (random.random(400) < 0.02))
    uncertainty = normalized_mutual_info_score
    relevance = np.array([uncertainty(column, labels) for column in columns])
    between = np.array([[uncertainty(a, b) for a in columns] for b in columns])
    subsets = [np.array(mask) for mask in itertools.product([False, True], repeat=9)][1:]
    merits = [relevance[s].sum() / np.sqrt(between[s][:, s].sum()) for s in subsets]

    selector = CFS(search, locally_predictive=False, random_state=0)
    selector.fit(np.column_stack(columns).astype(str), labels)
    assert selector.get_support().tolist() == subsets[np.argmax(merits)].tolist()
    assert selector.merit_ == pytest.approx(max(merits))


@pytest.mark.parametrize("search", ["best-first", "swarm"])
def test_nothing_is_kept_when_nothing_helps(search):
    selector = CFS(search).fit([[1, "a"], [1, "a"], [1, "b"], [1, "b"]], [0, 1, 0, 1])
    assert (selector.get_support().tolist(), selector.merit_) == ([False, False], 0)


@pytest.mark.parametrize("frame", [pl.DataFrame, pd.DataFrame])
def test_a_column_stays_nominal_through_a_pipeline(frame):
    rows = frame({"noise": [1, 2] * 4, "proto": ["tcp"] * 4 + ["udp"] * 4})
    pipeline = make_pipeline(CFS(), C45()).fit(rows, ["a"] * 4 + ["b"] * 4)
    assert pipeline[0].get_feature_names_out().tolist() == ["proto"]
    assert pipeline[1].describe() == "proto = tcp: a (4)\nproto = udp: b (4)"


@pytest.mark.parametrize("setting", [{"search": "genetic"}, {"patience": 0}, {"particles": 0}])
def test_bad_settings_are_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        CFS(**setting).fit([[1], [2]], [0, 1])
