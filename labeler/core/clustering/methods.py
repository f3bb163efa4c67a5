"""The common entry point of the methods that cluster an in-memory table."""

import warnings
from dataclasses import dataclass

import numpy as np

from labeler.core.arrays import FloatArray, IntArray
from labeler.core.clustering.embedding import Embedding
from labeler.core.clustering.partition import Partition, sample_rows
from labeler.core.clustering.pole_tree import cluster_with_pole_tree
from labeler.core.clustering.profiles import find_representative_rows
from labeler.core.clustering.sliding_window import UNBOUNDED_LENGTH, cluster_with_sliding_window
from labeler.core.space import Space

CLUSTERING_METHODS = ("poles", "kmeans", "cure", "stream")
# For a larger table, k-means is fitted to a sample of this many cells.
MAX_KMEANS_CELLS = 2_000_000


@dataclass(frozen=True)
class ClusteringParameters:
    """The settings of all methods. The field names are the keyword arguments of `labeler.cluster`."""

    stop: int = 1
    """poles: a group of fewer than twice this many rows is not bisected."""
    starts: int = 10
    """kmeans: the number of runs, of which the lowest inertia is kept."""
    centres: FloatArray | None = None
    """kmeans: the raw values of the initial centers, for a single run."""
    sample: int = 2000
    """cure: how many rows are clustered hierarchically."""
    representatives: int = 20
    """cure: how many points represent each cluster."""
    shrink: float = 0.2
    """cure: the fraction of the distance to its centroid that each representative moves."""
    window: int = UNBOUNDED_LENGTH
    """stream: how many of the latest rows are in the window."""
    last: int = UNBOUNDED_LENGTH
    """stream: the length of the window's suffix that is clustered."""


def partition_space(
    space: Space, method: str, k: int, seed: int, parameters: ClusteringParameters | None = None
) -> Partition:
    """Partition `space` into at most `k` clusters with `method`. `k` must not exceed the row count."""
    rng = np.random.default_rng(seed)
    parameters = parameters or ClusteringParameters()
    if method == "poles":
        return cluster_with_pole_tree(space, rng, k=k, min_leaf_size=parameters.stop)
    if method == "kmeans":
        return cluster_with_kmeans(
            space, k, rng, start_count=parameters.starts, initial_centers=parameters.centres
        )
    if method == "stream":
        return cluster_with_sliding_window(space, k, seed, parameters.window, parameters.last)
    # SciPy's clustering is slow to import, and most studies never use it.
    from labeler.core.clustering.cure import cluster_with_cure

    return cluster_with_cure(
        space,
        k,
        rng,
        sample_size=parameters.sample,
        representative_count=parameters.representatives,
        shrink_factor=parameters.shrink,
    )


def cluster_with_kmeans(
    space: Space,
    k: int,
    rng: np.random.Generator,
    *,
    start_count: int = 10,
    initial_centers: FloatArray | None = None,
) -> Partition:
    """Return the best of `start_count` k-means runs, or a single run from `initial_centers`.

    `initial_centers` holds rows of raw values, and the clusters keep their order.
    """
    # Importing scikit-learn takes a second, and the other methods do not need it.
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    embedding = Embedding(space.sample_values, space.symbolic, k)
    sample_size = max(MAX_KMEANS_CELLS // max(embedding.dimension_count, 20), 20 * k)
    rows = sample_rows(np.arange(len(space)), sample_size, rng)
    model = KMeans(
        k,
        init="k-means++" if initial_centers is None else embedding(initial_centers),
        n_init=start_count if initial_centers is None else 1,
        random_state=int(rng.integers(2**31)),
    )
    with warnings.catch_warnings():
        # The warning is about coincident centers. They get no rows, and are dropped below.
        warnings.simplefilter("ignore", ConvergenceWarning)
        model.fit(embedding(space.values[rows]))
    return embedding.build_partition(
        space.values, model.cluster_centers_, np.arange(k), sort_by_size=initial_centers is None
    )


def count_distinct_rows(space: Space, max_count: int) -> int:
    """Return the number of distinct rows in `space`, stopping at `max_count`."""
    distinct_rows: set[bytes] = set()
    for row in space.values:
        distinct_rows.add(row.tobytes())
        if len(distinct_rows) >= max_count:
            break
    return len(distinct_rows)


def select_initial_rows(space: Space, method: str, count: int, seed: int) -> IntArray:
    """Return the representative rows of up to `count` clusters, as a study's initial design."""
    if count < 1 or not len(space.varying_columns):
        return np.arange(0)
    partition = partition_space(space, method, count_distinct_rows(space, count), seed)
    return find_representative_rows(space, partition.assignment)
