import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import make_circles
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from flowjury.learners.ensembles.adaboost import AdaBoostM1
from flowjury.learners.naive_bayes import NaiveBayes
from flowjury.learners.trees.c45 import C45
from flowjury.learners.trees.reptree import REPTree
from testing import oracle


@pytest.mark.parametrize(
    ("name", "member", "theirs"),
    [
        ("credit-g", None, "trees.DecisionStump"),
        ("soybean", None, "trees.DecisionStump"),
        ("diabetes", NaiveBayes(), "bayes.NaiveBayes"),
        ("vote", C45(), "trees.J48"),
    ],
)
def test_it_boosts_as_weka_does(versus_weka, name, member, theirs):
    train, test = oracle.split(oracle.read(oracle.EXAMPLES / f"{name}.arff"))
    options = ["-I", 4, "-W", f"weka.classifiers.{theirs}"]
    assert versus_weka(AdaBoostM1(member, 4), "meta.AdaBoostM1", train, test, *options) == (1, 1)


def test_votes_are_the_log_odds_of_being_right():
    boosted = AdaBoostM1(n_estimators=2).fit([[1], [2], [3], [4], [5]], list("aabba"))
    assert_allclose(boosted.estimator_weights_, np.log([4, 3]))


@pytest.mark.parametrize("labels", ["aaaabbbb", "aabbccdd"], ids=["no error", "half wrong"])
def test_it_stops_with_a_lone_member(labels):
    rows = np.arange(8)[:, None]
    boosted = AdaBoostM1().fit(rows, list(labels))
    (member,) = boosted.estimators_
    assert_allclose(boosted.predict_proba(rows), member.predict_proba(rows))


@pytest.mark.parametrize(
    "member",
    [
        REPTree(max_depth=1),
        DecisionTreeClassifier(max_depth=1),
        make_pipeline(REPTree(max_depth=1)),
    ],
    ids=["ours", "takes weights", "takes none"],
)
def test_boosting_improves_any_weak_learner(member):
    rows, labels = make_circles((300, 150), noise=0.05, factor=0.3, random_state=0)
    scores = [
        AdaBoostM1(member, rounds, random_state=0).fit(rows, labels).score(rows, labels)
        for rounds in (1, 30)
    ]
    assert scores[1] > scores[0] + 0.1
