"""CURE: clusters of any shape, represented by scattered points (Guha, Rastogi and Shim, 1998)."""

import heapq

import numpy as np
from scipy.cluster.hierarchy import ClusterNode, linkage, to_tree
from scipy.spatial.distance import pdist, squareform

from labeler.core.arrays import FloatArray, IntArray
from labeler.core.clustering.embedding import Embedding, compute_squared_distances
from labeler.core.clustering.partition import Partition, sample_rows
from labeler.core.space import Space

# This fraction of the sample, its most isolated points, is excluded so that it cannot bridge two clusters.
OUTLIER_FRACTION = 0.15
# Isolation is the distance to the neighbor of this rank.
NEIGHBOR_COUNT = 10
# A branch of the hierarchy is a cluster if it holds this fraction of an average cluster's points.
MIN_CLUSTER_FRACTION = 0.15


def cluster_with_cure(
    space: Space,
    k: int,
    rng: np.random.Generator,
    *,
    sample_size: int,
    representative_count: int,
    shrink_factor: float,
) -> Partition:
    """Cluster a sample of `space`, and assign every row to the cluster of its nearest representative."""
    embedding = Embedding(space.sample_values, space.symbolic, k)
    rows = sample_rows(np.arange(len(space)), max(sample_size, k), rng)
    vectors = embedding(space.values[rows])
    representatives = [
        _select_representatives(vectors[members], representative_count, shrink_factor)
        for members in _cluster_hierarchically(vectors, k)
    ]
    cluster_indices = np.repeat(np.arange(len(representatives)), [len(points) for points in representatives])
    return embedding.build_partition(space.values, np.vstack(representatives), cluster_indices)


def _cluster_hierarchically(vectors: FloatArray, k: int) -> list[IntArray]:
    """Return the member indices of up to `k` clusters of `vectors`.

    Single linkage is used, without the outliers, if it gives `k` clusters. Otherwise Ward's linkage is used.
    """
    if k == 1:
        return [np.arange(len(vectors))]
    distances = squareform(pdist(vectors))
    inliers = _find_inliers(distances, k)
    linkage_matrix = linkage(squareform(distances[np.ix_(inliers, inliers)], checks=False), "single")
    min_size = max(2, round(MIN_CLUSTER_FRACTION * len(inliers) / k))
    clusters = _split_dendrogram(linkage_matrix, k, min_size)
    if len(clusters) == k:
        return [inliers[members] for members in clusters]
    # Without k dense regions, as on a uniform grid, single linkage gives one large cluster and tiny others.
    return _split_dendrogram(linkage(squareform(distances, checks=False), "ward"), k, min_size=1)


def _find_inliers(distances: FloatArray, k: int) -> IntArray:
    """Return the indices of the points that are not outliers. A small sample keeps all its points."""
    if len(distances) < 3 * NEIGHBOR_COUNT * k:
        return np.arange(len(distances))
    neighbor_distances = np.partition(distances, NEIGHBOR_COUNT, axis=1)[:, NEIGHBOR_COUNT]
    return np.flatnonzero(neighbor_distances <= np.quantile(neighbor_distances, 1 - OUTLIER_FRACTION))


def _split_dendrogram(linkage_matrix: FloatArray, k: int, min_size: int) -> list[IntArray]:
    """Return the point indices of up to `k` branches, by undoing the last merges of `linkage_matrix`.

    A split counts only if both of its branches have at least `min_size` points.
    """
    root, nodes = to_tree(linkage_matrix, rd=True)
    # Each entry holds the negated ID of a branch's next merge to undo, and the branch's original root.
    heap = [(-root.id, root)]
    indivisible_branches: list[ClusterNode] = []
    while heap and len(heap) + len(indivisible_branches) < k:
        negated_id, branch = heapq.heappop(heap)
        node = nodes[-negated_id]
        children = [child for child in (node.left, node.right) if node.dist > 0 and child.count >= min_size]
        if not children:
            indivisible_branches.append(branch)
        for child in children:
            heapq.heappush(heap, (-child.id, child if len(children) == 2 else branch))
    branches = indivisible_branches + [branch for _, branch in heap]
    return [np.array(branch.pre_order()) for branch in branches]


def _select_representatives(vectors: FloatArray, count: int, shrink_factor: float) -> FloatArray:
    """Return up to `count` well-scattered `vectors`, each moved toward the centroid by `shrink_factor`."""
    centroid = vectors.mean(axis=0)
    indices = [compute_squared_distances(vectors, centroid).argmax()]
    min_distances = compute_squared_distances(vectors, vectors[indices[0]])
    while len(indices) < count and min_distances.max() > 0:
        indices.append(min_distances.argmax())
        min_distances = np.minimum(min_distances, compute_squared_distances(vectors, vectors[indices[-1]]))
    representatives: FloatArray = vectors[indices] + shrink_factor * (centroid - vectors[indices])
    return representatives
