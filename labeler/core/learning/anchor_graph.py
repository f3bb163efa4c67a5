"""Unsupervised structure of the rows: k-means centroids, and a diffusion map on an anchor graph.

K-means is implemented here, approximately, because importing scikit-learn would delay the first question.
"""

import numpy as np

from labeler.core.arrays import Float32Array

MAX_ANCHOR_COUNT = 256
# The number of nearest anchors that a row is connected to.
NEIGHBOR_COUNT = 5
DIFFUSION_STEP_COUNT = 10
MAX_EIGENVECTOR_COUNT = 60
# The number of candidates for each centroid in greedy k-means++.
SEEDING_TRIAL_COUNT = 4


def compute_squared_distances(points: Float32Array, other_points: Float32Array) -> Float32Array:
    """Return the squared Euclidean distance from each row of `points` to each row of `other_points`."""
    squared_distances: Float32Array = points @ (-2 * other_points.T)
    squared_distances += compute_squared_norms(points)[:, np.newaxis]
    squared_distances += compute_squared_norms(other_points)
    return np.maximum(squared_distances, 0, out=squared_distances)


def compute_squared_norms(points: Float32Array) -> Float32Array:
    """Return the squared Euclidean norm of each row of `points`."""
    squared_norms: Float32Array = np.einsum("ij,ij->i", points, points)
    return squared_norms


def fit_kmeans_centroids(points: Float32Array, cluster_count: int, rng: np.random.Generator) -> Float32Array:
    """Return `cluster_count` k-means centroids of `points`, largest cluster first, seeded by k-means++."""
    seed_indices = [int(rng.integers(len(points)))]
    nearest_distances = compute_squared_distances(points, points[seed_indices])
    for _ in range(cluster_count - 1):
        cumulative_distances = np.cumsum(nearest_distances, dtype=float)
        draws = rng.random(SEEDING_TRIAL_COUNT) * cumulative_distances[-1]
        trial_indices = np.searchsorted(cumulative_distances, draws)
        trial_distances = np.minimum(
            nearest_distances, compute_squared_distances(points, points[trial_indices])
        )
        best_trial = int(trial_distances.sum(axis=0).argmin())
        seed_indices.append(int(trial_indices[best_trial]))
        nearest_distances = trial_distances[:, [best_trial]]
    centroids = _run_lloyd_iterations(points, points[seed_indices], iteration_count=8)
    assignments = compute_squared_distances(points, centroids).argmin(axis=1)
    cluster_sizes = np.bincount(assignments, minlength=cluster_count)
    return centroids[np.argsort(-cluster_sizes, kind="stable")]


class AnchorGraph:
    """A diffusion map on an anchor graph (Liu, He and Chang, 2010).

    Rows in one dense region get similar coordinates.
    """

    def __init__(self, points: Float32Array, rng: np.random.Generator) -> None:
        anchor_count = min(MAX_ANCHOR_COUNT, max(len(points) // 2, 1))
        initial_anchors = points[rng.permutation(len(points))[:anchor_count]]
        self._anchors = _run_lloyd_iterations(points, initial_anchors, iteration_count=3)
        affinities = self._compute_affinities(points)
        degree_scales = 1 / np.sqrt(affinities.sum(axis=0) + 1e-6)
        adjacency = affinities.T @ affinities * degree_scales * degree_scales[:, np.newaxis]
        eigenvalues, eigenvectors = np.linalg.eigh(adjacency.astype(float))
        coordinates = (eigenvectors * eigenvalues.clip(0) ** (DIFFUSION_STEP_COUNT / 2))[
            :, -MAX_EIGENVECTOR_COUNT:
        ]
        self._anchor_coordinates = (degree_scales[:, np.newaxis] * coordinates).astype(np.float32)

    def __call__(self, points: Float32Array) -> Float32Array:
        """Return the diffusion coordinates of `points`, normalized to unit length."""
        coordinates: Float32Array = self._compute_affinities(points) @ self._anchor_coordinates
        coordinates /= np.sqrt(compute_squared_norms(coordinates) + 1e-12)[:, np.newaxis]
        return coordinates

    def _compute_affinities(self, points: Float32Array) -> Float32Array:
        """Return, for each of `points`, weights that sum to 1 over its `NEIGHBOR_COUNT` nearest anchors."""
        distances = compute_squared_distances(points, self._anchors)
        # Squared distances are rescaled to be 0 at the nearest anchor and 1 at the last neighbor.
        distances -= distances.min(axis=1, keepdims=True)
        last_neighbor = min(NEIGHBOR_COUNT, len(self._anchors)) - 1
        distances /= np.partition(distances, last_neighbor, axis=1)[:, [last_neighbor]] + 1e-5
        affinities: Float32Array = np.exp(-2 * np.minimum(distances, 2)) * (distances <= 1)
        affinities /= affinities.sum(axis=1, keepdims=True)
        return affinities


def _run_lloyd_iterations(
    points: Float32Array, centroids: Float32Array, iteration_count: int
) -> Float32Array:
    """Return `centroids` after `iteration_count` k-means updates. An empty cluster keeps its centroid."""
    for _ in range(iteration_count):
        assignments = compute_squared_distances(points, centroids).argmin(axis=1)
        memberships = np.eye(len(centroids), dtype=np.float32)[assignments]
        cluster_sizes = memberships.sum(axis=0)[:, np.newaxis]
        centroids = np.where(
            cluster_sizes > 0, memberships.T @ points / np.maximum(cluster_sizes, 1), centroids
        )
    return centroids
