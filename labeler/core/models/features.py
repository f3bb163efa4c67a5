"""Feature selection for the Gaussian process, and the encoding of rows as its points."""

from dataclasses import dataclass

import numpy as np

from labeler.core.arrays import BoolArray, Float32Array, FloatArray, IntArray
from labeler.core.models.kernel import compute_input_distances
from labeler.core.space import Space

MAX_FEATURE_COUNT = 48
# The number of random rows from which the table's density is estimated.
DENSITY_SAMPLE_SIZE = 128


@dataclass(frozen=True)
class FeatureSet:
    """The columns of `space` that a model uses."""

    space: Space
    column_indices: IntArray

    @classmethod
    def from_rows(cls, space: Space, rows: IntArray, targets: FloatArray) -> FeatureSet:
        """Select all varying columns or, in a wide table, those most correlated with `targets` at `rows`."""
        return cls.from_values(space, space.values[rows], targets)

    @classmethod
    def from_values(cls, space: Space, values: FloatArray, targets: FloatArray) -> FeatureSet:
        """Select columns as `from_rows` does, for rows of raw `values`."""
        columns = space.varying_columns
        if len(columns) > MAX_FEATURE_COUNT:
            scores = _compute_explained_sums_of_squares(values[:, columns], space.symbolic[columns], targets)
            columns = np.sort(columns[np.argsort(-scores, kind="stable")[:MAX_FEATURE_COUNT]])
        return cls(space, columns)

    @property
    def categorical_mask(self) -> BoolArray:
        return self.space.symbolic[self.column_indices]

    def encode_rows(self, rows: IntArray) -> Float32Array:
        """Return the points of `rows`, of shape (feature count, row count)."""
        return self.space.compute_row_ranks(rows, self.column_indices)

    def encode_values(self, values: FloatArray) -> Float32Array:
        """Return the points of rows of raw `values`, which need not be in the table."""
        return self.space.compute_value_ranks(values[:, self.column_indices], self.column_indices)

    def compute_density_weights(self, points: Float32Array) -> FloatArray:
        """Return a weight for each of `points` that grows with the fraction of rows nearest to that point.

        The mean weight is 1.25.
        """
        # The seed is fixed, so that the weights change only when the labels do.
        sample = self.encode_rows(
            np.random.default_rng(0).integers(len(self.space), size=DENSITY_SAMPLE_SIZE)
        )
        squared_distances = (compute_input_distances(self.categorical_mask, points, sample) ** 2).sum(axis=0)
        nearest_indices = squared_distances.reshape(-1, DENSITY_SAMPLE_SIZE).argmin(axis=0)
        point_count = points.shape[1]
        fractions = np.bincount(nearest_indices, minlength=point_count) / DENSITY_SAMPLE_SIZE
        weights: FloatArray = 0.25 + fractions * point_count
        return weights


def _compute_explained_sums_of_squares(
    values: FloatArray, categorical_mask: BoolArray, targets: FloatArray
) -> FloatArray:
    """Return the sum of squares of `targets` that a linear fit to each column of `values` explains.

    A numeric column is encoded as its dense ranks, and a categorical one as the indicator of the category of
    the row with the lowest target.
    """
    order = np.argsort(values, axis=0, kind="stable")
    sorted_values = np.take_along_axis(values, order, axis=0)
    is_increase = np.diff(sorted_values, axis=0, prepend=sorted_values[:1]) > 0
    ranks = np.empty(values.shape)
    np.put_along_axis(ranks, order, np.cumsum(is_increase, axis=0), axis=0)
    ranks = np.where(categorical_mask, values == values[np.argmin(targets)], ranks)
    ranks -= ranks.mean(axis=0)
    explained_squares: FloatArray = (targets @ ranks) ** 2 / np.maximum((ranks**2).sum(axis=0), 1e-9)
    return explained_squares
