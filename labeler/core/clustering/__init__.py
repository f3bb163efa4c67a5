"""Clustering algorithms that partition a `Space` from its inputs alone.

This package works on arrays and imports only from `labeler.core`. `labeler.clustering` applies it to tables.
"""

from labeler.core.clustering.fastmap import FastMapProjection, fit_fastmap
from labeler.core.clustering.methods import (
    CLUSTERING_METHODS,
    ClusteringParameters,
    count_distinct_rows,
    partition_space,
    select_initial_rows,
)
from labeler.core.clustering.partition import Partition
from labeler.core.clustering.profiles import extend_assignment

__all__ = [
    "CLUSTERING_METHODS",
    "ClusteringParameters",
    "FastMapProjection",
    "Partition",
    "count_distinct_rows",
    "extend_assignment",
    "fit_fastmap",
    "partition_space",
    "select_initial_rows",
]
