"""Pole tree clustering: recursive bisection of the rows between two distant rows, the poles."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from labeler.core.arrays import FloatArray, IntArray
from labeler.core.clustering.partition import Partition
from labeler.core.poles import bisect_points, find_poles
from labeler.core.space import Space


@dataclass
class _PoleTreeNode:
    """An internal node with two `poles` and two `children`, or a leaf with a `cluster_index`."""

    poles: tuple[FloatArray, ...] = ()
    children: tuple[_PoleTreeNode, ...] = ()
    cluster_index: int = 0


def cluster_with_pole_tree(
    space: Space, rng: np.random.Generator, *, k: int | None = None, min_leaf_size: int = 1
) -> Partition:
    """Bisect nodes of at least `2 * min_leaf_size` rows, breadth first, until there are `k` leaves."""
    root = _PoleTreeNode()
    all_rows = np.arange(len(space))
    queue = deque([(root, all_rows, space.points(all_rows))])
    leaves: list[tuple[_PoleTreeNode, IntArray]] = []
    while queue:
        node, rows, points = queue.popleft()
        if len(rows) < 2 * min_leaf_size or len(leaves) + len(queue) + 1 == k:
            leaves.append((node, rows))
            continue
        node.poles = tuple(points[list(find_poles(space, points, rng))])
        node.children = (_PoleTreeNode(), _PoleTreeNode())
        for child, indices in zip(node.children, bisect_points(space, points, *node.poles), strict=True):
            queue.append((child, rows[indices], points.take(indices, axis=0)))
    assignment = np.empty(len(space), dtype=np.int64)
    for cluster_index, (node, rows) in enumerate(leaves):
        node.cluster_index = cluster_index
        assignment[rows] = cluster_index
    return Partition(assignment, lambda values: _assign_points(space, root, space.scale_values(values)))


def _assign_points(space: Space, node: _PoleTreeNode, points: FloatArray) -> IntArray:
    """Return the cluster index of each of `points`, following the nearer pole from `node` to a leaf."""
    assignment = np.full(len(points), node.cluster_index)
    if node.children and len(points):
        left_distances, right_distances = (space.distances(points, pole) for pole in node.poles)
        masks = (left_distances <= right_distances, left_distances > right_distances)
        for child, mask in zip(node.children, masks, strict=True):
            assignment[mask] = _assign_points(space, child, points[mask])
    return assignment
