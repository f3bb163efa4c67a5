"""Penalties: values such as 99999 that stand for a failure, and say nothing about a goal's scale."""

import math

import numpy as np

from labeler.core.arrays import BoolArray, FloatArray, IntArray
from labeler.core.goals import Goal

# The gap below a sentinel such as 99999, as a multiple of the magnitude of the real values.
SENTINEL_GAP_RATIO = 2.0
# The same for a value that is only round or repeated.
EXTREME_GAP_RATIO = 20.0
# The same for any value of at least `MIN_HUGE_VALUE`.
HUGE_VALUE_GAP_RATIO = 1e5
MIN_HUGE_VALUE = 1e8
# A penalty is at least this multiple of the real values' magnitude: one order, as from 100 to 999.
MIN_MAGNITUDE_RATIO = 9.9
# With fewer distinct real values than this, their range is a poor estimate of the goal's.
MIN_LEVEL_COUNT = 5
# A penalty that is averaged with a row's real replicates keeps at least this fraction of its magnitude.
MIN_AVERAGED_FRACTION = 0.1


def detect_penalties(goal: Goal, values: FloatArray) -> BoolArray:
    """Return a mask of the penalties among the `values` of `goal`, however many there are.

    They lie beyond a wide gap at the goal's bad end, and are of a higher order of magnitude than the real
    values. They must also be sentinels such as 99999, mostly one repeated value, or above `MIN_HUGE_VALUE`.
    """
    is_penalty = np.zeros(len(values), dtype=bool)
    if not goal.words:
        for sign in {"min": (1,), "max": (-1,)}.get(goal.keyword, (1, -1, 1)):
            threshold = _find_penalty_threshold(sign * values[~is_penalty & ~np.isnan(values)])
            is_penalty |= sign * values >= threshold
    if goal.target:
        is_penalty &= (values < goal.target[0]) | (values > goal.target[1])
    return is_penalty


def clip_penalties(goal: Goal, values: FloatArray) -> FloatArray:
    """Return `values` with each penalty moved to just beyond the real values. The order is preserved."""
    is_penalty = detect_penalties(goal, values)
    if not is_penalty.any():
        return values
    real_values = np.append(values[~is_penalty], goal.target or ())
    low = float(np.nanmin(real_values))
    high = float(np.nanmax(real_values))
    clipped_values = values.copy()
    for is_beyond, bound, sign in ((values > high, high, 1), (values < low, low, -1)):
        mask = is_penalty & is_beyond
        levels, ranks = np.unique(sign * values[mask], return_inverse=True)
        margin = high - low or abs(bound) or 1.0
        clipped_values[mask] = bound + sign * margin * (1 + ranks / max(len(levels), 1))
    return clipped_values


def _find_penalty_threshold(costs: FloatArray) -> float:
    """Return the lowest penalty among `costs`, where higher is worse, or infinity if there is none."""
    levels, counts = np.unique(costs, return_counts=True)
    if len(levels) < 2:
        return math.inf
    # For each gap between consecutive levels: the range and the magnitude of the levels below it.
    widths = levels[:-1] - levels[0]
    magnitudes = np.maximum(widths, np.maximum(abs(levels[0]), np.abs(levels[:-1])))
    gaps = np.diff(levels)
    for index in np.flatnonzero(gaps > SENTINEL_GAP_RATIO * widths).tolist():
        gap = float(gaps[index])
        magnitude = float(magnitudes[index])
        threshold = float(levels[index + 1])
        if abs(threshold) < MIN_MAGNITUDE_RATIO * magnitude:
            continue
        scale = float(widths[index]) if index + 1 >= MIN_LEVEL_COUNT else magnitude
        is_extreme_gap = gap > EXTREME_GAP_RATIO * scale
        is_sentinel_gap = gap > SENTINEL_GAP_RATIO * magnitude
        tail_levels = levels[index + 1 :]
        tail_counts = counts[index + 1 :]
        if (
            (is_sentinel_gap and _is_mostly_sentinels(tail_levels, tail_counts, is_extreme_gap))
            or (is_extreme_gap and index >= 2 and _is_highest_level_dominant(tail_levels, tail_counts))
            or (threshold >= MIN_HUGE_VALUE and gap > HUGE_VALUE_GAP_RATIO * magnitude > 0)
        ):
            return threshold
    return math.inf


def _is_mostly_sentinels(levels: FloatArray, counts: IntArray, is_extreme_gap: bool) -> bool:
    """Return whether sentinels such as 999 or 32767 make up half or more of `levels`, weighted by `counts`.

    Exact powers of ten and two count only if `is_extreme_gap`, as real values can be round too.
    """
    magnitudes = np.maximum(np.abs(levels), 1.0)
    is_sentinel = (magnitudes >= 999) & (_is_power(magnitudes + 1, 10) | (magnitudes >= 1e30))
    is_sentinel |= (magnitudes >= 2**15 - 1) & (magnitudes < 2**53) & _is_power(magnitudes + 1, 2)
    if is_extreme_gap:
        is_sentinel |= (magnitudes >= 1e4) & _is_power(magnitudes, 10)
        is_sentinel |= (magnitudes >= 2**31) & _is_power(magnitudes, 2)
    is_majority = 2 * counts[is_sentinel].sum() >= counts.sum()
    return bool(is_majority and magnitudes[0] >= MIN_AVERAGED_FRACTION * magnitudes[is_sentinel][0])


def _is_highest_level_dominant(levels: FloatArray, counts: IntArray) -> bool:
    """Return whether the highest of `levels`, such as a timeout, is repeated and has most of the `counts`."""
    return bool(counts[-1] > 1 and counts[-1] >= 0.75 * counts.sum() and len(levels) <= 3)


def _is_power(values: FloatArray, base: float) -> BoolArray:
    """Return a mask of the `values` that are integer powers of `base`."""
    is_power: BoolArray = base ** np.round(np.log(values) / np.log(base)) == values
    return is_power
