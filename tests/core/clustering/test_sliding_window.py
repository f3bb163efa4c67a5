"""Tests of the stream summaries: microclusters, the sliding window and the priority sample."""

from math import hypot, log2

import numpy as np
import pytest
from sklearn.cluster import KMeans

from labeler.core.clustering.microclusters import create_singleton_clusters, merge_clusters
from labeler.core.clustering.priority_sample import PrioritySample
from labeler.core.clustering.sliding_window import SlidingWindow


def make_blobs(point_count, seed):
    """Return `point_count` three-dimensional points from four Gaussian clusters."""
    rng = np.random.default_rng(seed)
    return rng.uniform(-10, 10, (4, 3))[rng.integers(0, 4, point_count)] + rng.normal(size=(point_count, 3))


def test_merge_clusters_matches_worked_example():
    clusters = create_singleton_clusters(np.array([[12.0, 12], [3, 3], [18, -2]]), 0)
    clusters = clusters._replace(weights=np.array([5.0, 10, 15]), costs=np.array([1.0, 2, 3]))
    merged_clusters = merge_clusters(clusters, np.zeros(3, dtype=int))
    assert merged_clusters.weights.tolist() == [30]
    assert merged_clusters.centroids.tolist() == [[12, 2]]
    assert merged_clusters.costs[0] == pytest.approx(6 + 5 * 10 + 10 * hypot(9, 1) + 15 * hypot(6, 4))


@pytest.mark.slow
@pytest.mark.parametrize("suffix_length", [10_000, 5000, 3000, 50])
def test_suffix_cost_is_close_to_batch_kmeans_after_shift(suffix_length):
    points = np.vstack([make_blobs(27_000, 0), make_blobs(3000, 1)])
    window = SlidingWindow(4, 10_000, 1)
    for block in np.array_split(points, 37):
        window.add_points(block)
    clusters = window.query_clusters(suffix_length)
    cost = ((points[-suffix_length:, None] - clusters.centroids) ** 2).sum(axis=2).min(axis=1).sum()
    assert cost <= 1.2 * KMeans(4, n_init=5, random_state=0).fit(points[-suffix_length:]).inertia_
    assert clusters.weights.sum() == pytest.approx(suffix_length, rel=0.05)
    assert np.array_equal(points[clusters.exemplar_timestamps], clusters.exemplar_points)


@pytest.mark.slow
@pytest.mark.parametrize("length", [400, 20_000])
@pytest.mark.parametrize("has_identical_points", [False, True])
def test_bucket_count_is_logarithmic_in_window_length(length, has_identical_points):
    window = SlidingWindow(4, length, 1)
    points = np.zeros((2 * length, 3)) if has_identical_points else make_blobs(2 * length, 0)
    for block in np.array_split(points, 20):
        window.add_points(block)
        assert len(window.buckets) <= 2.5 * log2(length)


def test_priority_sample_is_uniform_over_suffix_with_bounded_memory():
    sampler = PrioritySample(500, 100_000, 1)
    for _ in range(30):
        sampler.add_points(10_000)
    assert len(sampler.timestamps) < 5000
    for suffix_length in 100_000, 4000:
        ages = 300_000 - sampler.sample_suffix(suffix_length)
        assert len(set(ages)) == 500
        assert ages.max() <= suffix_length
        assert ages.mean() == pytest.approx(suffix_length / 2, rel=0.1)
