import polars as pl
import pytest
from sklearn.feature_selection import f_classif
from sklearn.utils.estimator_checks import check_estimator

from flowjury.selection import AnovaF, ByName, CorrelationFilter, RecursiveElimination
from testing.labelled import labelled_flows

X, Y = labelled_flows()
X = X.with_columns(echo=-2 * pl.col("rate"), constant=0.1)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "selector",
    [
        AnovaF(),
        RecursiveElimination(n_estimators=3, n_jobs=1),
        CorrelationFilter(),
        ByName(drop=True),
    ],
    ids=str,
)
def test_estimator_checks(selector):
    results = check_estimator(selector, on_fail=None, on_skip=None)
    assert results and [r["check_name"] for r in results if r["status"] == "failed"] == []


@pytest.mark.parametrize(
    ("selector", "kept"),
    [
        (AnovaF(), "proto rate bytes echo"),
        (AnovaF(percentile=25), "rate echo"),
        (AnovaF(k=99), " ".join(X.columns)),
        (RecursiveElimination(random_state=0), "proto rate bytes echo"),
        (CorrelationFilter(), "proto rate bytes noise service replied constant"),
        (CorrelationFilter(1.0), " ".join(X.columns)),
        (ByName(["rate", "proto"]), "proto rate"),
        (ByName(X.columns[1:], drop=True), "proto"),
    ],
    ids=str,
)
def test_what_is_kept(selector, kept):
    assert selector.fit_transform(X, Y).equals(X.select(kept.split()))


def test_anova_scores():
    scores = dict(zip(X.columns, AnovaF().fit(X.with_columns(constant=Y), Y).scores_, strict=True))
    assert scores["noise"] == pytest.approx(f_classif(X.select("noise"), Y)[0][0])
    assert max(scores, key=scores.get) == "constant"
    assert AnovaF().fit(X, Y).scores_[-1] == 0


def test_an_unknown_name_is_an_error():
    with pytest.raises(ValueError, match="no feature named ttl"):
        ByName(["rate", "ttl"]).fit(X)
