"""Failures that cluster in a region change the picks, and random failures do not."""

import numpy as np
import pytest

from labeler.core.goals import Goal
from labeler.core.models.failure_model import FailureModel
from labeler.core.space import Space
from tests.support.trials import get_trial_rows, run_trials

RNG = np.random.default_rng(0)
VALUES = np.column_stack([RNG.random((1000, 3)), RNG.integers(6, size=1000)])
SPACE = Space(VALUES, np.arange(4) == 3)
GOALS = (Goal("loss", "min"),)
X, Y, Z, CATEGORY = VALUES.T
LOSS = X + Y + np.where(CATEGORY == 2, 0, 0.25)
FAILURE_MASKS = {
    "edge": X < 0.4,
    "corner": (X < 0.5) & (Y < 0.5),
    "category": CATEGORY == 2,
    "edge and category": (X < 0.2) | (CATEGORY == 2),
    "outside of a circle": np.hypot(X - 0.5, Y - 0.5) > 0.4,
}


def pick_rows(failure_mask, seed, penalty=None, trial_count=30, **evidence_options):
    """Return the rows of a study in which rows in `failure_mask` give `penalty`, or fail if it is None."""

    def measure_row(row):
        return penalty if failure_mask[row] else LOSS[row]

    return get_trial_rows(run_trials(SPACE, GOALS, measure_row, trial_count, seed, **evidence_options))


@pytest.mark.slow
@pytest.mark.parametrize("failure_field", ["failed", "infeasible"])
@pytest.mark.parametrize("region", FAILURE_MASKS)
def test_picks_avoid_failure_region_that_contains_optimum(region, failure_field):
    failure_mask = FAILURE_MASKS[region]
    runs = np.array([pick_rows(failure_mask, seed, failure_field=failure_field) for seed in range(3)])
    best_losses = np.where(failure_mask, np.inf, LOSS)[runs].min(axis=1)
    assert failure_mask[runs].mean() < 0.45
    assert np.median(best_losses) <= np.quantile(LOSS[~failure_mask], 0.02)


@pytest.mark.slow
def test_penalty_of_any_size_gives_same_picks_as_infeasible_row():
    failure_mask = FAILURE_MASKS["edge"]
    expected = pick_rows(failure_mask, 1, failure_field="infeasible").tolist()
    for penalty in (99999, 2.0**31 - 1, 1e300):
        assert pick_rows(failure_mask, 1, penalty, failure_field="infeasible").tolist() == expected


@pytest.mark.slow
def test_failures_guide_picks_before_first_label():
    is_feasible = (X > 0.7) & (Y > 0.6)
    success_counts = [is_feasible[pick_rows(~is_feasible, seed, trial_count=16)].sum() for seed in range(6)]
    assert np.mean(success_counts) > 2 * 16 * is_feasible.mean()


@pytest.mark.slow
def test_search_finds_optimum_despite_random_failures():
    success_count = 0
    for seed in range(8):
        failure_mask = (np.random.default_rng(seed + 1).random(1000) < 0.15) & (LOSS.min() < LOSS)
        if LOSS.argmin() in pick_rows(failure_mask, seed, trial_count=20):
            success_count += 1
    assert success_count >= 7


@pytest.mark.parametrize("trial_count", [60, 900])
def test_model_predicts_failure_only_for_clustered_failures(trial_count):
    def predict_failure_probabilities(failure_mask):
        has_failed = failure_mask[:trial_count]
        model = FailureModel(SPACE, np.flatnonzero(~has_failed), np.flatnonzero(has_failed))
        return 1 - np.exp(model.compute_log_success_probability(np.arange(1000)))

    random_mask = np.random.default_rng(1).random(1000) < 0.1
    assert predict_failure_probabilities(random_mask).mean() < 0.03
    region_mask = X + Z > 1.2
    assert np.mean((predict_failure_probabilities(region_mask) > 0.5) == region_mask) > 0.9


def test_identical_rows_are_all_picked_when_some_fail():
    space = Space(np.ones((8, 2)), np.array([False, True]))
    trials = run_trials(space, GOALS, lambda row: None if row % 2 else row, 8)
    assert len(set(get_trial_rows(trials))) == 8
