"""Tests of the clustering algorithms, the silhouette score and FastMap."""

import numpy as np
import pytest
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score, silhouette_score

from labeler.core.clustering import (
    CLUSTERING_METHODS,
    ClusteringParameters,
    extend_assignment,
    fit_fastmap,
    partition_space,
    select_initial_rows,
)
from labeler.core.clustering.embedding import Embedding
from labeler.core.clustering.profiles import compute_silhouette_score
from labeler.core.space import Space


def make_numeric_space(points):
    return Space(np.array(points, dtype=float), np.zeros(np.shape(points)[1], dtype=bool))


def make_corner_blobs(row_count=400):
    return make_blobs(
        row_count, centers=[(0, 0), (0, 10), (30, 0), (30, 10)], cluster_std=0.5, random_state=0
    )


@pytest.mark.slow
@pytest.mark.parametrize("method", CLUSTERING_METHODS)
def test_method_recovers_clusters_in_mixed_data_and_assigns_new_rows(method):
    rng = np.random.default_rng(0)
    true_assignment = np.arange(300) % 2
    values = np.column_stack(
        [rng.normal(10 * true_assignment[:, None], 1, (300, 3)), true_assignment, np.ones(300)]
    )
    values[rng.random(300) < 0.05, 0] = np.nan
    space = Space(values, np.arange(5) == 3)
    assignment, assign_rows = partition_space(space, method, 2, 1)
    assert adjusted_rand_score(true_assignment, assignment) == 1
    assert np.array_equal(assignment, partition_space(space, method, 2, 1).assignment)
    assert (
        assign_rows(np.array([[0, 0, np.nan, 7, 1], [10, 10, 10, 1, 2]])).tolist() == assignment[:2].tolist()
    )


@pytest.mark.parametrize("method", CLUSTERING_METHODS)
@pytest.mark.parametrize(("row_count", "k"), [(1, 1), (2, 2), (5, 5), (40, 7)])
def test_method_returns_k_clusters_for_small_table(method, row_count, k):
    assignment = partition_space(make_numeric_space(np.arange(row_count)[:, None]), method, k, 1).assignment
    assert np.unique(assignment).tolist() == list(range(k))


def test_pole_tree_bisects_398_rows_into_8_leaves():
    space = make_numeric_space(np.random.default_rng(0).random((398, 4)))
    sizes = np.bincount(partition_space(space, "poles", 398, 1, ClusteringParameters(stop=32)).assignment)
    assert sorted(sizes) == [49, 49, 50, 50, 50, 50, 50, 50]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_cure_recovers_nonconvex_clusters_unlike_kmeans(seed):
    moons = make_moons(1000, noise=0.05, random_state=seed)
    rings = make_circles(1000, noise=0.05, factor=0.5, random_state=seed)
    for (points, true_assignment), parameters in (
        (moons, ClusteringParameters()),
        (rings, ClusteringParameters(shrink=0.05)),
    ):
        space = make_numeric_space(points)
        cure_assignment = partition_space(space, "cure", 2, 1, parameters).assignment
        kmeans_assignment = partition_space(space, "kmeans", 2, 1).assignment
        assert adjusted_rand_score(true_assignment, cure_assignment) >= 0.95
        assert adjusted_rand_score(true_assignment, kmeans_assignment) < 0.6


def test_silhouette_score_matches_scikit_learn():
    points, true_assignment = make_corner_blobs()
    space = make_numeric_space(points)
    vectors = Embedding(space.sample_values, space.symbolic)(space.values)
    assert compute_silhouette_score(space, true_assignment) == pytest.approx(
        silhouette_score(vectors, true_assignment)
    )


@pytest.mark.parametrize("method", ["poles", "kmeans", "cure"])
def test_initial_rows_cover_every_cluster(method):
    points, true_assignment = make_corner_blobs()
    assert sorted(true_assignment[select_initial_rows(make_numeric_space(points), method, 4, 1)]) == [
        0,
        1,
        2,
        3,
    ]
    assert len(select_initial_rows(make_numeric_space([[1], [2]]), method, 4, 1)) == 2


def test_extend_assignment_uses_nearest_cluster():
    points, true_assignment = make_corner_blobs()
    assert np.array_equal(
        extend_assignment(make_numeric_space(points), true_assignment[:350]), true_assignment
    )


def test_fastmap_preserves_distances_of_planar_points():
    space = make_numeric_space(np.random.default_rng(0).random((200, 2)))
    rows = np.arange(200)
    coordinates = fit_fastmap(space, 1)(rows)
    points = space.points(rows)
    assert np.linalg.norm(coordinates - coordinates[0], axis=1) == pytest.approx(
        space.distances(points, points[0])
    )
    assert np.isfinite(fit_fastmap(make_numeric_space([[1.0]]), 1)(np.arange(1))).all()
