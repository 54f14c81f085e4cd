import pytest

from flowjury.learners.trees.stump import DecisionStump
from testing import oracle


@pytest.mark.parametrize("name", ["diabetes", "labor", "soybean"])
def test_it_is_the_stump_of_weka(versus_weka, name):
    train, test = oracle.split(oracle.read(oracle.EXAMPLES / f"{name}.arff"))
    assert versus_weka(DecisionStump(), "trees.DecisionStump", train, test) == (1, 1)


def test_one_value_is_set_against_the_rest():
    stump = DecisionStump().fit([["icmp"], ["tcp"], ["tcp"], ["udp"], [None]], list("abbac"))
    assert stump.describe() == "x0 = tcp: b (2)\nx0 != tcp: a (2)\nx0 is missing: c (1)"
    assert stump.predict([["udp"], ["tcp"], ["icmp"], ["gre"]]).tolist() == list("abac")


def test_with_no_missing_value_in_training_one_gets_the_prior():
    stump = DecisionStump().fit([[1], [2], [3], [9]], list("aaab"))
    assert stump.predict_proba([[None]]).tolist() == [[0.75, 0.25]]
