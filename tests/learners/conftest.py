from typing import NamedTuple

import numpy as np
import pytest

from testing import oracle


class Agreement(NamedTuple):
    same_class: float
    same_probabilities: float


@pytest.fixture
def weka(tool):
    tool("weka")
    return oracle


@pytest.fixture
def versus_weka(weka, tmp_path):
    """Fit a learner and its namesake in Weka. The shares of test rows on which they agree."""

    def compare(learner, name, train, test, *options):
        files = weka.write(train, tmp_path / "train.arff"), weka.write(test, tmp_path / "test.arff")
        classes, probabilities = weka.predictions(name, *files, *options)
        learner.fit(train[:, :-1], train[:, -1])
        declared = train.dtypes[-1].categories.to_list()
        theirs = probabilities[:, [declared.index(label) for label in learner.classes_]]
        close = np.abs(learner.predict_proba(test[:, :-1]) - theirs) < 0.001
        return Agreement((learner.predict(test[:, :-1]) == classes).mean(), close.all(1).mean())

    return compare
