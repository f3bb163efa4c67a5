"""Euclidean embedding of rows with numeric and categorical columns, for methods that compute means."""

import numpy as np

from labeler.core.arrays import BoolArray, FloatArray, IntArray
from labeler.core.clustering.partition import Partition

# Less frequent categories use one common indicator, as do categories that are not in the sample.
MAX_CATEGORY_COUNT = 50
# With this value two categories are at distance 1, like the ends of a numeric range.
INDICATOR_VALUE = 0.5**0.5
# A column has drifted if over `DRIFT_ROW_FRACTION` of its values are over this many spans from the mean.
DRIFT_SPAN_COUNT = 5
DRIFT_ROW_FRACTION = 0.1
MAX_BLOCK_CELLS = 500_000


class Embedding:
    """A callable that scales numbers to about 0..1 and one-hot encodes categories, fitted to `sample`.

    The scaling is linear, so a mean can be converted back to the original units. A missing number is
    imputed with its column's mean, and a missing category sets no indicator.
    """

    def __init__(self, sample: FloatArray, is_categorical: BoolArray, k: int = 0) -> None:
        self._numeric_columns = np.flatnonzero(~is_categorical)
        scales = np.array(
            [_compute_low_span_and_mean(sample[:, column]) for column in self._numeric_columns]
        ).reshape(-1, 3)
        self._low, self._span, self._mean = scales.T
        self._category_codes = {
            int(column): _find_frequent_codes(sample[:, column], max(MAX_CATEGORY_COUNT, k))
            for column in np.flatnonzero(is_categorical)
        }
        self.dimension_count = len(self._numeric_columns) + sum(
            len(codes) + 1 for codes in self._category_codes.values()
        )

    def __call__(self, values: FloatArray) -> FloatArray:
        numbers = values[:, self._numeric_columns]
        blocks = [(np.where(np.isnan(numbers), self._mean, numbers) - self._low) / self._span]
        for column, codes in self._category_codes.items():
            cells = values[:, column]
            is_listed = cells[:, None] == codes
            is_other = ~is_listed.any(axis=1) & ~np.isnan(cells)
            blocks.append(np.column_stack([is_listed, is_other]) * INDICATOR_VALUE)
        return np.hstack(blocks)

    def decode_vectors(self, vectors: FloatArray) -> FloatArray:
        """Return the raw values of the centroids `vectors`.

        A categorical column gets its modal category, or NaN if that has no indicator of its own.
        """
        values = np.empty((len(vectors), len(self._numeric_columns) + len(self._category_codes)))
        start = len(self._numeric_columns)
        values[:, self._numeric_columns] = vectors[:, :start] * self._span + self._low
        for column, codes in self._category_codes.items():
            indicators = vectors[:, start : start + len(codes) + 1]
            modal_codes = np.append(codes, np.nan)[indicators.argmax(axis=1)]
            values[:, column] = np.where(indicators.any(axis=1), modal_codes, np.nan)
            start += len(codes) + 1
        return values

    def find_drifted_columns(self, values: FloatArray) -> IntArray:
        """Return the indices of the numeric columns in which `values` have drifted from the sample."""
        deviations = np.abs((values[:, self._numeric_columns] - self._mean) / self._span)
        return self._numeric_columns[
            np.flatnonzero((deviations > DRIFT_SPAN_COUNT).mean(axis=0) > DRIFT_ROW_FRACTION)
        ]

    def assign_to_anchors(self, values: FloatArray, anchors: FloatArray) -> IntArray:
        """Return, for each row of raw `values`, the index of the nearest of the vectors `anchors`."""
        anchor_indices = np.empty(len(values), dtype=np.int64)
        block_size = max(1, MAX_BLOCK_CELLS // max(self.dimension_count, len(anchors)))
        for start in range(0, len(values), block_size):
            block = slice(start, start + block_size)
            anchor_indices[block] = find_nearest_anchors(self(values[block]), anchors)
        return anchor_indices

    def build_partition(
        self, values: FloatArray, anchors: FloatArray, anchor_clusters: IntArray, sort_by_size: bool = True
    ) -> Partition:
        """Assign each row of `values` to the cluster of its nearest anchor, and drop empty clusters.

        `anchor_clusters` holds each anchor's cluster. `sort_by_size` renumbers the clusters, largest first.
        """
        assignment = anchor_clusters[self.assign_to_anchors(values, anchors)]
        sizes = np.bincount(assignment, minlength=anchor_clusters.max() + 1)
        sort_keys = -sizes if sort_by_size else sizes == 0
        new_indices = np.argsort(np.argsort(sort_keys, kind="stable"))
        is_retained = sizes[anchor_clusters] > 0
        anchors = anchors[is_retained]
        clusters = new_indices[anchor_clusters[is_retained]]
        return Partition(
            new_indices[assignment], lambda rows: clusters[self.assign_to_anchors(rows, anchors)]
        )


def find_nearest_anchors(vectors: FloatArray, anchors: FloatArray) -> IntArray:
    """Return, for each of `vectors`, the index of the nearest of `anchors`."""
    # Measuring from an anchor keeps the products small when all the vectors are far from zero.
    origin = anchors[0]
    anchors = anchors - origin
    scores = (vectors - origin) @ anchors.T
    scores -= 0.5 * np.einsum("ij,ij->i", anchors, anchors)
    anchor_indices: IntArray = scores.argmax(axis=1)
    return anchor_indices


def compute_squared_distances(vectors: FloatArray, others: FloatArray) -> FloatArray:
    """Return the squared distances from `vectors` to `others`: a single vector, or one per row."""
    differences = vectors - others
    squared_distances: FloatArray = np.einsum("ij,ij->i", differences, differences)
    return squared_distances


def _compute_low_span_and_mean(cells: FloatArray) -> tuple[float, float, float]:
    """Return the lower bound, span and mean of `cells`. The span excludes 1% at each end."""
    known_values = np.sort(cells[~np.isnan(cells)])
    if not len(known_values):
        return 0.0, 1.0, 0.0
    trim_count = len(known_values) // 100
    low = known_values[trim_count]
    trimmed_span = known_values[-1 - trim_count] - low
    span = trimmed_span or (known_values[-1] - known_values[0]) or abs(low) or 1.0
    return low, span, known_values.mean()


def _find_frequent_codes(cells: FloatArray, max_count: int) -> FloatArray:
    """Return up to `max_count` category codes of `cells`, most frequent first."""
    codes, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
    return codes[np.argsort(-counts, kind="stable")[:max_count]]
