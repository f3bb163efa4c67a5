"""Noisy measurements: denoised estimates, their intervals, and replicates."""

from dataclasses import replace

import numpy as np
import pytest

from labeler.core.evidence import PickRequest
from labeler.core.goals import Goal
from labeler.core.space import Space
from labeler.core.strategies import BUILT_IN_STRATEGIES, resolve_strategy
from labeler.core.strategies.harness import pick_batch
from tests.support.trials import get_trial_rows, make_evidence, make_problem, run_trials

VALUES = np.random.default_rng(0).random((6000, 3))
SPACE = Space(VALUES[:400], np.zeros(3, dtype=bool))
NOISY_GOALS = (Goal("loss", "min", is_noisy=True),)
NOISELESS_GOALS = (Goal("loss", "min"),)
LOSS = 100 * VALUES[:, 0] + 30 * VALUES[:, 1]


def make_noisy_oracle(truth, noise_std, seed=0):
    rng = np.random.default_rng(seed)
    return lambda row: truth[row] + rng.normal(0, noise_std, np.shape(truth[row]))


def measure_rows(truth, rows, noise_std=10, seed=0):
    measure_row = make_noisy_oracle(truth, noise_std, seed)
    return [(row, measure_row(row)) for row in rows]


def estimate_outcomes(goals, trials, space=SPACE):
    problem = make_problem(space, goals, trials)
    return problem.aim.estimate_outcomes(problem)


def test_estimates_require_noisy_goal_or_differing_replicates():
    trials = measure_rows(LOSS, range(10))
    assert estimate_outcomes(NOISELESS_GOALS, trials) == {}
    assert estimate_outcomes(NOISELESS_GOALS, [*trials, trials[0]]) == {}
    assert estimate_outcomes(NOISY_GOALS, trials[:2]) == {}
    assert list(estimate_outcomes(NOISY_GOALS, trials)) == ["loss"]
    assert list(estimate_outcomes(NOISELESS_GOALS, [*trials, (0, 3.0)])) == ["loss"]


def test_single_extreme_measurement_does_not_outrank_replicated_row():
    best_row = LOSS[:40].argmin()
    median_row = LOSS[:40].argsort()[20]
    trials = measure_rows(LOSS, [*np.delete(np.arange(40), median_row), *[best_row] * 5], 15)
    extreme_loss = min(loss for row, loss in trials if row == best_row) - 1
    problem = make_problem(SPACE, NOISELESS_GOALS, [*trials, (median_row, extreme_loss)])
    assert problem.feasible_rows[problem.evidence.outcomes.argmin()] == median_row
    assert problem.ranking[0] != median_row


@pytest.mark.slow
@pytest.mark.parametrize(
    "losses", [LOSS, np.maximum(LOSS, 60), np.zeros(400)], ids=["slope", "floor", "flat"]
)
@pytest.mark.parametrize(("sense", "sign"), [("min", 1), ("max", -1)])
def test_winner_estimate_is_unbiased_and_intervals_are_calibrated(losses, sense, sign):
    goals = (Goal("loss", sense, is_noisy=True),)
    truth = sign * losses
    winner_errors = []
    is_covered = []
    for seed in range(30):
        rows = np.random.default_rng(seed).choice(400, 40, replace=False)
        problem = make_problem(SPACE, goals, measure_rows(truth, [*rows, *rows[:8]], seed=seed))
        estimate = problem.aim.estimate_outcomes(problem)["loss"]
        winner_errors.append((estimate.value - truth[rows])[problem.scores.argmin()])
        is_covered.append((estimate.low <= truth[rows]) & (truth[rows] <= estimate.high))
    assert abs(np.mean(winner_errors)) < 6
    assert 0.7 < np.mean(is_covered) < 0.98


def test_estimates_have_small_relative_error_under_multiplicative_noise():
    truth = 10 ** (5 * VALUES[:, 0])
    rng = np.random.default_rng(0)
    trials = [(row, truth[row] * rng.lognormal(0, 0.1)) for row in [*range(30), *range(10)]]
    assert estimate_outcomes(NOISY_GOALS, trials)["loss"].value == pytest.approx(truth[:30], rel=0.35)


def test_probability_of_satisfying_limits_is_calibrated():
    goals = (Goal("heat", "limit", at_least=50, at_most=70, is_noisy=True),)
    rows = np.arange(200)
    probabilities = estimate_outcomes(goals, measure_rows(LOSS, [*rows, *rows[:20]], 20))["heat"].confidence
    is_within_limits = (LOSS[rows] >= 50) & (LOSS[rows] <= 70)
    assert probabilities.mean() == pytest.approx(is_within_limits.mean(), abs=0.05)
    assert is_within_limits[probabilities > 0.6].mean() > 0.6
    assert is_within_limits[probabilities < 0.1].mean() < 0.1


@pytest.mark.slow
def test_estimates_of_6000_rows_are_more_accurate_than_measurements():
    trials = measure_rows(LOSS, range(6000))
    estimate = estimate_outcomes(NOISY_GOALS, trials, Space(VALUES, SPACE.symbolic))["loss"]
    assert np.std(estimate.value - LOSS) < 7
    assert np.mean((estimate.low <= LOSS) & (estimate.high >= LOSS)) > 0.7


def test_penalty_and_missing_outcome_have_no_estimate_and_penalty_ranks_last():
    problem = make_problem(SPACE, NOISY_GOALS, [*measure_rows(LOSS, range(12)), (12, np.nan), (13, 99999)])
    estimate = problem.aim.estimate_outcomes(problem)["loss"]
    assert np.isnan(estimate.value).tolist() == [False] * 12 + [True] * 2
    assert problem.ranking[-1] == 13


@pytest.mark.parametrize(
    "trials", [[(0, 5.0)] * 4, [(row, 0.0) for row in range(6)], measure_rows(LOSS, [0] * 5)]
)
def test_estimate_is_mean_for_single_row_or_equal_measurements(trials):
    expected = np.mean([loss for _, loss in trials])
    assert estimate_outcomes(NOISY_GOALS, trials)["loss"].value == pytest.approx(expected, rel=0.05, abs=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("batch_size", [1, 5])
def test_good_rows_are_replicated_only_for_noisy_goal(batch_size):
    trials = run_trials(SPACE, NOISY_GOALS, make_noisy_oracle(LOSS, 15), 40, batch_size=batch_size)
    rows = get_trial_rows(trials)
    replicated_rows = np.flatnonzero(np.bincount(rows) > 1)
    assert 3 <= 40 - len(set(rows)) <= 20
    assert np.median(LOSS[replicated_rows]) < np.quantile(LOSS, 0.1)
    assert all(len(set(batch)) == batch_size for batch in rows.reshape(-1, batch_size))

    trials = run_trials(SPACE, NOISELESS_GOALS, make_noisy_oracle(LOSS, 15), 40, batch_size=batch_size)
    assert len(set(get_trial_rows(trials))) == 40


def test_clear_winner_is_not_replicated_while_unlabelled_rows_remain():
    truth = np.where(np.arange(6000) == 0, -300, LOSS)
    evidence = make_evidence(NOISY_GOALS, measure_rows(truth, [*range(20), *range(6)], 1))
    [pick] = pick_batch(resolve_strategy("guided"), SPACE, evidence, PickRequest(1, 27, 26))
    assert pick.row >= 20


def test_best_row_near_noisy_limit_is_replicated():
    goals = (Goal("loss", "min"), Goal("heat", "limit", at_most=50, is_noisy=True))
    true_heat = np.random.default_rng(0).choice([20.0, 80.0], 400)
    heat_trials = measure_rows(true_heat, [*range(1, 20), *range(1, 8)], 4)
    trials = [(row, [LOSS[row], heat]) for row, heat in heat_trials]
    evidence = make_evidence(goals, [*trials, (0, [-50, 51])])
    [pick] = pick_batch(resolve_strategy("guided"), SPACE, evidence, PickRequest(1, 28, 27))
    assert pick.row == 0


@pytest.mark.parametrize("strategy_name", BUILT_IN_STRATEGIES)
def test_fully_labelled_table_is_replicated_except_pending_and_blocked_rows(strategy_name):
    strategy = resolve_strategy(strategy_name)
    space = Space(VALUES[:6], SPACE.symbolic)
    evidence = make_evidence(NOISY_GOALS, measure_rows(LOSS, range(6)))
    request = PickRequest(1, 50, 6, question_count=9, pending_rows=(0,), blocked_rows=(1,))
    assert sorted(pick.row for pick in pick_batch(strategy, space, evidence, request)) == [2, 3, 4, 5]
    assert not pick_batch(strategy, space, replace(evidence, goals=NOISELESS_GOALS), request)


@pytest.mark.slow
@pytest.mark.parametrize("row_count", [1, 2, 5])
def test_table_smaller_than_budget_spends_budget_on_replicates(row_count):
    space = Space(VALUES[:row_count], SPACE.symbolic)
    rows = get_trial_rows(run_trials(space, NOISY_GOALS, make_noisy_oracle(LOSS, 5), 15))
    assert len(rows) == 15
    assert len(set(rows)) == row_count
