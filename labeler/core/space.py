"""The candidates' inputs, and the distances between them."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from labeler.core.arrays import BoolArray, Float32Array, FloatArray, IntArray

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from labeler.core.text.vectors import Vocabulary

# With this slope, the logistic function approximates the standard normal CDF.
LOGISTIC_SLOPE = 1.7
# Column statistics come from at most this many cells, which bounds the time to open a huge table.
MAX_SAMPLE_CELLS = 500_000
# A table of at most this many cells caches the ranks of all its rows.
MAX_CACHED_RANK_CELLS = 1_000_000
# A column's ranks are interpolated between at most this many of its distinct values.
MAX_RANK_KNOTS = 256
# Distances are computed in blocks of about this many cells, to bound memory.
MAX_BLOCK_CELLS = 500_000
# The weight of a number's rank among the rows. Its rank among the distinct values has the remaining weight.
ROW_RANK_WEIGHT = 0.4


def compute_logistic(z: FloatArray) -> FloatArray:
    """Return `1 / (1 + exp(-1.7 * z))`, without overflow for any `z`."""
    return np.exp(-np.logaddexp(0.0, -LOGISTIC_SLOPE * z))


class Space:
    """A matrix of `values` with a row for each candidate and a column for each input.

    `symbolic` masks the categorical columns, which hold integer codes from 0. A missing value is NaN.
    """

    is_open = False
    """Whether this is an `OpenSpace`."""

    def __init__(
        self,
        values: FloatArray,
        symbolic: BoolArray,
        tfidf_matrix: csr_array | None = None,
        latent_column_count: int = 0,
        vocabulary: Vocabulary | None = None,
    ) -> None:
        self.values = values
        self.symbolic = symbolic
        self.tfidf_matrix = tfidf_matrix
        """The TF-IDF vector of each row's free text, of unit norm or empty. None without free text."""
        self.vocabulary = vocabulary
        """Encodes other text as a row of `tfidf_matrix`."""
        self.input_column_count = values.shape[1] - latent_column_count
        """The number of the user's input columns. The rest are unnamed latent components of the free text."""
        self.cache: dict[object, Any] = {}
        """Holds what an aim derives from the inputs alone. It lasts as long as the study is open."""
        self._rank_knots: dict[int, tuple[FloatArray, FloatArray, float]] = {}

    def __len__(self) -> int:
        return len(self.values)

    def select_rows(self, rows: IntArray) -> Space:
        """Return a new space that has only `rows`."""
        tfidf_matrix = None if self.tfidf_matrix is None else self.tfidf_matrix[rows]
        latent_column_count = self.values.shape[1] - self.input_column_count
        return Space(self.values[rows], self.symbolic, tfidf_matrix, latent_column_count, self.vocabulary)

    @cached_property
    def sample_values(self) -> FloatArray:
        """The rows that column statistics are computed from: all of them, unless the table is huge."""
        sample_size = max(1000, MAX_SAMPLE_CELLS // max(self.values.shape[1], 20))
        if len(self) <= sample_size:
            return self.values
        # A fixed seed, not a stride, which would miss the fast-changing columns of a grid.
        rows = np.random.default_rng(0).choice(len(self), sample_size, replace=False)
        return self.values[np.sort(rows)]

    @cached_property
    def varying_columns(self) -> IntArray:
        """The indices of the columns that are not constant. The others carry no information."""
        if not len(self):
            return np.arange(0)
        is_varying = _compute_varying_mask(self.sample_values)
        is_varying[~is_varying] = _compute_varying_mask(self.values[:, ~is_varying])
        return np.flatnonzero(is_varying)

    @cached_property
    def _moments(self) -> tuple[FloatArray, FloatArray]:
        """The mean and standard deviation of each varying column. A deviation of 0 is replaced by 1."""
        sample = self.sample_values[:, self.varying_columns]
        known_counts = np.count_nonzero(~np.isnan(sample), axis=0)
        means = np.nansum(sample, axis=0) / np.maximum(known_counts, 1)
        deviations = np.sqrt(np.nansum((sample - means) ** 2, axis=0) / np.maximum(known_counts - 1, 1))
        return means, np.where(deviations > 0, deviations, 1.0)

    def scale_values(self, values: FloatArray) -> FloatArray:
        """Return the raw rows `values` as points: the varying columns, with numbers mapped to [0, 1]."""
        means, deviations = self._moments
        varying_values = values[:, self.varying_columns]
        scaled_values = 0.5 + 0.5 * np.tanh((varying_values - means) * (LOGISTIC_SLOPE / 2 / deviations))
        return np.where(self.symbolic[self.varying_columns], varying_values, scaled_values)

    def points(self, rows: IntArray) -> FloatArray:
        """Return the scaled values of `rows`, as `distances` takes them."""
        return self.scale_values(self.values[rows])

    def distances(self, points: FloatArray, point: FloatArray) -> FloatArray:
        """Return the distance from each of `points` to `point`: the root mean square column difference.

        A missing value is taken to be as far as possible from the value that it is compared with.
        """
        is_categorical = self.symbolic[self.varying_columns]
        # Different codes are at least 1 apart, so capping at 1 compares categorical columns too.
        differences = np.minimum(np.abs(points - point), 1.0)
        is_missing = np.isnan(differences)
        if is_missing.any():
            known_values = np.fmax(points, point)
            max_differences = np.where(
                is_categorical | np.isnan(known_values), 1.0, np.maximum(known_values, 1 - known_values)
            )
            differences = np.where(is_missing, max_differences, differences)
        squared_sums: FloatArray = np.einsum("ij,ij->i", differences, differences)
        return np.sqrt(squared_sums / max(len(is_categorical), 1))

    def compute_row_ranks(self, rows: IntArray, columns: IntArray) -> Float32Array:
        """Return the rank of each number in its column, from 0 to 1, with shape (`columns`, `rows`).

        A missing number takes the median's rank. A category keeps its code, and a missing category is -1.
        """
        if self.values.size <= MAX_CACHED_RANK_CELLS:
            return self._all_ranks.take(rows, axis=1)[columns]
        return self.compute_value_ranks(self.values[np.ix_(rows, columns)], columns)

    @cached_property
    def _all_ranks(self) -> Float32Array:
        return self.compute_value_ranks(self.values, np.arange(self.values.shape[1]))

    def compute_value_ranks(self, values: FloatArray, columns: IntArray) -> Float32Array:
        """Return ranks like `compute_row_ranks` for raw `values` in `columns`, in the table or not."""
        ranks = np.empty(values.shape[::-1], dtype=np.float32)
        for column_ranks, cells, column in zip(ranks, values.T, columns.tolist(), strict=True):
            if self.symbolic[column]:
                column_ranks[:] = np.where(np.isnan(cells), -1, cells)
                continue
            if column not in self._rank_knots:
                self._rank_knots[column] = _compute_rank_knots(self.sample_values[:, column])
            knot_values, knot_ranks, median = self._rank_knots[column]
            column_ranks[:] = np.interp(np.where(np.isnan(cells), median, cells), knot_values, knot_ranks)
        return ranks


def sort_by_distance(space: Space, rows: IntArray, origin_row: int) -> IntArray:
    """Return `rows` in ascending order of their distance from `origin_row`."""
    point = space.points(np.array([origin_row]))[0]
    blocks = np.array_split(rows, len(rows) * len(point) // MAX_BLOCK_CELLS + 1)
    distances = np.concatenate([space.distances(space.points(block), point) for block in blocks])
    return rows[np.argsort(distances, kind="stable")]


def _compute_varying_mask(values: FloatArray) -> BoolArray:
    """Return a mask of the columns of `values` that are not constant, ignoring NaN."""
    is_varying: BoolArray = np.fmin.reduce(values, axis=0) < np.fmax.reduce(values, axis=0)
    return is_varying


def _compute_rank_knots(cells: FloatArray) -> tuple[FloatArray, FloatArray, float]:
    """Return up to `MAX_RANK_KNOTS` distinct values of `cells`, their ranks from 0 to 1, and the median."""
    sorted_values = np.sort(cells[~np.isnan(cells)])
    if not len(sorted_values):
        return np.zeros(1), np.zeros(1), 0.0
    run_starts = np.flatnonzero(np.append(True, sorted_values[1:] > sorted_values[:-1]))
    level_count = len(run_starts)
    # Twice the midpoint of each run of equal values. The normalization cancels the factor.
    midranks = run_starts + np.append(run_starts[1:], len(sorted_values))
    row_ranks = (midranks - midranks[0]) / max(midranks[-1] - midranks[0], 1)
    ranks = ROW_RANK_WEIGHT * row_ranks + (1 - ROW_RANK_WEIGHT) * np.linspace(0, 1, level_count)
    knot_indices = np.linspace(0, level_count - 1, min(level_count, MAX_RANK_KNOTS)).round().astype(np.int64)
    median = float(sorted_values[len(sorted_values) // 2])
    return sorted_values[run_starts[knot_indices]], ranks[knot_indices], median
