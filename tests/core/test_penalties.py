"""Detection of penalty values, such as 99999, and their effect on scales and ranking."""

import numpy as np
import pytest

from labeler.core.goals import Goal
from labeler.core.models.warp import RankWarp
from labeler.core.penalties import detect_penalties
from labeler.core.scalarization import compute_distance_to_ideal, compute_goal_scale, compute_pareto_mask

MIN_GOAL = Goal("a", "min")
MAX_GOAL = Goal("b", "max")
TARGET_GOAL = Goal("c", "target", (40, 50))
REGULAR_VALUES = np.array([1.0, 90, 40, 60, 20, 70])


@pytest.mark.parametrize("penalty", [2147483647, 1e9, 99999, 999, 1e300, 2.0**63, 3600])
@pytest.mark.parametrize("penalty_count", [2, 6, 60])
@pytest.mark.parametrize(
    ("goal", "sign"), [(MIN_GOAL, 1), (MAX_GOAL, -1), (TARGET_GOAL, 1), (TARGET_GOAL, -1)]
)
def test_penalties_do_not_change_goal_scale(goal, sign, penalty_count, penalty):
    values = np.append(REGULAR_VALUES, [sign * penalty] * penalty_count)
    assert compute_goal_scale(goal, values) == pytest.approx(compute_goal_scale(goal, REGULAR_VALUES))


@pytest.mark.parametrize("penalties", [[99999, 1e9, 2147483647], [50010, 99999, 99999], [1e9 + 3, 1e9 + 8]])
def test_distinct_or_averaged_penalties_are_detected(penalties):
    expected = [False] * len(REGULAR_VALUES) + [True] * len(penalties)
    assert detect_penalties(MIN_GOAL, np.append(REGULAR_VALUES, penalties)).tolist() == expected


@pytest.mark.parametrize("seed", range(20))
def test_heavy_tail_or_second_cluster_is_not_penalty(seed):
    rng = np.random.default_rng(seed)
    clusters = np.append(rng.uniform(1, 2, 10), rng.uniform(900, 1100, 10))
    for values in (rng.lognormal(0, 3, 20), clusters, clusters.round(), rng.integers(0, 2, 20) * 100.0):
        assert not detect_penalties(MIN_GOAL, values).any()


def test_row_with_penalty_ranks_last_despite_other_goals():
    outcomes = np.array([[1, 9, 9], [5, 5, 5], [9, 4, 4], [99999, 0, 0]], dtype=float)
    assert compute_distance_to_ideal([MIN_GOAL] * 3, outcomes).argmax() == 3


def test_displayed_prediction_is_regular_value_or_penalty():
    warp = RankWarp(np.append(REGULAR_VALUES, [1e9] * 4), MIN_GOAL)
    predictions = warp.invert_for_display(np.linspace(-3, 3, 200))
    assert ((predictions < 200) | (predictions == 1e9)).all()
    assert predictions[-1] == 1e9


@pytest.mark.parametrize("seed", range(200))
def test_pareto_front_contains_winner(seed):
    rng = np.random.default_rng(seed)
    goals = [
        Goal("g", sense, (2, 3), weight=rng.choice([0.1, 1, 9]), at_most=rng.choice([None, -1, 2]))
        for sense in rng.choice(["min", "max", "target", "limit"], 3)
    ]
    outcomes = rng.choice([0, 1, 2, 3, 5, 8, 1e9], (rng.integers(1, 12), 3))
    assert compute_pareto_mask(goals, outcomes)[compute_distance_to_ideal(goals, outcomes).argmin()]


@pytest.mark.parametrize(
    ("goal", "values"),
    [
        (MIN_GOAL, [185, 190, 195, 255, 260, 999, 999, 999]),
        (MIN_GOAL, [100.1, 100.2, 100.3, 100.4, 100.5, 120, 120]),
        (MIN_GOAL, [9000, 9001, 9002, 9003, 9004, 10000]),
        (MIN_GOAL, [9000, 9500, 10500, 32767]),
        (MAX_GOAL, [0.921, 0.922, 0.923, 0.924, 0.925, 0.1, 0.1]),
    ],
)
def test_value_of_same_order_of_magnitude_is_not_penalty(goal, values):
    assert not detect_penalties(goal, np.array(values, dtype=float)).any()


def test_999_is_penalty_among_percentages():
    assert detect_penalties(MIN_GOAL, np.array([0.0, 40, 100, 999])).tolist() == [False, False, False, True]
