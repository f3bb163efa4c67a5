"""The order of a tree's branches."""

from typing import NamedTuple

import numpy as np

from labeler.core.arrays import FloatArray, IntArray
from labeler.core.goals import Goal
from labeler.core.penalties import clip_penalties
from labeler.core.scalarization import clip_to_limits, compute_costs, is_within_limits
from labeler.explanation.target import TreeTarget

# A branch in which at least this fraction of the rows failed ranks after every other.
FAILURE_FRACTION = 0.5


class BranchRank(NamedTuple):
    """A sort key, where lower is better."""

    is_disallowed: bool
    is_failing: bool
    mean_cost: float


class BranchRanker:
    """Ranks sets of a target's rows by their mean score or, with one goal, by their mean of that goal."""

    def __init__(self, target: TreeTarget) -> None:
        self._target = target
        goal = target.sole_goal
        self._ranks_by_goal = goal is not None and goal.keyword != "limit"
        self._costs = target.costs
        if goal is not None and self._ranks_by_goal:
            self._costs = _compute_goal_costs(goal, target.outcomes[:, 0])
            self._sorted_costs = np.sort(self._costs)
            self._sorted_scores = np.sort(target.values)

    def compute_rank(self, member_indices: IntArray, *, is_disallowed: bool = False) -> BranchRank:
        """Return the sort key of the target rows at `member_indices`."""
        if self._costs is None or not len(member_indices):
            return BranchRank(is_disallowed, False, 0.0)
        failure_fraction = (
            self._target.failed_mask[member_indices].mean() if self._target.has_best_row else 0.0
        )
        is_failing = bool(failure_fraction >= FAILURE_FRACTION)
        return BranchRank(is_disallowed, is_failing, float(self._costs[member_indices].mean()))

    def compute_score(self, member_indices: IntArray) -> float:
        """Return the mean score of the target rows at `member_indices`.

        With one goal that is not a limit, return the score interpolated at the rows' mean cost instead, or
        the worst score if their rank `is_failing`.
        """
        if not self._ranks_by_goal:
            return float(self._target.values[member_indices].mean())
        rank = self.compute_rank(member_indices)
        cost = np.inf if rank.is_failing else rank.mean_cost
        return float(np.interp(cost, self._sorted_costs, self._sorted_scores))


def _compute_goal_costs(goal: Goal, values: FloatArray) -> FloatArray:
    """Return costs in the goal's units. Infeasible rows and rows outside a limit cost the most."""
    values = clip_penalties(goal, values)
    goal_costs = compute_costs(goal, values)
    is_known = ~np.isnan(values)
    if not is_known.any():
        return np.zeros(len(values))
    is_within = is_within_limits([goal], values[:, np.newaxis])
    if not is_within.all():
        violations = np.abs(values - clip_to_limits(goal, values))
        worst_within = goal_costs[is_within & is_known].max(initial=goal_costs[is_known].min())
        bounds = compute_costs(goal, clip_to_limits(goal, values))
        goal_costs = np.where(is_within, goal_costs, np.maximum(bounds, worst_within) + violations)
    # An infeasible row has no value, and is treated as `clip_penalties` treats a penalty.
    known_costs = goal_costs[is_known]
    return np.where(is_known, goal_costs, known_costs.max() + (np.ptp(known_costs) or 1.0))
