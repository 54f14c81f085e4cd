import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator

from flowjury.learners import Centroids, ClusterTree


def chessboard(seed):
    random = np.random.default_rng(seed)
    squares = random.integers(4, size=(800, 2))
    return squares + random.normal(0, 0.1, squares.shape), squares.sum(axis=1) % 2


def test_estimator_checks():
    results = check_estimator(ClusterTree(), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 50


def test_further_layers_learn_what_one_centre_for_each_class_cannot():
    learners = ClusterTree(random_state=0), ClusterTree(max_depth=1, random_state=0), Centroids()
    deep, *flat = (each.fit(*chessboard(0)).score(*chessboard(1)) for each in learners)
    assert deep > 0.97 and max(flat) < 0.7


def test_only_impure_clusters_are_split():
    rows = [[0], [1], [2], [3], [100], [101], [110], [111]]
    tree = ClusterTree(random_state=0).fit(rows, list("aaaabbaa"))
    assert np.unique_counts(tree.apply(rows)).counts.tolist() == [4, 2, 2]


@pytest.mark.parametrize(("purity", "shares"), [(0.75, [0.75, 0.25]), (0.8, [0, 1])])
def test_a_cluster_that_is_pure_enough_is_a_leaf(purity, shares):
    tree = ClusterTree(purity=purity, random_state=0).fit([[0], [1], [2], [50]], list("aaab"))
    assert tree.predict_proba([[50]]).tolist() == [shares]


def test_identical_rows_with_different_labels_share_a_leaf_by_weight():
    tree = ClusterTree().fit([[1], [1], [1]], list("abb"), sample_weight=[6, 1, 1])
    assert tree.predict_proba([[1]]).tolist() == [[0.75, 0.25]]


def test_the_seed_decides_the_tree_and_row_order_does_not():
    rows, labels = chessboard(0)

    def centres(seed, step):
        return ClusterTree(random_state=seed).fit(rows[::step], labels[::step]).tree_.centres

    assert centres(0, 1).tolist() == centres(0, -1).tolist() != centres(1, 1).tolist()
