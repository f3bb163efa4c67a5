"""k centroids for any suffix of a sliding window (Babcock, Datar, Motwani and O'Callaghan, 2003)."""

from dataclasses import dataclass
from math import isqrt

import numpy as np

from labeler.core.arrays import FloatArray, IntArray
from labeler.core.clustering.embedding import Embedding
from labeler.core.clustering.microclusters import (
    MicroClusters,
    WeightedKMeans,
    concatenate_clusters,
    create_singleton_clusters,
    merge_clusters,
)
from labeler.core.clustering.partition import Partition
from labeler.core.space import Space
from labeler.core.threads import limit_blas_threads

UNBOUNDED_LENGTH = 2**62
"""The length of a window in which no point expires."""
LEVEL_COUNT = 4
# A longer window has buckets and levels of the same size as this one.
MAX_SCALE = 1_000_000
# A full level is reduced to this many times k, so that clusters from either side of a shift stay apart.
OVERSAMPLING_FACTOR = 3
# A merged bucket holds at most this fraction of the points newer than it, which bounds a query's error.
MAX_MERGE_FRACTION = 1 / 4
# Up to this fraction, adjacent buckets merge at any cost, so that zero costs cannot multiply the buckets.
FORCED_MERGE_FRACTION = 1 / 16
MAX_BATCH_CELLS = 100_000
BLOCK_ROW_COUNT = 10_000


@dataclass(eq=False)
class WindowBucket:
    """A summary of consecutive points, as microclusters keyed by level."""

    levels: dict[int, MicroClusters]
    newest_timestamp: int
    point_count: int
    cost: float
    """The cost of representing the bucket's points by k centers."""
    cached_merge: WindowBucket | None = None
    """The result of merging with the next newer bucket, cached until the merge is accepted."""


class SlidingWindow:
    """A summary of the last `length` points of a stream, in O(log `length`) buckets."""

    def __init__(self, k: int, length: int, seed: int) -> None:
        self.k = k
        self.length = length
        self.total_point_count = 0
        self.buckets: list[WindowBucket] = []
        """Oldest first."""
        self._seed = seed
        self._rng = np.random.default_rng(seed)
        self._scale = min(length, MAX_SCALE)
        self._max_level_size = max(round(self._scale ** (1 / LEVEL_COUNT)), 2 * OVERSAMPLING_FACTOR * k)
        self._pending_points = np.empty((0, 0))

    def add_points(self, points: FloatArray) -> None:
        """Append `points` in batches, buffer the remainder, and drop the expired buckets."""
        self.total_point_count += len(points)
        if len(self._pending_points):
            points = np.concatenate([self._pending_points, points])
        points = points[-self.length :]
        batch_size = max(self.k, min(isqrt(self._scale), MAX_BATCH_CELLS // points.shape[1]))
        first_timestamp = self.total_point_count - len(points)
        batched_count = len(points) - len(points) % batch_size
        with limit_blas_threads():
            for start in range(0, batched_count, batch_size):
                singletons = create_singleton_clusters(
                    points[start : start + batch_size].copy(), first_timestamp + start
                )
                newest_timestamp = first_timestamp + start + batch_size - 1
                self.buckets.append(self._create_bucket({0: singletons}, newest_timestamp, batch_size))
                self._merge_adjacent_buckets()
        self._pending_points = points[batched_count:].copy()
        self.buckets = [
            bucket
            for bucket in self.buckets
            if bucket.newest_timestamp >= self.total_point_count - self.length
        ]

    def query_clusters(self, suffix_length: int = UNBOUNDED_LENGTH, k: int | None = None) -> MicroClusters:
        """Return at most `k` clusters of the last `suffix_length` points, by descending weight.

        A query does not modify the window.
        """
        min_timestamp = self.total_point_count - min(suffix_length, self.length, self.total_point_count)
        clusters = self._collect_clusters()
        # A cluster that begins before the suffix is weighted by the fraction of its time span inside it.
        end_timestamps = clusters.newest_timestamps + 1
        time_spans = end_timestamps - clusters.oldest_timestamps
        fractions = np.minimum((end_timestamps - min_timestamp) / time_spans, 1.0)
        clusters = clusters._replace(weights=clusters.weights * fractions, costs=clusters.costs * fractions)
        clusters = clusters.select_clusters(fractions > 0)
        with limit_blas_threads():
            fit = WeightedKMeans(clusters, np.random.default_rng(self._seed)).fit_with_restarts(k or self.k)
        merged_clusters = merge_clusters(clusters, fit.assignment, min_timestamp)
        return merged_clusters.select_clusters(np.argsort(-merged_clusters.weights, kind="stable"))

    def list_exemplar_timestamps(self) -> IntArray:
        """Return the timestamps of the points that a query may return as exemplars."""
        return self._collect_clusters().exemplar_timestamps

    def _collect_clusters(self) -> MicroClusters:
        """Return the clusters of all buckets, and a singleton cluster for each pending point."""
        bucket_clusters = [clusters for bucket in self.buckets for clusters in bucket.levels.values()]
        return concatenate_clusters(
            [
                *bucket_clusters,
                create_singleton_clusters(
                    self._pending_points, self.total_point_count - len(self._pending_points)
                ),
            ]
        )

    def _create_bucket(
        self, levels: dict[int, MicroClusters], newest_timestamp: int, point_count: int
    ) -> WindowBucket:
        """Return a bucket of `levels`, with its cost estimated by one k-means run."""
        clusters = concatenate_clusters(list(levels.values()))
        squared_distances = WeightedKMeans(clusters, self._rng).fit_once(self.k).squared_distances
        return WindowBucket(
            levels,
            newest_timestamp,
            point_count,
            float(clusters.costs.sum() + clusters.weights @ np.sqrt(squared_distances)),
        )

    def _merge_adjacent_buckets(self) -> None:
        """Merge adjacent buckets whose combined size and cost are small relative to all newer buckets."""
        newer_count = 0
        newer_cost = 0.0
        for index in range(len(self.buckets) - 1, 0, -1):
            older, newer = self.buckets[index - 1 : index + 1]
            point_count = older.point_count + newer.point_count
            if point_count <= MAX_MERGE_FRACTION * newer_count:
                if older.cached_merge is None or older.cached_merge.point_count != point_count:
                    older.cached_merge = self._merge_buckets(older, newer)
                if (
                    older.cached_merge.cost <= newer_cost
                    or point_count <= FORCED_MERGE_FRACTION * newer_count
                ):
                    self.buckets[index - 1 : index + 1] = [older.cached_merge]
                    continue
            newer_count += newer.point_count
            newer_cost += newer.cost

    def _merge_buckets(self, older: WindowBucket, newer: WindowBucket) -> WindowBucket:
        """Return the union of `older` and `newer`, with each full level reduced and promoted to the next."""
        levels: dict[int, MicroClusters] = {}
        promoted_clusters: list[MicroClusters] = []
        for level in range(LEVEL_COUNT):
            parts = promoted_clusters + [
                bucket.levels[level] for bucket in (older, newer) if level in bucket.levels
            ]
            promoted_clusters = []
            if not parts:
                continue
            clusters = concatenate_clusters(parts)
            if len(clusters.weights) > self._max_level_size:
                fit = WeightedKMeans(clusters, self._rng).fit_once(OVERSAMPLING_FACTOR * self.k)
                clusters = merge_clusters(clusters, fit.assignment)
                if level + 1 < LEVEL_COUNT:
                    promoted_clusters = [clusters]
                    continue
            levels[level] = clusters
        return self._create_bucket(levels, newer.newest_timestamp, older.point_count + newer.point_count)


def cluster_with_sliding_window(
    space: Space, k: int, seed: int, length: int, suffix_length: int
) -> Partition:
    """Stream the rows of `space` through a window of `length`, and assign each to its nearest centroid."""
    embedding = Embedding(space.sample_values, space.symbolic, k)
    window = SlidingWindow(k, length, seed)
    for start in range(0, len(space), BLOCK_ROW_COUNT):
        window.add_points(embedding(space.values[start : start + BLOCK_ROW_COUNT]))
    centroids = window.query_clusters(suffix_length).centroids
    return embedding.build_partition(space.values, centroids, np.arange(len(centroids)))
