import logging
import time

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.estimator_checks import check_estimator

from flowjury.learners import (
    Bagging,
    Balanced,
    BestOf,
    BestPerClass,
    Centroids,
    NearestNeighbours,
    Numeric,
    Stacking,
    Voting,
    progress,
)
from flowjury.learners.folds import assign_folds
from flowjury.selection.columns import as_encoded
from flowjury.training.build import make_learner
from flowjury.training.registry import LEARNERS
from flowjury.training.spec import Spec
from testing.labelled import labelled_flows

X, Y = labelled_flows()
QUICK = {
    **{name: {"n_estimators": 5} for name in ("forest", "extra-trees", "lightgbm")},
    **{name: {"n_estimators": 5} for name in ("log-trees", "deep-lightgbm")},
    "network-search": {"trials": 1, "max_depth": 1, "epochs": 2, "learning_rate": 0.05},
    "mlp": {"hidden_layer_sizes": [8], "learning_rate_init": 0.05, "max_iter": 20},
}
CHECKED = [
    *({"learner": n, "options": QUICK.get(n, {})} for n, k in LEARNERS.items() if k.numeric),
    *(f"{name}:c45,naive-bayes" for name, kind in LEARNERS.items() if kind.members == "many"),
    *({"learner": "c45", "balance": method} for method in ("smote", "undersample", "weights")),
    "bagging:c45",
    "c45@anova:100%",
]


def failed_checks(estimator):
    results = check_estimator(estimator, on_fail=None, on_skip=None)
    assert len(results) > 40
    return {result["check_name"] for result in results if result["status"] == "failed"}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("spec", [*map(Spec.model_validate, CHECKED)], ids=str)
def test_estimator_checks(spec):
    learner = make_learner(spec, threads=1)
    if failed := failed_checks(learner):
        # In scikit-learn's own forest, SGD and SVMs, a weight of 2 is not exactly two rows.
        assert failed == {"check_sample_weight_equivalence_on_dense_data"}
        assert isinstance(learner, Numeric)
        assert failed <= failed_checks(learner.estimator)


class Recorder(ClassifierMixin, BaseEstimator):
    """Keeps what it was fitted to."""

    def fit(self, X, y, sample_weight=None):
        self.rows_, self.labels_, self.weights_, self.classes_ = X, y, sample_weight, np.unique(y)
        return self


class Reader(ClassifierMixin, BaseEstimator):
    """Answers with the class that one column names."""

    def __init__(self, column=0, confidence=1.0):
        self.column = column
        self.confidence = confidence

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        named = np.asarray(X)[:, [self.column]] == self.classes_
        return np.where(named, self.confidence, (1 - self.confidence) / (len(self.classes_) - 1))


def test_polars_pandas_and_numpy_give_one_answer():
    learner = make_learner("vote:logistic,c45@anova:4")
    expected = learner.fit(X, Y).predict_proba(X)
    assert (learner.predict(X) == Y.to_numpy()).mean() > 0.85
    for rows in (pd.DataFrame(X.to_dict(as_series=False)), np.array(X.rows(), dtype=object)):
        np.testing.assert_array_equal(learner.fit(rows, Y.to_list()).predict_proba(rows), expected)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"impute": None, "scale": None}, [0, 1, 8, np.nan]),
        ({"impute": "median", "scale": None}, [0, 1, 8, 1]),
        ({"scale": "minmax"}, [0, 1 / 8, 1, 3 / 8]),
        ({}, np.array([-3, -2, 5, 0]) / np.sqrt(38 / 4)),
    ],
)
def test_numeric_prepares_numbers_and_indicators(settings, expected):
    rows = [["udp", 0], ["udp", 1], ["tcp", 8], [None, None]]
    seen = Numeric(Recorder(), **settings).fit(rows, [0, 0, 1, 1]).estimator_.rows_
    np.testing.assert_allclose(seen[:, 0], expected)
    assert seen[:, 1:].tolist() == [[0, 1], [0, 1], [1, 0], [0, 0]]


def test_only_the_commonest_categories_get_indicators():
    learner = Numeric(Recorder(), max_categories=1).fit([["a"], ["b"], ["b"]], [0, 1, 1])
    assert learner.estimator_.rows_.tolist() == [[0], [1], [1]]


def test_a_forest_grown_in_stages_is_the_librarys_own():
    rows, forest = X.select("rate", "noise"), RandomForestClassifier(45, random_state=0)
    staged = Numeric(forest, impute=None, scale=None).fit(rows, Y)
    np.testing.assert_array_equal(
        staged.predict_proba(rows), forest.fit(rows, Y).predict_proba(rows)
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("learner", [Centroids(), NearestNeighbours()], ids=str)
def test_estimator_checks_without_the_adapter(learner):
    assert not failed_checks(learner)


def test_neighbours_are_the_librarys_where_no_distances_tie():
    random = np.random.default_rng(0)
    rows, new, labels = *random.normal(size=(2, 300, 7)), random.integers(3, size=300)
    expected = KNeighborsClassifier().fit(rows, labels).predict_proba(new)
    np.testing.assert_allclose(NearestNeighbours().fit(rows, labels).predict_proba(new), expected)


def test_neighbours_keep_only_the_copies_that_can_vote():
    learner = NearestNeighbours(2).fit([[0], [5], [0], [0], [0]], list("abbcc"))
    assert learner.search_.points.ravel().tolist() == [0, 5, 0]
    assert learner.predict_proba([[1]]).tolist() == [[0.5, 0.5, 0]]


def test_centroids_probabilities_agree_with_distance():
    rows, labels = [[0, -9], [0, 9], [1, -7], [1.1, 11]], [0, 0, 1, 1]
    learner = Centroids().fit(rows, labels)
    assert learner.predict([[1, 0]]) == learner.predict_proba([[1, 0]]).argmax() == 0


@pytest.mark.filterwarnings("error")
def test_centroids_take_constant_columns_without_a_warning():
    learner = Centroids().fit([[0, 1, 1], [2, 1, 1], [8, 1, 1], [10, 1, 1]], list("aabb"))
    assert learner.predict([[3, 1, 1], [7, 1, 1]]).tolist() == ["a", "b"]


def test_bagging_shares_one_table_and_passes_counts_as_weights():
    first, second = Bagging(Recorder(), 2, random_state=0).fit(X, Y).estimators_
    assert first.rows_ is second.rows_
    assert first.weights_.sum() == len(X)
    assert (first.weights_ == 0).mean() == pytest.approx(1 / np.e, abs=0.06)
    assert (first.weights_ != second.weights_).any()


@pytest.mark.parametrize(
    ("settings", "row", "expected"),
    [
        ({}, [0, 1, 1], 0),
        ({"rule": "majority"}, [0, 1, 1], 1),
        ({"rule": "majority"}, [2, 1, 0], 2),
        ({"rule": "majority", "weights": [1, 3, 1]}, [0, 1, 0], 1),
        ({"weights": [0, 1, 1]}, [0, 1, 1], 1),
    ],
)
def test_voting_rules(settings, row, expected):
    members = [Reader(0, 1.0), Reader(1, 0.4), Reader(2, 0.4)]
    assert Voting(members, **settings).fit(np.eye(3), [0, 1, 2]).predict([row]) == [expected]


@pytest.fixture
def opinions():
    """Columns that are right 60%, 70% and 20% of the time. Only the first finds class 2."""
    truth = np.tile([0, 0, 0, 0, 1, 1, 1, 2, 2, 2], 10)
    first, second = np.where(truth == 0, 1, truth), np.where(truth == 2, 3, truth)
    third = np.tile([0, 0, 1, 1, 0, 0, 0, 0, 0, 0], 10)
    return np.column_stack([first, second, third, np.arange(100)]), truth


def test_members_are_weighed_and_chosen_by_merit(opinions):
    members = [Reader(0), Reader(1), Reader(2)]
    weighted = Voting(members, weights="accuracy").fit(*opinions)
    np.testing.assert_allclose(weighted.weights_, np.array([0.6, 0.7, 0.2]) / 1.5)
    assert BestOf(members).fit(*opinions).chosen_.tolist() == [1]
    assert BestPerClass(members).fit(*opinions).chosen_.tolist() == [0, 1]
    assert Stacking(members).fit(*opinions).score(*opinions) == 1


def test_remembering_the_training_rows_wins_nothing():
    random = np.random.default_rng(0)
    rows, labels = random.normal(size=(200, 2)), random.integers(2, size=200)
    members = [RandomForestClassifier(5, bootstrap=False), DummyClassifier()]
    best = BestOf(members, random_state=0).fit(np.tile(rows, (3, 1)), np.tile(labels, 3))
    assert best.scores_[0] < 0.65


def test_folds_are_stratified():
    target = np.repeat([0, 1], [90, 3])
    folds = assign_folds(as_encoded(np.arange(93)[:, None]), target, 3, 0)
    assert np.bincount(folds[:90]).tolist() == [30] * 3
    assert sorted(folds[90:]) == [0, 1, 2]


@pytest.mark.parametrize(
    ("method", "size", "expected"),
    [
        ("undersample", None, [4, 4, 1]),
        ("undersample", 2, [2, 2, 1]),
        ("smote", None, [10, 4, 4]),
        ("smote", 10, [10, 10, 10]),
        ("weights", None, [5, 5, 5]),
    ],
)
@pytest.mark.parametrize("columns", [X.columns, ["noise"], ["proto"]], ids=str)
def test_balancing(method, size, expected, columns):
    labels = np.repeat([0, 1, 2], [10, 4, 1])
    learner = Balanced(Recorder(), method, rows_per_class=size, random_state=0)
    seen = learner.fit(X[:15].select(columns), labels).estimator_
    np.testing.assert_allclose(np.bincount(seen.labels_, seen.weights_), expected)


def test_smote_interpolates_numbers_and_keeps_categories_whole():
    rows = pl.DataFrame({"n": [0] * 9 + [100, 200], "c": list("aaaaaccccbb")})
    seen = Balanced(Recorder(), "smote", random_state=0).fit(rows, [0] * 9 + [1] * 2).estimator_
    numbers, codes = seen.rows_.values[11:].T
    assert len(set(numbers)) == 7 and numbers.min() > 100 and numbers.max() < 200
    assert set(codes) == {1}


def test_long_fits_report_and_short_ones_do_not(monkeypatch, caplog):
    caplog.set_level(logging.INFO, "flowjury")
    Bagging(Recorder()).fit(X, Y)
    assert not caplog.messages
    monkeypatch.setattr(progress, "INTERVAL", 0.01)
    with progress.task("members", 3) as outer, progress.task("trees"):
        outer.done = 2
        for _ in range(3000):
            if "members 2/3, trees" not in caplog.text:
                time.sleep(0.01)
    assert "members 2/3, trees" in caplog.text
