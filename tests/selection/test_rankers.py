import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import mutual_info_score

from flowjury.selection.information import as_binned, entropies
from flowjury.selection.rankers import GainRatio, InformationGain, Pearson, SymmetricalUncertainty
from testing import oracle

ROWS = [list(row) for row in ("kpa", "kpa", "kpa", "kpb", "kpb", "kqb", "kqb", "kqb")]
LABELS = [0, 0, 0, 1, 1, 1, 1, 1]


@pytest.mark.parametrize(
    ("ranker", "evaluator"),
    [
        (InformationGain, "InfoGain"),
        (GainRatio, "GainRatio"),
        (SymmetricalUncertainty, "SymmetricalUncert"),
    ],
)
@pytest.mark.parametrize("name", ["credit-g", "labor", "soybean"])
def test_the_scores_are_those_of_weka(weka, name, ranker, evaluator):
    path = oracle.EXAMPLES / f"{name}.arff"
    frame = oracle.read(path)
    ours = ranker().fit(frame[:, :-1], frame[:, -1]).scores_
    assert_allclose(ours, weka.scores(evaluator, path), atol=0.0006)


@pytest.mark.parametrize(
    ("settings", "kept"),
    [
        ({}, [1, 2]),
        ({"k": 1}, [2]),
        ({"k": 9}, [0, 1, 2]),
        ({"threshold": 0.5}, [2]),
        ({"k": 1, "threshold": 0.1}, [2]),
        ({"threshold": 1.5}, []),
    ],
)
def test_what_is_kept(settings, kept):
    ranker = SymmetricalUncertainty(**settings).fit(ROWS, LABELS)
    assert ranker.ranking_.tolist() == [2, 1, 0]
    assert ranker.get_support(indices=True).tolist() == kept


def test_pearson_with_two_classes_is_the_plain_correlation():
    random = np.random.default_rng(0)
    labels = random.integers(2, size=200)
    rows = random.normal(size=(200, 3)) + np.outer(labels, [0, 1, -3])
    expected = np.abs(np.corrcoef(rows.T, labels)[-1, :-1])
    assert_allclose(Pearson().fit(rows * 1e200, labels).scores_, expected)


def test_pearson_averages_indicators_by_frequency():
    random = np.random.default_rng(0)
    labels = random.integers(3, size=200)
    codes = np.minimum(labels + random.integers(3, size=200), 3)
    expected = sum(
        abs(np.corrcoef(codes == code, labels == label)[0, 1])
        * (codes == code).mean()
        * (labels == label).mean()
        for code in range(4)
        for label in range(3)
    )
    assert_allclose(Pearson().fit(codes[:, None].astype(str), labels).scores_, [expected])


def test_pearson_takes_a_missing_number_as_the_mean():
    scores = Pearson().fit([[1, 1], [2, 2], [None, 4], [9, 9]], [0, 0, 1, 1]).scores_
    assert scores[0] == pytest.approx(scores[1])


@pytest.mark.parametrize("values", [5, 3000], ids=["whole table", "non-zero cells"])
def test_gain_is_mutual_information(values):
    first, second = np.random.default_rng(0).integers(values, size=(2, 5000))
    found = entropies(as_binned(first, values), as_binned(second, values), np.ones(5000))
    assert found.gain == pytest.approx(mutual_info_score(first, second) / np.log(2))
