import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from flowjury.learners.trees.c45 import C45
from flowjury.readers.load import read_table
from testing import oracle


def test_the_tree_that_j48_builds_on_nsl_kdd(shared):
    folder = shared / "tables" / "nsl-kdd"
    train = read_table(folder / "KDDTrain+_20Percent.arff.gz")
    test = read_table(folder / "KDDTest+.arff.gz").frame
    learner = C45().fit(train.frame.select(train.features), train.frame["binary"])
    assert (learner.tree_.n_leaves, learner.tree_.n_nodes) == (329, 383)
    assert (
        learner.predict(test.select(train.features)) == test["binary"].to_numpy()
    ).sum() == 18_273


@pytest.mark.parametrize("table", ["nsl-kdd", "with gaps", "unsw-nb15"])
def test_it_answers_as_j48_on_traffic(shared, versus_weka, table):
    train, test = oracle.nsl_kdd(shared / "tables")
    if table == "with gaps":
        train, test = oracle.with_gaps(train[:8000], 0.1), oracle.with_gaps(test, 0.1)
    elif table == "unsw-nb15":
        path = shared / "tables" / "unsw-nb15" / "UNSW_NB15_testing-set.csv.gz"
        train, test = oracle.split(oracle.public(path, "category")[::6])
    assert versus_weka(C45(), "trees.J48", train, test).same_class >= 0.999


@pytest.mark.parametrize(
    ("settings", "options"),
    [
        ({}, []),
        ({"confidence": None}, ["-U"]),
        ({"confidence": 0.05, "min_leaf": 5}, ["-C", 0.05, "-M", 5]),
        ({"subtree_raising": False}, ["-S"]),
    ],
)
@pytest.mark.parametrize("name", ["credit-g", "soybean", "vote"])
def test_its_probabilities_are_those_of_j48(versus_weka, name, settings, options):
    train, test = oracle.split(oracle.read(oracle.EXAMPLES / f"{name}.arff"))
    assert versus_weka(C45(**settings), "trees.J48", train, test, *options) == (1, 1)


def test_it_stays_exact_when_most_values_are_missing(versus_weka):
    # Cases are then copied so often that growth and pruning both run short of room.
    random = np.random.default_rng(0)
    codes = random.integers(6, size=(4000, 5))
    columns = np.column_stack([codes, codes.sum(axis=1) > 12]).astype(str)
    frame = pl.DataFrame(columns).cast(pl.Enum(list("012345")))
    train, test = oracle.split(oracle.with_gaps(frame, 0.5))
    learner = C45()
    assert versus_weka(learner, "trees.J48", train, test) == (1, 1)
    assert learner.tree_.n_nodes > 30


def test_quinlans_golf_tree(weka):
    frame = oracle.read(oracle.EXAMPLES / "weather.numeric.arff")
    assert C45().fit(frame[:, :-1], frame[:, -1]).describe().splitlines() == [
        "outlook = sunny",
        "|   humidity <= 75: yes (2)",
        "|   humidity > 75: no (3)",
        "outlook = overcast: yes (4)",
        "outlook = rainy",
        "|   windy = TRUE: no (2)",
        "|   windy = FALSE: yes (3)",
    ]


def test_a_missing_or_unseen_value_goes_down_every_branch():
    learner = C45().fit([["tcp"]] * 6 + [["udp"]] * 2 + [[None]], list("aaaaaabba"))
    assert learner.describe() == "x0 = tcp: a (6.75)\nx0 = udp: b (2.25/0.25)"
    assert_allclose(learner.predict_proba([[None], ["gre"]]), [[7 / 9, 2 / 9]] * 2)


@pytest.mark.parametrize(
    ("labels", "winner"),
    [
        (list("abaaabb"), "a"),
        (list("abbbbaa"), "b"),
        (pl.Series(list("abaaabb"), dtype=pl.Enum(["b", "a"])), "b"),
    ],
)
def test_a_tie_goes_to_the_first_declared_or_else_the_commoner_class(labels, winner):
    learner = C45(confidence=None).fit([["tied"]] * 2 + [["x"]] * 3 + [["y"]] * 2, labels)
    assert learner.predict([["tied"]]).tolist() == [winner]
    assert_allclose(learner.predict_proba([["tied"]]), [[0.5, 0.5]])


def test_control_characters_are_spelt_out():
    learner = C45().fit([["\x1b[2J"]] * 2 + [["ok"]] * 2, ["a\n", "a\n", "b", "b"])
    assert learner.describe().splitlines()[0] == r"x0 = \x1b[2J: a\n (2)"


@pytest.mark.parametrize("setting", [{"confidence": 0}, {"confidence": 0.6}, {"min_leaf": 0}])
def test_bad_settings_are_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        C45(**setting).fit([[1], [2]], [0, 1])
