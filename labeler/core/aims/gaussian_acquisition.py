"""Candidate subsampling for acquisition functions under a Gaussian process, which bounds their cost."""

from typing import override

import numpy as np

from labeler.core.aims.base import Acquisition
from labeler.core.aims.incumbent import find_incumbent
from labeler.core.arrays import IntArray
from labeler.core.models.features import FeatureSet
from labeler.core.models.gaussian_process import Posterior
from labeler.core.space import Space

# The number of leading rows that are always evaluated, and of the latest pending rows that are fantasized.
TOP_ROW_COUNT = 64
# The cost limit for one question. Evaluating a row costs about the label count times the input count.
MAX_EVALUATION_COST = 12_000_000
# The number of the incumbent's neighbors that are added to a sample of a huge table.
NEIGHBOR_COUNT = 1000
# Each step of the neighbor search keeps this fraction of the rows, by a quantile estimated from a sample.
NEIGHBOR_QUANTILE = 1 / 3
QUANTILE_SAMPLE_SIZE = 256


class GaussianAcquisition(Acquisition):
    """An acquisition function of a Gaussian process. A subclass sets `features` and `posterior`."""

    features: FeatureSet
    posterior: Posterior

    @property
    def recent_pending_rows(self) -> IntArray:
        return np.array(self.problem.pending[-TOP_ROW_COUNT:], dtype=np.int64)

    @override
    def subsample_candidates(self, rows: IntArray) -> IntArray:
        """Return the first `TOP_ROW_COUNT` of `rows`, and a sample of the rest within the cost limit."""
        max_count = compute_max_candidate_count(self.posterior)
        if len(rows) <= max_count:
            return rows
        rng = self.problem.create_rng("afford", self.problem.question_index)
        sampled_rows = rng.choice(rows[TOP_ROW_COUNT:], max_count - TOP_ROW_COUNT, replace=False)
        return np.append(rows[:TOP_ROW_COUNT], sampled_rows)

    @override
    def find_incumbent_neighbors(self) -> IntArray:
        rng = self.problem.create_rng("neighbours", self.problem.question_index)
        incumbent = find_incumbent(self.problem)
        return find_neighbors_by_ard_weight(self.features, self.posterior, incumbent, NEIGHBOR_COUNT, rng)


def compute_max_candidate_count(posterior: Posterior) -> int:
    """Return the number of rows that one question may evaluate under `posterior`."""
    input_count, label_count = posterior.points.shape
    return int(max(MAX_EVALUATION_COST // (label_count * (input_count + 10)), 2 * TOP_ROW_COUNT))


def find_neighbors_by_ard_weight(
    features: FeatureSet, posterior: Posterior, row: int, max_count: int, rng: np.random.Generator
) -> IntArray:
    """Return at most `max_count` neighbors of `row` in the inputs with the highest ARD weights."""
    columns = features.column_indices[np.argsort(-posterior.kernel.ard_weights, kind="stable")]
    return find_approximate_neighbors(features.space, row, columns, max_count, rng)


def find_approximate_neighbors(
    space: Space, row: int, columns: IntArray, max_count: int, rng: np.random.Generator
) -> IntArray:
    """Return at most `max_count` rows near `row`, by filtering on each of `columns` in the given order.

    A numeric column keeps about the nearest third of the remaining rows, and a categorical column keeps those
    with the category of `row`. If too many remain after three passes over `columns`, a sample is returned.
    """
    rows = np.arange(len(space))
    for column in np.tile(columns, 3).tolist():
        if len(rows) <= max_count:
            return rows
        value = space.values[row, column]
        cells = space.values[:, column]
        distances = np.abs((cells if len(rows) == len(cells) else cells[rows]) - value)
        sample = np.sort(distances[rng.integers(len(distances), size=QUANTILE_SAMPLE_SIZE)])
        radius = 0.0 if space.symbolic[column] else sample[int(QUANTILE_SAMPLE_SIZE * NEIGHBOR_QUANTILE)]
        if not np.isnan(value + radius):
            rows = rows.compress(distances <= radius)
    return rng.choice(rows, min(max_count, len(rows)), replace=False)
