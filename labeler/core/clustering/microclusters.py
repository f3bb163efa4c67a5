"""Weighted microclusters that summarize the points of a stream, and the operations that merge them."""

from typing import NamedTuple

import numpy as np

from labeler.core.arrays import BoolArray, FloatArray, IntArray
from labeler.core.clustering.embedding import compute_squared_distances

# `fit_with_restarts` makes `RESTART_COUNT` short runs, and refines the best `REFINED_RUN_COUNT` of them.
RESTART_COUNT = 40
SHORT_RUN_ITERATIONS = 3
REFINED_RUN_COUNT = 4
MAX_ITERATIONS = 50
# A squared distance below this fraction of the point's squared norm is a rounding error.
RELATIVE_TOLERANCE = 1e-12


class MicroClusters(NamedTuple):
    """Parallel arrays with one entry per cluster. A timestamp is a point's 0-based index in the stream."""

    centroids: FloatArray
    weights: FloatArray
    costs: FloatArray
    """An upper bound on the sum of the distances from each cluster's points to its centroid."""
    oldest_timestamps: IntArray
    newest_timestamps: IntArray
    exemplar_timestamps: IntArray
    """The timestamp of a real point near the centroid."""
    exemplar_points: FloatArray

    def select_clusters(self, selection: BoolArray | IntArray) -> MicroClusters:
        """Return the clusters that `selection`, a mask or an index array, selects."""
        return MicroClusters._make(array[selection] for array in self)


def create_singleton_clusters(points: FloatArray, first_timestamp: int) -> MicroClusters:
    """Return one cluster for each of `points`, with consecutive timestamps from `first_timestamp`."""
    timestamps = np.arange(first_timestamp, first_timestamp + len(points))
    return MicroClusters(
        points, np.ones(len(points)), np.zeros(len(points)), timestamps, timestamps, timestamps, points
    )


def concatenate_clusters(clusters: list[MicroClusters]) -> MicroClusters:
    """Concatenate the arrays of `clusters`, in order."""
    return MicroClusters._make(np.concatenate(arrays) for arrays in zip(*clusters, strict=True))


def merge_clusters(clusters: MicroClusters, assignment: IntArray, min_timestamp: int = 0) -> MicroClusters:
    """Merge the `clusters` that have the same value in `assignment`.

    An exemplar older than `min_timestamp` is used only if there is no newer one.
    """
    order = np.argsort(assignment, kind="stable")
    clusters = clusters.select_clusters(order)
    is_start = np.diff(assignment[order], prepend=-1) > 0
    starts = np.flatnonzero(is_start)
    assignment = np.cumsum(is_start) - 1
    weights = np.add.reduceat(clusters.weights, starts)
    centroids = np.add.reduceat(clusters.centroids * clusters.weights[:, None], starts) / weights[:, None]
    displacements = np.sqrt(compute_squared_distances(clusters.centroids, centroids[assignment]))
    exemplar_distances = compute_squared_distances(clusters.exemplar_points, centroids[assignment])
    exemplar_indices = np.lexsort(
        (exemplar_distances, clusters.exemplar_timestamps < min_timestamp, assignment)
    )[starts]
    return MicroClusters(
        centroids,
        weights,
        np.add.reduceat(clusters.costs + clusters.weights * displacements, starts),
        np.minimum.reduceat(clusters.oldest_timestamps, starts),
        np.maximum.reduceat(clusters.newest_timestamps, starts),
        clusters.exemplar_timestamps[exemplar_indices],
        clusters.exemplar_points[exemplar_indices],
    )


class KMeansResult(NamedTuple):
    """The result of one k-means run."""

    centers: FloatArray
    assignment: IntArray
    squared_distances: FloatArray
    """The squared distance from each microcluster to its assigned center."""


class WeightedKMeans:
    """Weighted k-means on the centroids of clusters.

    A stream runs it thousands of times a second on small arrays, where scikit-learn's set-up alone
    would take ten times as long.
    """

    def __init__(self, clusters: MicroClusters, rng: np.random.Generator) -> None:
        # Measuring from one of the points keeps the products small when all are far from zero.
        self._points = clusters.centroids - clusters.centroids[0]
        self._squared_norms = np.einsum("ij,ij->i", self._points, self._points)
        self._weights = clusters.weights
        self._rng = rng

    def fit_once(self, k: int, max_iterations: int = 1) -> KMeansResult:
        """Run k-means with up to `k` centers for at most `max_iterations`, from k-means++ seeds."""
        return self._run_lloyd(self._sample_initial_centers(k), max_iterations)

    def fit_with_restarts(self, k: int) -> KMeansResult:
        """Return the best fit of `k` centers, by refining the best few of many short runs."""
        short_runs = sorted(
            (self.fit_once(k, SHORT_RUN_ITERATIONS) for _ in range(RESTART_COUNT)), key=self._compute_inertia
        )
        refined_runs = (
            self._run_lloyd(fit.centers, MAX_ITERATIONS) for fit in short_runs[:REFINED_RUN_COUNT]
        )
        return min(refined_runs, key=self._compute_inertia)

    def _compute_inertia(self, fit: KMeansResult) -> float:
        """Return the weighted sum of the squared distances of `fit`."""
        return float(self._weights @ fit.squared_distances)

    def _run_lloyd(self, centers: FloatArray, max_iterations: int) -> KMeansResult:
        """Run Lloyd's algorithm from `centers` for at most `max_iterations`, dropping empty clusters."""
        squared_distances = self._compute_squared_distance_matrix(centers)
        assignment = squared_distances.argmin(axis=0)
        for _ in range(max_iterations):
            member_weights = (assignment == np.arange(len(centers))[:, None]) * self._weights
            total_weights = member_weights.sum(axis=1)
            centers = (member_weights @ self._points)[total_weights > 0] / total_weights[
                total_weights > 0, None
            ]
            squared_distances = self._compute_squared_distance_matrix(centers)
            previous_assignment = assignment
            assignment = squared_distances.argmin(axis=0)
            if (assignment == previous_assignment).all():
                break
        return KMeansResult(centers, assignment, squared_distances.min(axis=0))

    def _compute_squared_distance_matrix(self, centers: FloatArray) -> FloatArray:
        """Return the squared distances from `centers` to the points, with one row per center."""
        squared_distances: FloatArray = (-2 * centers) @ self._points.T + self._squared_norms
        squared_distances += np.einsum("ij,ij->i", centers, centers)[:, None]
        return np.where(
            squared_distances > RELATIVE_TOLERANCE * (1e-8 + self._squared_norms), squared_distances, 0.0
        )

    def _sample_initial_centers(self, k: int) -> FloatArray:
        """Return `k` initial centers by k-means++, or fewer if there are fewer distinct points."""
        indices = []
        min_distances = np.full(len(self._points), np.inf)
        sampling_weights = self._weights
        for draw in self._rng.random(k):
            cumulative_weights = sampling_weights.cumsum()
            if not cumulative_weights[-1]:
                break
            index = cumulative_weights.searchsorted(draw * cumulative_weights[-1], side="right")
            indices.append(index)
            distances = self._compute_squared_distance_matrix(self._points[index : index + 1])[0]
            min_distances = np.minimum(min_distances, distances)
            sampling_weights = self._weights * min_distances
        seeds: FloatArray = self._points[indices]
        return seeds
