"""Distance to the ideal point, limits, and the Pareto front."""

import numpy as np
import pytest

from labeler.core.goals import Goal
from labeler.core.scalarization import compute_distance_to_ideal, compute_pareto_mask, is_within_limits

YIELD = Goal("yield", "max")
COST = Goal("cost", "min")


def compute_distances(goals, outcomes):
    return compute_distance_to_ideal(
        goals, np.array(outcomes, dtype=float).reshape(len(outcomes), len(goals))
    )


def rank_rows(goals, outcomes):
    return np.argsort(compute_distances(goals, outcomes), kind="stable").tolist()


def test_distance_is_root_mean_square_of_logistic_costs():
    low_cost = 1 / (1 + np.exp(1.7))
    high_cost = 1 / (1 + np.exp(-1.7))
    expected = np.sqrt([(low_cost**2 + 0.25) / 2, (0.25 + low_cost**2) / 2, high_cost**2])
    assert compute_distances([YIELD, COST], [[30, 2], [20, 1], [10, 3]]) == pytest.approx(expected, abs=1e-6)


def test_two_conflicting_rows_are_ranked_by_relative_difference():
    assert rank_rows([YIELD, COST], [[2, 0.030], [95, 0.031]]) == [1, 0]
    assert rank_rows([YIELD, COST], [[94, 0.001], [95, 0.031]]) == [0, 1]


def test_extreme_outlier_preserves_ranking_of_other_rows():
    rng = np.random.default_rng(0)
    outcomes = np.column_stack([rng.uniform(0, 100, 20), rng.uniform(10, 200, 20)])
    before = compute_distances([YIELD, COST], outcomes)
    after = compute_distances([YIELD, COST], np.vstack([outcomes, [50, 60_000]]))[:20]
    assert np.corrcoef(before.argsort().argsort(), after.argsort().argsort())[0, 1] > 0.99


def test_distance_is_strictly_monotonic_for_single_goal():
    values = np.concatenate(
        [-(10.0 ** np.arange(12, 0, -1)), np.linspace(0, 1, 200), 10.0 ** np.arange(1, 13)]
    )
    assert (np.diff(compute_distances([COST], values)) > 0).all()


def test_all_values_in_target_range_score_equally():
    scores = compute_distances([Goal("pH", "target", (6.5, 7.5))], [6.5, 7.4, 8, 5])
    assert scores[0] == scores[1]
    assert scores[1] < scores[2] < scores[3]


def test_weight_decides_between_conflicting_goals():
    outcomes = [[10, 1], [20, 2], [30, 3]]
    assert rank_rows([Goal("yield", "max", weight=5), COST], outcomes)[0] == 2
    assert rank_rows([YIELD, Goal("cost", "min", weight=5)], outcomes)[0] == 0


def test_rows_within_limits_rank_first_and_others_by_violation():
    goals = [YIELD, Goal("cost", "limit", at_most=5)]
    outcomes = [[99, 9], [10, 5], [98, 6], [20, 1]]
    assert rank_rows(goals, outcomes) == [3, 1, 2, 0]
    assert is_within_limits(goals, np.array(outcomes)).tolist() == [False, True, False, True]


def test_empty_and_missing_outcomes_are_scored():
    assert len(compute_distances([YIELD], [])) == 0
    assert rank_rows([YIELD], [1, np.nan, 3]) == [2, 1, 0]


@pytest.mark.parametrize("goal_count", [1, 2, 3, 4])
def test_pareto_mask_matches_brute_force(goal_count):
    outcomes = np.random.default_rng(goal_count).integers(0, 6, (80, goal_count)).astype(float)
    is_dominated = [((outcomes <= row).all(axis=1) & (outcomes < row).any(axis=1)).any() for row in outcomes]
    assert (~compute_pareto_mask([COST] * goal_count, outcomes)).tolist() == is_dominated
