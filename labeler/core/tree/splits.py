"""The search for the split that best separates a target."""

from typing import NamedTuple

import numpy as np

from labeler.core.arrays import BoolArray, FloatArray, IntArray

# Scores this close, as a fraction of the parent's impurity, differ only by rounding.
IMPURITY_TOLERANCE = 1e-7
# Columns are searched in blocks of about this many running totals, to bound memory.
MAX_BLOCK_CELLS = 1_000_000
# The rarer classes of a target are merged into one. A tree has fewer leaves than this.
MAX_CLASS_COUNT = 24


class TreeSplit(NamedTuple):
    """The test `x == value` on a categorical column or `x <= value` on a numeric one. NaN passes."""

    column: int
    value: float
    is_categorical: bool

    def match_cells(self, cells: FloatArray) -> BoolArray:
        """Return a mask of the `cells`, taken from `column`, that take the true branch."""
        if self.is_categorical:
            is_match: BoolArray = (cells == self.value) | np.isnan(cells)
            return is_match
        return ~(cells > self.value)


def compute_impurity(targets: FloatArray, is_categorical: bool = False) -> float:
    """Return the sample standard deviation of `targets`, or their entropy in bits if `is_categorical`."""
    if is_categorical:
        counts = np.unique(targets, return_counts=True)[1].astype(float)
        return float(_compute_entropy(counts[:, None], np.array([len(targets)]))[0])
    return float(targets.std(ddof=1)) if len(targets) > 1 else 0.0


class CandidateSplits(NamedTuple):
    """Parallel arrays with one entry per split, ordered by column and then by value."""

    columns: IntArray
    values: FloatArray
    relative_impurities: FloatArray
    """The size-weighted impurity of the two sides, as a fraction of the parent's impurity."""

    def compute_column_minima(self, column_count: int) -> FloatArray:
        """Return each column's lowest relative impurity, or 1 if it has no split."""
        minima = np.ones(column_count)
        np.minimum.at(minima, self.columns, self.relative_impurities)
        return minima

    def get_split(self, index: int, categorical_mask: BoolArray) -> TreeSplit:
        """Return the split at `index`. `categorical_mask` marks the categorical columns."""
        column = int(self.columns[index])
        return TreeSplit(column, float(self.values[index]), bool(categorical_mask[column]))


def find_best_split(
    values: FloatArray,
    categorical_mask: BoolArray,
    targets: FloatArray,
    *,
    is_classification: bool = False,
    min_leaf_size: int = 3,
) -> TreeSplit | None:
    """Return the split of `values` with the lowest impurity of `targets`, or None if none lowers it.

    A tie goes to the earliest column.
    """
    splits = find_candidate_splits(
        values, categorical_mask, targets, is_classification=is_classification, min_leaf_size=min_leaf_size
    )
    if not len(splits.relative_impurities):
        return None
    is_best = splits.relative_impurities <= splits.relative_impurities.min() + IMPURITY_TOLERANCE
    return splits.get_split(int(np.argmax(is_best)), categorical_mask)


def find_candidate_splits(
    values: FloatArray,
    categorical_mask: BoolArray,
    targets: FloatArray,
    *,
    is_classification: bool = False,
    min_leaf_size: int = 3,
    require_gain: bool = True,
) -> CandidateSplits:
    """Return every split of `values` that leaves at least `min_leaf_size` rows on each side.

    `categorical_mask` marks the categorical columns. With `require_gain`, a split must also lower the
    impurity of `targets`.
    """
    if len(targets) < 2 * min_leaf_size or not values.size or targets.min() == targets.max():
        return CandidateSplits(np.arange(0), np.empty(0), np.empty(0))
    statistics = _compute_sufficient_statistics(targets, is_classification)
    impurity_function = _compute_entropy if is_classification else _compute_deviation
    total = statistics.sum(axis=1, keepdims=True)
    row_count = len(targets)
    parent_impurity = row_count * impurity_function(total, np.array([row_count]))
    blocks = []
    block_width = max(1, MAX_BLOCK_CELLS // statistics.size)
    for start in range(0, values.shape[1], block_width):
        block = slice(start, start + block_width)
        columns, split_values, sizes, sums = _enumerate_splits(
            values[:, block], categorical_mask[block], statistics, min_leaf_size
        )
        scores = (
            sizes * impurity_function(sums, sizes)
            + (row_count - sizes) * impurity_function(total - sums, row_count - sizes)
        ) / parent_impurity
        is_accepted = scores < (1 - IMPURITY_TOLERANCE if require_gain else np.inf)
        blocks.append((start + columns[is_accepted], split_values[is_accepted], scores[is_accepted]))
    return CandidateSplits._make(map(np.concatenate, zip(*blocks, strict=True)))


def standardize_targets(targets: FloatArray) -> FloatArray:
    """Return `targets`, which must not all be equal, with mean 0 and sample standard deviation 1.

    They are scaled first, so that no square overflows or cancels.
    """
    centered = targets - targets.sum() / len(targets)
    centered /= np.abs(centered).max()
    standardized: FloatArray = centered / np.sqrt(centered @ centered / (len(targets) - 1))
    return standardized


def _compute_sufficient_statistics(targets: FloatArray, is_categorical: bool) -> FloatArray:
    """Return one column per target, whose sums over a subset determine its impurity."""
    if is_categorical:
        codes, counts = np.unique(targets, return_counts=True)
        indicators: BoolArray = codes[np.argsort(-counts, kind="stable")[:MAX_CLASS_COUNT], None] == targets
        if len(codes) > MAX_CLASS_COUNT:
            indicators = np.vstack([indicators, ~indicators.any(axis=0)])
        return indicators.astype(float)
    standardized = standardize_targets(targets)
    return np.array([standardized, standardized * standardized])


def _enumerate_splits(
    values: FloatArray, categorical_mask: BoolArray, statistics: FloatArray, min_leaf_size: int
) -> tuple[IntArray, FloatArray, IntArray, FloatArray]:
    """Return each allowed split's column and value, and its true branch's size and sums of `statistics`.

    One sorted pass over each column finds them all.
    """
    row_count = len(values)
    cells = np.ascontiguousarray(np.where(np.isnan(values), -np.inf, values).T)
    order = cells.argsort(axis=1)
    cells.sort(axis=1)
    cumulative_sums = np.zeros((len(statistics), len(cells), row_count + 1))
    statistics.take(order, axis=1).cumsum(axis=2, out=cumulative_sums[:, :, 1:])

    is_run_end = cells > -np.inf
    missing_counts = row_count - is_run_end.sum(axis=1)
    is_run_end[:, :-1] &= cells[:, :-1] != cells[:, 1:]
    columns, ends = np.nonzero(is_run_end)
    ends = ends + 1
    # Missing cells sort first. A category's true branch omits the runs between them and its own run.
    gap_starts = missing_counts[columns]
    gap_ends = gap_starts.copy()
    np.copyto(gap_ends[1:], ends[:-1], where=categorical_mask[columns[1:]] & (columns[1:] == columns[:-1]))
    sizes = ends - (gap_ends - gap_starts)

    is_allowed = (sizes >= min_leaf_size) & (row_count - sizes >= min_leaf_size)
    columns = columns[is_allowed]
    ends = ends[is_allowed]
    sizes = sizes[is_allowed]
    sums = cumulative_sums[:, columns, ends]
    if categorical_mask.any():
        sums -= (
            cumulative_sums[:, columns, gap_ends[is_allowed]]
            - cumulative_sums[:, columns, gap_starts[is_allowed]]
        )
    return columns, cells[columns, ends - 1], sizes, sums


def _compute_deviation(sums: FloatArray, sizes: IntArray) -> FloatArray:
    """Return sample standard deviations from `sums` of values (row 0) and of squares (row 1)."""
    squares: FloatArray = np.maximum(sums[1] - sums[0] ** 2 / sizes, 0.0)
    return np.sqrt(squares / np.maximum(sizes - 1, 1))


def _compute_entropy(counts: FloatArray, sizes: IntArray) -> FloatArray:
    """Return the entropy in bits of each column of class `counts`, whose totals are `sizes`."""
    bits: FloatArray = np.log2(sizes) - (counts * np.log2(np.maximum(counts, 1.0))).sum(axis=0) / sizes
    return bits
