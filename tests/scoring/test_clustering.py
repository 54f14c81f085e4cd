import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from flowjury.scoring.clustering import families
from flowjury.scoring.kmeans import first_centres, kmeans


def blobs(sizes, columns=10, apart=20):
    truth = np.repeat(np.arange(len(sizes)), sizes)
    noise = np.random.default_rng(0).normal(size=(len(truth), columns))
    return (apart * np.eye(columns)[truth] + noise).astype(np.float32), truth


def test_kmeans_agrees_with_scikit_learn_from_the_same_start():
    points = blobs([100, 100, 100], apart=4)[0].astype(float)
    weights = np.random.default_rng(1).uniform(0.5, 3, len(points))
    start = first_centres(points, 3, np.random.RandomState(0), weights)
    theirs = KMeans(3, init=start, n_init=1, tol=0).fit(points, sample_weight=weights)
    centres, clusters = kmeans(points, start, weights)
    np.testing.assert_allclose(centres, theirs.cluster_centers_)
    assert (clusters == theirs.labels_).all()


@pytest.mark.parametrize("shape", ["normal", "uniform", "exponential"])
@pytest.mark.parametrize(("rows", "columns"), [(12, 50), (60, 100), (200, 3), (2000, 1)])
def test_one_blob_stays_one_family(shape, rows, columns):
    points = 5 * getattr(np.random.default_rng(0), shape)(size=(rows, columns))
    assert not families(points, 8).any()


@pytest.mark.parametrize("sizes", [[5, 4], [9, 8, 7, 6], [2000, 300, 5], [*range(110, 10, -10)]])
def test_separate_groups_are_found_and_numbered_by_size(sizes):
    points, truth = blobs(sizes)
    assert (families(points, 12) == truth).all()


def test_a_row_of_groups_is_not_cut_through_the_middle_one():
    truth = np.repeat([0, 1, 2], 300)
    points = 9.0 * truth[:, None] + np.random.default_rng(0).normal(size=(900, 1))
    assert adjusted_rand_score(truth, families(points, 8)) > 0.99


def test_a_far_stray_does_not_hide_two_crowds():
    points, truth = blobs([200, 100])
    points = np.vstack([points, np.full((1, 10), 1e3, np.float32)])
    assert families(points, 3).tolist() == [*truth, 2]


def test_the_limit_holds_and_keeps_groups_whole():
    points, truth = blobs([50] * 6)
    found = families(points, 3)
    assert found.max() == 2
    assert len(set(zip(truth, found, strict=True))) == 6


def test_the_order_of_the_points_does_not_matter():
    points, _ = blobs([80, 80, 80], apart=7)
    order = np.random.default_rng(0).permutation(len(points))
    assert (families(points[order], 8) == families(points, 8)[order]).all()


def test_steps_smaller_than_the_least_distance_are_no_seam():
    points = np.repeat([[0.0], [0.5]], 50, axis=0)
    assert [families(points, 4, least).max() for least in (1.0, 0.1)] == [0, 1]


@pytest.mark.parametrize("rows", [0, 1, 40])
def test_identical_points_or_none(rows):
    assert families(np.ones((rows, 3), np.float32), 4).tolist() == [0] * rows
