import numpy as np
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from flowjury.scoring.model_file import load_model, save_model
from flowjury.training.build import make_learner
from flowjury.training.freezing import freeze
from flowjury.training.registry import LEARNERS, SELECTORS
from flowjury.training.spec import Spec
from testing.labelled import labelled_flows

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X, Y = labelled_flows()
NEW = labelled_flows(1500, seed=1)[0].with_columns(
    pl.col("service").replace("ssh", "never seen"),
    pl.when(pl.col("noise") < 1).then("noise"),  # which had no gaps in training
)
QUICK = {
    "forest": {"n_estimators": 8},
    "extra-trees": {"n_estimators": 8},
    "lightgbm": {"n_estimators": 8},
    "log-trees": {"n_estimators": 8},
    "deep-lightgbm": {"n_estimators": 8},
    "network-search": {"trials": 1, "max_depth": 1, "epochs": 2, "learning_rate": 0.05},
    "mlp": {"hidden_layer_sizes": [8, 4], "max_iter": 40, "learning_rate_init": 0.02},
}
SINGLE = [
    {"learner": name, "options": QUICK.get(name, {})}
    for name, kind in LEARNERS.items()
    if kind.members == "none"
]
ENSEMBLES = [name for name, kind in LEARNERS.items() if kind.members != "none"]
ENSEMBLES.remove("fused")  # which freezes as a vote, and takes no options


def assert_freezes(spec, tmp_path, labels=Y):
    learner = make_learner(Spec.model_validate(spec), threads=1).fit(X, labels)
    save_model(freeze(learner), tmp_path / "m")
    model = load_model(tmp_path / "m")
    assert model.classes == tuple(learner.classes_)
    np.testing.assert_allclose(model.probabilities(NEW), learner.predict_proba(NEW), atol=1e-9)
    assert (learner.classes_[model.verdicts(NEW)[0]] == learner.predict(NEW)).all()
    return model


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "spec",
    [
        *SINGLE,
        {"learner": "sgd", "options": {"loss": "log_loss", "alpha": 0.1}},
        {"learner": "svm", "options": {"kernel": "linear"}, "scale": "minmax"},
        {"learner": "mlp", "options": {**QUICK["mlp"], "activation": "tanh"}, "impute": "median"},
        {"learner": "mlp", "options": {**QUICK["mlp"], "activation": "logistic"}},
        {"learner": "forest", "options": QUICK["forest"], "scale": "zscore"},
        {"learner": "lightgbm", "options": {"min_child_samples": 1000}},
    ],
    ids=lambda spec: str(Spec.model_validate(spec)),
)
def test_each_learner_freezes(spec, classes, tmp_path):
    assert_freezes(spec, tmp_path, Y if classes == 3 else Y.replace("scan", "flood"))


@pytest.mark.parametrize("ensemble", ENSEMBLES)
def test_any_learner_goes_in_any_ensemble(ensemble, tmp_path):
    many = LEARNERS[ensemble].members == "many"
    options = {"cv": 2} if many else {"n_estimators": 2}
    # A class of one row is absent from some samples and folds.
    labels = Y.clone().scatter(0, "lone")
    for members in [SINGLE] if many else [[member] for member in SINGLE]:
        spec = {"learner": ensemble, "members": members, "options": options}
        assert_freezes(spec, tmp_path, labels)


@pytest.mark.parametrize("method", SELECTORS)
def test_a_model_needs_only_what_its_selector_kept(method, tmp_path):
    takes = SELECTORS[method].takes
    argument = ":3" if "k" in takes else ":proto,rate" if "names" in takes else ""
    argument = ":0.01" if method == "correlation" else argument
    model = assert_freezes({"learner": "vote:c45,logistic", "select": method + argument}, tmp_path)
    assert 0 < len(model.features) < X.width


def test_members_have_their_own_selectors(tmp_path):
    model = assert_freezes("vote:c45@keep:rate,(bagging:logistic)@keep:proto", tmp_path)
    assert model.features == ("proto", "rate")


@pytest.mark.parametrize(
    "spec",
    [
        {"learner": "bagging:adaboost:stump", "balance": "smote"},
        {"learner": "bagging:vote:stump,centroid", "balance": "undersample"},
        {"learner": "majority:c45,knn,(best:reptree,sgd)", "balance": "weights"},
        {"learner": "stacking:naive-bayes@cfs,logistic", "final": "c45"},
    ],
    ids=lambda spec: spec["learner"],
)
def test_nested_ensembles_freeze(spec, tmp_path):
    assert_freezes(spec, tmp_path)


def test_a_scikit_learn_pipeline_freezes():
    rows = X.select("rate", "bytes", "noise").to_numpy()
    steps = SimpleImputer(), StandardScaler(), SelectKBest(k=2), LogisticRegression()
    pipeline = make_pipeline(*steps).fit(rows, Y)
    found = freeze(pipeline).probabilities(pl.DataFrame(rows, ["x0", "x1", "x2"]))
    np.testing.assert_allclose(found, pipeline.predict_proba(rows))


@pytest.mark.parametrize(
    "estimator",
    [
        GaussianNB(),
        SVC(kernel="poly"),
        KNeighborsClassifier(),
        LGBMClassifier(n_estimators=2, zero_as_missing=True, verbose=-1),
        LGBMClassifier(n_estimators=2, objective="multiclassova", verbose=-1),
    ],
    ids=str,
)
def test_what_would_score_differently_is_refused(estimator):
    estimator.fit(X.select("rate", "replied").fill_null(0).to_numpy(), Y.to_numpy())
    with pytest.raises(ValueError, match=f"model file can.* {type(estimator).__name__}"):
        freeze(estimator)


@pytest.mark.parametrize(
    "learner", ["vote:forest,lightgbm", "bagging:logistic", "(stacking:c45,knn)@rfe:4"]
)
def test_the_seed_alone_decides_the_model(learner, tmp_path):
    rows, labels = labelled_flows(3000)

    def fitted(seed, threads):
        with threadpool_limits(threads):
            estimator = make_learner(learner, seed=seed, threads=threads).fit(rows, labels)
        save_model(freeze(estimator), tmp_path / "m")
        return (tmp_path / "m").read_bytes()

    assert fitted(1, threads=1) == fitted(1, threads=2) != fitted(2, threads=1)


def test_a_table_large_enough_for_threaded_blas_gives_one_model():
    random = np.random.default_rng(0)
    rows, labels = random.lognormal(size=(20_000, 38)), random.integers(3, size=20_000)
    weights = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            weights.append(make_learner("logistic").fit(rows, labels).estimator_.coef_)
    np.testing.assert_array_equal(*weights)
