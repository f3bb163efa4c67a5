"""The result type of the clustering methods, and row selection helpers."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from labeler.core.arrays import FloatArray, IntArray

type ClusterAssigner = Callable[[FloatArray], IntArray]


class Partition(NamedTuple):
    """An assignment of rows to clusters, with a function that assigns new rows."""

    assignment: IntArray
    """The 0-based cluster index of each row. No cluster is empty."""
    assign_rows: ClusterAssigner
    """Maps the raw values of new rows to their cluster indices."""


def list_cluster_members(assignment: IntArray) -> list[IntArray]:
    """Return the sorted row indices of each cluster in `assignment`."""
    return np.split(np.argsort(assignment, kind="stable"), np.cumsum(np.bincount(assignment))[:-1])


def sample_rows(rows: IntArray, max_count: int, rng: np.random.Generator) -> IntArray:
    """Return a random sample of at most `max_count` of `rows`, in their original order."""
    if len(rows) <= max_count:
        return rows
    return rows[np.sort(rng.choice(len(rows), max_count, replace=False))]
