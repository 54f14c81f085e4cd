import numpy as np
import pytest
from numpy.testing import assert_allclose

from flowjury.learners.trees.holdout import hold_out
from flowjury.learners.trees.reptree import REPTree
from flowjury.selection.columns import as_encoded
from flowjury.selection.contingency import as_cases
from testing import oracle


@pytest.mark.parametrize(("depth", "options"), [(None, []), (2, ["-L", 2])])
@pytest.mark.parametrize("name", ["diabetes", "segment-challenge", "breast-cancer"])
def test_unpruned_it_is_the_tree_of_weka(versus_weka, name, depth, options):
    train, test = oracle.split(oracle.read(oracle.EXAMPLES / f"{name}.arff"))
    learner = REPTree(folds=None, max_depth=depth)
    assert versus_weka(learner, "trees.REPTree", train, test, "-P", *options) == (1, 1)


def test_pruned_it_is_within_a_point_of_weka(shared, weka, tmp_path):
    # On KDDTest+ the seed alone moves either program by three points, so medians are compared.
    train, test = oracle.nsl_kdd(shared / "tables")
    files = oracle.write(train, tmp_path / "train.arff"), oracle.write(test, tmp_path / "test.arff")
    theirs = [weka.predictions("trees.REPTree", *files, "-S", seed)[0] for seed in range(1, 6)]
    trees = [REPTree(random_state=seed).fit(train[:, :-1], train[:, -1]) for seed in range(1, 22)]
    ours = np.median([tree.score(test[:, :-1], test[:, -1]) for tree in trees])
    assert ours == pytest.approx(np.median((theirs == test[:, -1].to_numpy()).mean(1)), abs=0.01)


def test_pruning_drops_noise_and_backfitting_counts_every_row():
    random = np.random.default_rng(0)
    rows = random.random((3000, 4))
    labels = (rows[:, 0] > 0.5) ^ (random.random(3000) < 0.1)
    rows[::10, 0] = np.nan
    unpruned = REPTree(folds=None).fit(rows, labels).tree_
    pruned = REPTree(random_state=0).fit(rows, labels).tree_
    assert pruned.n_nodes < unpruned.n_nodes / 2
    assert (pruned.feature[0], round(pruned.threshold[0], 1)) == (0, 0.5)
    assert_allclose(pruned.counts[pruned.branches == 0].sum(axis=0), np.bincount(labels))


@pytest.mark.parametrize("folds", [2, 3, 10])
def test_the_held_rows_are_a_stratified_share_that_changes_with_the_seed(folds):
    table = as_encoded(np.arange(90.0)[:, None])
    cases = as_cases(np.repeat([0, 1], [60, 30]), np.ones(90))
    kept, held = hold_out(table, cases, folds, seed=0)
    assert np.bincount(held["label"]).tolist() == [60 // folds, 30 // folds]
    assert sorted([*kept["row"], *held["row"]]) == list(range(90))
    assert set(hold_out(table, cases, folds, seed=1)[1]["row"]) != set(held["row"])


@pytest.mark.parametrize("setting", [{"folds": 1}, {"max_depth": 0}, {"min_leaf": -1}])
def test_bad_settings_are_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        REPTree(**setting).fit([[1], [2]], [0, 1])
