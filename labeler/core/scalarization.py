"""Scalarization of several goals into one score, and the Pareto front.

`outcomes` always has shape (rows, goals). A cost is an outcome transformed so that lower is better.
"""

from collections.abc import Sequence

import numpy as np

from labeler.core.arrays import BoolArray, FloatArray
from labeler.core.goals import Goal
from labeler.core.outliers import find_high_outliers
from labeler.core.penalties import EXTREME_GAP_RATIO, detect_penalties
from labeler.core.space import compute_logistic

# The goal keywords that `compute_costs` supports. Any other is interpreted by its aim.
OPTIMIZATION_KEYWORDS = ("max", "min", "target", "limit")
# Values that differ by this fraction of their magnitude differ only by rounding, as a mean can from a limit.
RELATIVE_TOLERANCE = 1e-14
# Small enough to change no printed figure, and large enough to survive rounding.
TIE_BREAK_WEIGHT = 1e-8
# The gap that makes a dominated row an outlier, in ranges of the other rows. A Pareto-optimal row needs
# `EXTREME_GAP_RATIO`.
DOMINATED_GAP_RATIO = 3.0


def compute_distance_to_ideal(goals: Sequence[Goal], outcomes: FloatArray) -> FloatArray:
    """Return a score for each row of `outcomes`, lower being better, on scales from those rows alone.

    Rows within the limits score 0 to 1 and the others 1 to 2. A missing outcome counts as average, and a
    row with a penalty ranks after those without.
    """
    inliers = find_inliers(goals, outcomes)
    distances = compute_distance_ignoring_limits(
        goals, outcomes.T, compute_goal_scales(goals, outcomes[inliers])
    )
    total_weight = sum(goal.weight for goal in goals) or 1.0
    for goal, values in zip(goals, outcomes.T, strict=True):
        if goal.keyword != "limit":
            tie_breakers = _compute_tie_breakers(goal, values, inliers)
            distances += TIE_BREAK_WEIGHT * goal.weight / total_weight * tie_breakers

    is_failure = compute_penalty_mask(goals, outcomes)
    if is_failure.any() and not is_failure.all():
        # A failed run often has low costs in its other goals.
        max_distance = distances[~is_failure].max()
        headroom = max(1 - max_distance, TIE_BREAK_WEIGHT**0.5)
        distances[is_failure] = max_distance + TIE_BREAK_WEIGHT + headroom * distances[is_failure]

    violations = _compute_total_violations(goals, outcomes)
    is_outside = violations > 0
    if is_outside.any():
        # The rank preserves the order where the saturating term runs out of precision.
        sort_keys = np.column_stack([violations, distances])[is_outside]
        ranks = np.unique(sort_keys, axis=0, return_inverse=True)[1]
        rank_offsets = TIE_BREAK_WEIGHT * (2 + ranks.ravel() / len(ranks))
        distances[is_outside] = 2 - 1 / (1 + violations[is_outside]) + rank_offsets
    return distances


def compute_distance_ignoring_limits(
    goals: Sequence[Goal], columns: FloatArray, scales: Sequence[tuple[float, float]]
) -> FloatArray:
    """Return the distance to the ideal point, ignoring limits, of the outcomes in `columns`.

    The first axis of `columns` is the goal, and the result has the remaining axes. `scales` has the
    `(mean, deviation)` of each goal's costs, as from `compute_goal_scale`.
    """
    squared_sums = np.zeros(columns.shape[1:])
    total_weight = 0.0
    for goal, values, (mean, deviation) in zip(goals, columns, scales, strict=True):
        if goal.keyword != "limit":
            z_scores = (compute_costs(goal, values) - mean) / deviation
            squared_sums += goal.weight * compute_logistic(np.where(np.isnan(z_scores), 0.0, z_scores)) ** 2
            total_weight += goal.weight
    return np.sqrt(squared_sums / (total_weight or 1.0))


def is_within_limits(goals: Sequence[Goal], outcomes: FloatArray) -> BoolArray:
    """Return a mask of the rows of `outcomes` that violate no limit. A missing outcome violates none."""
    is_within = np.ones(len(outcomes), dtype=bool)
    for goal, values in zip(goals, outcomes.T, strict=True):
        is_within &= _compute_limit_violations(goal, values) == 0
    return is_within


def clip_to_limits(goal: Goal, values: FloatArray) -> FloatArray:
    """Return `values`, with each one that violates a limit of `goal` replaced by that limit."""
    return np.clip(values, goal.at_least, goal.at_most)


def compute_pareto_mask(goals: Sequence[Goal], outcomes: FloatArray) -> BoolArray:
    """Return a mask of the rows of `outcomes` that no other row dominates.

    Rows outside the limits are eligible only if no row is within them. Each violation is then an objective.
    A missing outcome is worse than any value.
    """
    is_within = is_within_limits(goals, outcomes)
    is_eligible = is_within if is_within.any() else ~is_within
    objectives = [
        np.nan_to_num(compute_costs(goal, values), nan=np.inf)
        for goal, values in zip(goals, outcomes[is_eligible].T, strict=True)
        if goal.keyword != "limit"
    ]
    if not is_within.any():
        goal_violations = map(_compute_limit_violations, goals, outcomes.T, strict=True)
        objectives += [violations for violations in goal_violations if violations.any()]
    pareto_mask = is_eligible.copy()
    if objectives and is_eligible.any():
        pareto_mask[is_eligible] = _compute_nondominated_mask(np.column_stack(objectives))
    return pareto_mask


def compute_costs(goal: Goal, values: FloatArray) -> FloatArray:
    """Return the `values` of `goal`, transformed so that lower is better."""
    if goal.keyword == "target" and goal.target is not None:
        low, high = goal.target
        return np.maximum(_compute_excess(-values, -low), _compute_excess(values, high))
    return -values if goal.keyword == "max" else values


def find_inliers(goals: Sequence[Goal], outcomes: FloatArray) -> BoolArray:
    """Return a mask of the rows that define the goals' scales: those with no penalty and no bad outlier.

    One very bad run would inflate a goal's deviation, so that the other goals alone chose the winner. The
    whole row is excluded, worst rows first, so the scales are the same as before that run.
    """
    inliers = ~compute_penalty_mask(goals, outcomes)
    if inliers.sum() < 2:
        return np.ones(len(outcomes), dtype=bool)
    goal_costs = [
        compute_costs(goal, values)
        for goal, values in zip(goals, outcomes.T, strict=True)
        if goal.keyword != "limit"
    ]
    # The Pareto front is expensive for a large table, and most tables have no outlier.
    if not _find_worst_outliers(goal_costs, inliers, DOMINATED_GAP_RATIO).any():
        return inliers
    gap_ratios = np.where(compute_pareto_mask(goals, outcomes), EXTREME_GAP_RATIO, DOMINATED_GAP_RATIO)
    while (outliers := _find_worst_outliers(goal_costs, inliers, gap_ratios)).any():
        inliers &= ~outliers
    return inliers


def compute_goal_scales(goals: Sequence[Goal], outcomes: FloatArray) -> list[tuple[float, float]]:
    """Return the result of `compute_goal_scale` for each column of `outcomes`."""
    return [compute_goal_scale(goal, values) for goal, values in zip(goals, outcomes.T, strict=True)]


def compute_goal_scale(
    goal: Goal, values: FloatArray, weights: FloatArray | None = None
) -> tuple[float, float]:
    """Return the robust mean and standard deviation of the costs of `values`, excluding penalties."""
    costs = np.where(detect_penalties(goal, values), np.nan, compute_costs(goal, values))
    return compute_robust_moments(costs, weights)


def compute_robust_moments(values: FloatArray, weights: FloatArray | None = None) -> tuple[float, float]:
    """Return the weighted mean and sample standard deviation of `values`, without NaN and extreme outliers.

    The standard deviation is never 0.
    """
    sorted_values = np.sort(values[~np.isnan(values)])
    if len(sorted_values) < 2:
        mean = float(sorted_values.sum())
        return mean, abs(mean) or 1.0
    # Working in units of the largest magnitude keeps the squares from overflowing.
    unit = float(max(-sorted_values[0], sorted_values[-1])) or 1.0
    values = values / unit
    tail_count = max(len(sorted_values) // 10, 1)
    low = float(sorted_values[tail_count]) / unit
    high = float(sorted_values[-1 - tail_count]) / unit
    margin = EXTREME_GAP_RATIO * (high - low) if len(sorted_values) >= 5 and high > low else np.inf
    is_inlier = (values >= low - margin) & (values <= high + margin)
    values = values[is_inlier]
    weights = np.ones(is_inlier.sum()) if weights is None else weights[is_inlier]
    mean = float((values * weights).sum() / weights.sum())
    variance = ((values - mean) ** 2 * weights).sum() / weights.sum() * len(values) / (len(values) - 1)
    deviation = float(np.sqrt(variance))
    return unit * mean, unit * (deviation if deviation > RELATIVE_TOLERANCE * abs(mean) else 1.0)


def compute_penalty_mask(goals: Sequence[Goal], outcomes: FloatArray) -> BoolArray:
    """Return a mask of the rows of `outcomes` with a penalty in a goal whose keyword is not "limit"."""
    penalty_mask = np.zeros(len(outcomes), dtype=bool)
    for goal, values in zip(goals, outcomes.T, strict=True):
        if goal.keyword != "limit":
            penalty_mask |= detect_penalties(goal, values)
    return penalty_mask


def _find_worst_outliers(
    goal_costs: list[FloatArray], inliers: BoolArray, gap_ratios: FloatArray | float
) -> BoolArray:
    """Return a mask of the outliers among `inliers`, for the goal whose range they inflate the most."""
    worst_outliers = np.zeros(len(inliers), dtype=bool)
    min_range_fraction = 1.0
    for all_costs in goal_costs:
        inlier_costs = np.where(inliers, all_costs, np.nan)
        outliers = find_high_outliers(inlier_costs, gap_ratios)
        if not outliers.any():
            continue
        excess_costs = inlier_costs - np.nanmin(inlier_costs)
        range_fraction = np.nanmax(excess_costs[~outliers]) / np.nanmax(excess_costs)
        if range_fraction < min_range_fraction:
            worst_outliers = outliers
            min_range_fraction = range_fraction
    return worst_outliers


def _compute_tie_breakers(goal: Goal, values: FloatArray, inliers: BoolArray) -> FloatArray:
    """Return the relative regret of each of `values`, plus a small multiple of its rank.

    Two labels always have z = ±0.707, so only the regret distinguishes a large gap from a small one. The rank
    separates the values for which the logistic function saturates.
    """
    costs = compute_costs(goal, values)
    is_known = ~np.isnan(costs)
    tie_breakers = np.full(len(costs), 0.5)
    if is_known.any():
        levels, ranks = np.unique(costs[is_known], return_inverse=True)
        is_typical = is_known & inliers & ~detect_penalties(goal, values)
        magnitude = np.abs(costs[is_typical]).max(initial=0.0) or 1.0
        regrets = np.minimum(levels - levels[0], 2 * magnitude) / magnitude
        tie_breakers[is_known] = regrets[ranks] / 2 + 0.01 * ranks / len(levels)
    return tie_breakers


def _compute_limit_violations(goal: Goal, values: FloatArray) -> FloatArray:
    """Return how far each of `values` lies outside the limits of `goal`."""
    violations = np.zeros(len(values))
    if goal.at_least is not None:
        violations = np.fmax(violations, _compute_excess(-values, -goal.at_least))
    if goal.at_most is not None:
        violations = np.fmax(violations, _compute_excess(values, goal.at_most))
    return violations


def _compute_excess(values: FloatArray, bound: float) -> FloatArray:
    """Return `values - bound`, or 0 where that is negative or only a rounding error."""
    excess = values - bound
    return np.where(excess <= RELATIVE_TOLERANCE * abs(bound), 0.0, excess)


def _compute_total_violations(goals: Sequence[Goal], outcomes: FloatArray) -> FloatArray:
    """Return the limit violations of each row of `outcomes`, in standard deviations, summed over `goals`."""
    total_violations = np.zeros(len(outcomes))
    for goal, values in zip(goals, outcomes.T, strict=True):
        violations = _compute_limit_violations(goal, values)
        if violations.any():
            _, deviation = compute_robust_moments(np.where(detect_penalties(goal, values), np.nan, values))
            total_violations += violations / deviation
    return total_violations


def _compute_nondominated_mask(points: FloatArray) -> BoolArray:
    """Return a mask of the non-dominated `points`, lower being better in every column."""
    ranks = np.column_stack([np.unique(column, return_inverse=True)[1] for column in points.T])
    mask = np.zeros(len(points), dtype=bool)
    if ranks.shape[1] == 2:
        # One sweep, since two conflicting goals can put most of a table on the front.
        min_second_ranks = np.full(len(points) + 1, len(points))
        np.minimum.at(min_second_ranks, ranks[:, 0] + 1, ranks[:, 1])
        prefix_minima = np.minimum.accumulate(min_second_ranks)[ranks[:, 0]]
        mask[:] = (ranks[:, 1] < prefix_minima) & (ranks[:, 1] == min_second_ranks[ranks[:, 0] + 1])
        return mask
    # The point with the lowest sum of ranks cannot be dominated, and tends to dominate the most points.
    remaining_indices = np.argsort(ranks.sum(axis=1), kind="stable")
    columns = np.ascontiguousarray(ranks[remaining_indices].T)
    while len(remaining_indices):
        differences = columns - columns[:, :1]
        is_survivor = (differences < 0).any(axis=0)
        mask[remaining_indices[~differences.any(axis=0)]] = True
        remaining_indices = remaining_indices[is_survivor]
        columns = columns[:, is_survivor]
    return mask
