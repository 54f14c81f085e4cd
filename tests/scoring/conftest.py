import pytest

from flowjury.training.build import make_learner
from flowjury.training.freezing import freeze
from flowjury.training.spec import Spec
from testing.labelled import labelled_flows

SMALL = {"n_estimators": 3}
EVERY_NODE = {
    "learner": "majority",
    "members": [
        {"learner": "forest", "options": SMALL},
        {"learner": "lightgbm", "options": SMALL},
        *("c45@anova", "naive-bayes", "logistic", "svm", "knn", "cluster-tree"),
    ],
}


@pytest.fixture(scope="session")
def model():
    """A model with every kind of node."""
    return freeze(make_learner(Spec.model_validate(EVERY_NODE)).fit(*labelled_flows(150)))
