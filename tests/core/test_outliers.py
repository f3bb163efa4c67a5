"""A dominated outlier does not change the scales on which the other rows are ranked."""

import numpy as np
import pytest

from labeler.core.goals import Goal
from labeler.core.scalarization import compute_distance_to_ideal, find_inliers

GOALS = [Goal("loss", "min"), Goal("sec", "min")]
OUTCOMES = [(0.1, 11), (2.3, 10), (0.5, 30)]


def find_winner(goals, outcomes):
    return compute_distance_to_ideal(goals, np.array(outcomes, dtype=float)).argmin()


@pytest.mark.slow
def test_diverged_run_does_not_change_study_winner(create_study):
    study = create_study(goals={"loss": "min", "sec": "min"})
    for row, (loss, sec) in enumerate([*OUTCOMES, (100, 25)], 1):
        study.tell(row, {"loss": loss, "sec": sec})
    assert study.best().row == 1


@pytest.mark.parametrize("row_count", [2, 3])
@pytest.mark.parametrize("outlier", [(100, 25), (15, 25), (100, 1), (1e6, 1e6), (99999, 0)])
def test_outlier_does_not_change_winner(row_count, outlier):
    assert find_winner(GOALS, [*OUTCOMES[:row_count], outlier]) == 0


def test_two_outliers_do_not_change_winner():
    assert find_winner(GOALS, [*OUTCOMES, (100, 25), (120, 20)]) == 0


def test_outlier_in_maximized_goal_does_not_change_winner():
    goals = [Goal("accuracy", "max"), Goal("sec", "min")]
    assert find_winner(goals, [(99.9, 11), (97.7, 10), (99.5, 30), (50, 25)]) == 0


def test_extreme_non_dominated_row_is_inlier():
    outcomes = np.array([(1, 90), (10, 80), (100, 10), (1000, 5)], dtype=float)
    assert find_inliers(GOALS, outcomes).all()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(10))
def test_dominated_outlier_never_changes_winner(seed):
    rng = np.random.default_rng(seed)
    for _ in range(30):
        goal_count = rng.integers(2, 5)
        senses = rng.choice(["min", "max"], goal_count)
        goals = [Goal("goal", sense, weight=rng.choice([1, 1, 3])) for sense in senses]
        signs = np.array([goal.cost_sign for goal in goals])
        costs = rng.lognormal(size=(rng.integers(3, 30), goal_count)) * 10 ** rng.uniform(-2, 2, goal_count)
        outlier = costs.max(axis=0)
        goal_index = rng.integers(goal_count)
        outlier[goal_index] += np.ptp(costs[:, goal_index]) * 10 ** rng.uniform(0.6, 4)
        expected = find_winner(goals, costs * signs)
        assert find_winner(goals, np.vstack([costs, outlier]) * signs) == expected
