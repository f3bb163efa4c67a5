"""Outliers at a goal's bad end, by the ratio of a gap to the range of the other values (Dixon's test)."""

import numpy as np

from labeler.core.arrays import BoolArray, FloatArray

# Up to this many values, or this fraction of them if that is more, can be outliers together.
MAX_GROUP_SIZE = 2
MAX_GROUP_FRACTION = 0.1


def find_high_outliers(values: FloatArray, min_gap_ratios: FloatArray | float) -> BoolArray:
    """Return a mask of the smallest group of highest `values` that a wide gap separates from the others.

    The gap must exceed the range of the others times each member's entry in `min_gap_ratios`. The others
    must be a majority and must not all be equal. NaN is ignored.
    """
    mask = np.zeros(len(values), dtype=bool)
    known_indices = np.flatnonzero(~np.isnan(values))
    known_values = values[known_indices]
    max_group_size = max(MAX_GROUP_SIZE, int(MAX_GROUP_FRACTION * len(known_values)))
    max_group_size = min(max_group_size, (len(known_values) - 1) // 2)
    if max_group_size < 1:
        return mask
    top_indices = np.argpartition(-known_values, max_group_size)[: max_group_size + 1]
    top_indices = known_indices[top_indices[np.argsort(-known_values[top_indices])]]
    gaps = -np.diff(values[top_indices])
    ranges = values[top_indices[1:]] - known_values.min()
    if len(known_values) == 3:
        # The range of two values may be small by chance, so their magnitude is a lower bound for it.
        ranges = np.maximum(ranges, np.abs(np.sort(known_values)[:2]).max()) * (ranges > 0)
    ratios = np.maximum.accumulate(np.broadcast_to(min_gap_ratios, values.shape)[top_indices[:-1]])
    is_wide = (ranges > 0) & (gaps / ratios > ranges)
    if is_wide.any():
        mask[top_indices[: is_wide.argmax() + 1]] = True
    return mask
