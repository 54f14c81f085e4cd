import pytest
from numpy.testing import assert_allclose

from flowjury.learners.naive_bayes import NaiveBayes
from testing import oracle


def test_it_gets_the_count_of_weka_on_nsl_kdd(shared):
    train, test = oracle.nsl_kdd(shared / "tables")
    learner = NaiveBayes().fit(train[:, :-1], train[:, -1])
    assert (learner.predict(test[:, :-1]) == test[:, -1].to_numpy()).sum() == 17_261


@pytest.mark.parametrize("name", ["credit-g", "labor", "soybean"])
def test_its_probabilities_are_those_of_weka(versus_weka, name):
    train, test = oracle.split(oracle.read(oracle.EXAMPLES / f"{name}.arff"))
    assert versus_weka(NaiveBayes(), "bayes.NaiveBayes", train, test) == (1, 1)


def test_counts_get_one_added_and_an_unseen_value_says_nothing():
    learner = NaiveBayes().fit([["tcp"], ["tcp"], ["udp"]], ["a", "a", "b"])
    a, b = 3 / 5 * 3 / 4, 2 / 5 * 1 / 3
    expected = [[a / (a + b), b / (a + b)], [3 / 5, 2 / 5]]
    assert_allclose(learner.predict_proba([["tcp"], ["gre"]]), expected)
