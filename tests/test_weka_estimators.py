"""What holds for every learner and selector that is written here after Weka's."""

import pickle

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.utils.estimator_checks import check_estimator

from flowjury.learners.ensembles.adaboost import AdaBoostM1
from flowjury.learners.naive_bayes import NaiveBayes
from flowjury.learners.trees.c45 import C45
from flowjury.learners.trees.reptree import REPTree
from flowjury.learners.trees.stump import DecisionStump
from flowjury.selection.cfs import CFS
from flowjury.selection.mdl import MDLDiscretiser
from flowjury.selection.rankers import GainRatio, InformationGain, Pearson, SymmetricalUncertainty

every_estimator = pytest.mark.parametrize(
    "estimator",
    [
        C45(),
        REPTree(random_state=0),
        DecisionStump(),
        NaiveBayes(),
        AdaBoostM1(),
        AdaBoostM1(REPTree(), 3, random_state=0),
        MDLDiscretiser(),
        CFS(),
        CFS("swarm", particles=10, iterations=10, random_state=0),
        InformationGain(),
        GainRatio(k=1),
        SymmetricalUncertainty(threshold=0.01),
        Pearson(),
    ],
    ids=lambda estimator: "".join(repr(estimator).split()),
)


def traffic(rows):
    random = np.random.default_rng(0)
    numbers = random.lognormal(size=(rows, 6)).round(2)
    proto = random.choice(["icmp", "tcp", "udp"], rows)
    signal = numbers[:, 0] - numbers[:, 1] + 2 * (proto == "udp") + random.normal(size=rows)
    numbers[random.random(numbers.shape) < 0.05] = np.nan
    frame = pl.DataFrame(numbers).with_columns(proto=pl.Series(proto))
    return frame, np.digitize(signal, [0, 3])


def answers(fitted, rows):
    if is_classifier(fitted):
        return fitted.predict_proba(rows)
    if isinstance(fitted, MDLDiscretiser):
        return fitted.transform(rows)
    return np.append(fitted.scores_, fitted.support_)


@every_estimator
@pytest.mark.filterwarnings("ignore")
def test_it_passes_the_checks_of_scikit_learn(estimator):
    results = check_estimator(estimator, on_fail=None)
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}
    assert sum(result["status"] == "passed" for result in results) > 40


@every_estimator
def test_threads_change_nothing(estimator, monkeypatch):
    monkeypatch.setattr("flowjury.selection.columns.WORTH_THREADS", 0)
    rows, labels = traffic(12_000)
    jobs = [name for name in estimator.get_params() if name.endswith("n_jobs")]
    one, three = (
        clone(estimator).set_params(**dict.fromkeys(jobs, count)).fit(rows, labels)
        for count in (1, 3)
    )
    assert_array_equal(answers(one, rows), answers(pickle.loads(pickle.dumps(three)), rows))


@every_estimator
def test_a_weight_is_so_many_copies(estimator):
    rows, labels = traffic(600)
    weights = np.random.default_rng(1).integers(4, size=600)
    copies = np.repeat(np.arange(600), weights)
    weighted = clone(estimator).fit(rows, labels, sample_weight=weights)
    repeated = clone(estimator).fit(rows[copies], labels[copies])
    assert_allclose(answers(weighted, rows), answers(repeated, rows), atol=1e-8)


@every_estimator
def test_an_unseen_value_is_a_missing_one(estimator):
    rows, labels = traffic(600)
    fitted = clone(estimator).fit(rows, labels)
    unseen, missing = (rows.with_columns(proto=pl.lit(v, pl.String)) for v in ("gre", None))
    if hasattr(fitted, "support_"):
        assert fitted.transform(unseen).columns == fitted.get_feature_names_out().tolist()
    else:
        assert_array_equal(answers(fitted, unseen), answers(fitted, missing))


@every_estimator
@pytest.mark.parametrize("labels", [[0, 0, 0, 1], [0, 0, 0, 0]])
def test_empty_and_constant_columns_say_nothing(estimator, labels):
    rows = pl.DataFrame({"same": [7] * 4, "word": ["x"] * 4}).with_columns(
        no_number=pl.lit(None, pl.Float64), no_word=pl.lit(None, pl.String)
    )
    fitted = clone(estimator).fit(rows, labels)
    if is_classifier(fitted):
        assert fitted.predict(rows).tolist() == [0] * 4
    elif isinstance(fitted, MDLDiscretiser):
        assert not any(map(len, fitted.cuts_))
    else:
        assert not fitted.scores_.any()
