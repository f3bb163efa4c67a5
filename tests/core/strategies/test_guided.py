"""The guided strategy on difficult tables and with each kind of goal. A numerical warning fails a test."""

from dataclasses import replace

import numpy as np
import pytest

from labeler.core.aims.gaussian_acquisition import find_approximate_neighbors
from labeler.core.evidence import Evidence, PickRequest
from labeler.core.goals import Goal
from labeler.core.models.forecasts import predict_goal
from labeler.core.space import Space
from labeler.core.strategies.guided import GuidedDescent
from labeler.core.strategies.harness import pick_batch
from labeler.simulation import LabelledTable, replay

LOSS_GOALS = (Goal("loss", "min"),)


def sample_uniform(row_count, column_count, seed=0):
    return np.random.default_rng(seed).random((row_count, column_count))


def make_table(values, *outcome_columns, goals=LOSS_GOALS, categorical_columns=()):
    space = Space(values, np.isin(np.arange(values.shape[1]), categorical_columns))
    return LabelledTable("synthetic", space, goals, np.column_stack(outcome_columns))


def compute_best_quantile(table, rows):
    """Return the fraction of `table` that is better than the best of `rows`."""
    return np.mean(table.regrets < table.regrets[rows].min())


def get_picked_rows(picks):
    return np.array([pick.row for pick in picks], dtype=np.int64)


def run_study(table, budget, seed=1, is_feasible=None, known_outcomes=None):
    """Return the picks of a study in which only the rows in the mask `is_feasible` have outcomes."""
    if is_feasible is None:
        is_feasible = np.ones(len(table.space), dtype=bool)
    picks = []
    while len(picks) < budget:
        rows = get_picked_rows(picks)
        evidence = table.build_evidence(rows[is_feasible[rows]])
        evidence = replace(evidence, infeasible=rows[~is_feasible[rows]], known_outcomes=known_outcomes)
        request = PickRequest(seed, budget, len(picks), state=picks[-1].state if picks else None)
        picks += pick_batch(GuidedDescent(), table.space, evidence, request)
    return picks


@pytest.mark.slow
def test_picks_cover_all_quadrants_when_outcome_is_constant():
    values = sample_uniform(500, 2)
    rows = replay(make_table(values, np.full(500, 7.0)), "guided", 16, 1)
    quadrant_counts, _, _ = np.histogram2d(*values[rows].T, bins=2, range=[[0, 1], [0, 1]])
    assert (quadrant_counts >= 2).all()


@pytest.mark.slow
def test_finds_optimum_of_single_input():
    values = sample_uniform(1000, 1)
    table = make_table(values, np.abs(values[:, 0] - 0.3))
    assert compute_best_quantile(table, replay(table, "guided", 15, 1)) < 0.01


@pytest.mark.slow
def test_finds_good_rows_when_2_of_1000_inputs_are_relevant():
    values = sample_uniform(600, 1000)
    table = make_table(values, 2 * values[:, 17] + values[:, 900])
    assert table.regrets[replay(table, "guided", 40, 1)[-10:]].mean() < 0.5


@pytest.mark.slow
def test_finds_optimum_despite_input_with_5000_categories():
    values = np.column_stack([np.arange(10_000) % 5000, sample_uniform(10_000, 2)])
    table = make_table(values, (values[:, 1] - 0.6) ** 2 + values[:, 2], categorical_columns=[0])
    assert compute_best_quantile(table, replay(table, "guided", 20, 1)) < 0.005


@pytest.mark.slow
@pytest.mark.parametrize(("sense", "sign"), [("min", -1), ("max", 1)])
def test_finds_optimum_of_outcome_spanning_12_orders_of_magnitude(sense, sign):
    values = sample_uniform(2000, 3)
    exponents = 6 * (values[:, 0] + values[:, 1]) - 6
    rows = replay(make_table(values, 10**exponents, goals=(Goal("speed", sense),)), "guided", 25, 1)
    assert (sign * exponents[rows]).max() > 5.5


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_finds_optimum_at_extreme_outcome_scale(scale):
    values = sample_uniform(500, 3)
    table = make_table(values, values[:, 0] + values[:, 1])
    rows = replay(replace(table, outcomes=table.outcomes * scale), "guided", 12, 1)
    assert compute_best_quantile(table, rows) < 0.01


def test_picks_good_unlabelled_rows_after_5000_prior_labels():
    values = sample_uniform(8000, 6)
    table = make_table(values, ((values[:, :3] - 0.4) ** 2).sum(axis=1))
    request = PickRequest(1, 50, 0, question_count=3)
    for pick in pick_batch(GuidedDescent(), table.space, table.build_evidence(range(5000)), request):
        assert pick.row >= 5000
        assert compute_best_quantile(table, [pick.row]) < 0.02


@pytest.mark.slow
def test_large_table_is_searched_beyond_one_sample():
    values = sample_uniform(200_000, 3)
    table = make_table(values, values.sum(axis=1))
    assert compute_best_quantile(table, replay(table, "guided", 24, 1)) < 3 / 200_000


def test_approximate_neighbors_have_same_category_and_similar_number():
    values = np.column_stack([np.arange(50_000) % 5, sample_uniform(50_000, 1), np.full(50_000, np.nan)])
    space = Space(values, np.array([True, False, False]))
    rows = find_approximate_neighbors(space, 7, np.array([2, 0, 1]), 2000, np.random.default_rng(0))
    assert 100 < len(rows) <= 2000
    assert (values[rows, 0] == values[7, 0]).all()
    assert np.abs(values[rows, 1] - values[7, 1]).max() < 0.2


def test_picks_use_outcome_known_in_advance():
    values = sample_uniform(1000, 3)
    prices = sample_uniform(1000, 1, seed=1)[:, 0]
    table = make_table(
        values, values[:, 0] + values[:, 1], prices, goals=(Goal("yield"), Goal("price", "min"))
    )
    picks = run_study(table, 15, known_outcomes=np.column_stack([np.full(1000, np.nan), prices]))
    rows = get_picked_rows(picks)
    assert prices[rows[4:]].mean() < 0.2
    assert compute_best_quantile(table, rows) < 0.003
    assert list(picks[-1].forecasts) == ["yield"]


@pytest.mark.slow
def test_picks_avoid_infeasible_region():
    values = sample_uniform(1000, 3)
    table = make_table(values, values[:, 0] + values[:, 1])
    is_feasible = values[:, 0] > 0.4
    rows = get_picked_rows(run_study(table, 30, is_feasible=is_feasible))
    assert is_feasible[rows].mean() > 0.6
    assert table.outcomes[rows[is_feasible[rows]]].min() <= np.quantile(table.outcomes[is_feasible], 0.01)


def test_search_continues_until_a_row_is_feasible():
    values = sample_uniform(300, 2)
    is_feasible = values[:, 0] + values[:, 1] > 1.6
    picks = run_study(make_table(values, values[:, 0]), 15, is_feasible=is_feasible)
    assert is_feasible[get_picked_rows(picks)].any()


@pytest.mark.slow
def test_picks_approach_active_limit_and_find_constrained_optimum():
    values = sample_uniform(2000, 3)
    goals = (Goal("yield"), Goal("heat", "limit", at_most=0.5))
    table = make_table(values, 2 * values[:, 0] + values[:, 1], values[:, 0] + values[:, 2] / 2, goals=goals)
    rows = replay(table, "guided", 25, 1)
    assert np.median(np.abs(table.outcomes[rows[5:], 1] - 0.5)) < 0.05
    assert compute_best_quantile(table, rows) < 0.002


@pytest.mark.slow
def test_finds_row_near_target_value():
    values = sample_uniform(2000, 4)
    acidity = 10 * values[:, 0] + 4 * values[:, 1]
    rows = replay(make_table(values, acidity, goals=(Goal("pH", "target", (3.0, 3.0)),)), "guided", 20, 1)
    assert np.abs(acidity[rows] - 3).min() < 0.05


@pytest.mark.slow
def test_goal_weight_selects_end_of_pareto_front():
    values = sample_uniform(500, 2)
    for weight, expected_yield in [(10, 1), (0.1, 0)]:
        goals = (Goal("yield", weight=weight), Goal("cost", "min"))
        table = make_table(values, values[:, 0], values[:, 0] + values[:, 1], goals=goals)
        rows = replay(table, "guided", 14, 1)
        assert abs(np.median(values[rows[6:], 0]) - expected_yield) < 0.25


def test_picks_tolerate_missing_outcomes():
    values = sample_uniform(500, 3)
    table = make_table(values, *values.T, goals=tuple(Goal(name, "min") for name in "abc"))
    evidence = table.build_evidence(range(20))
    evidence.outcomes[::3, 1] = np.nan
    evidence.outcomes[:, 2] = np.nan
    [pick] = pick_batch(GuidedDescent(), table.space, evidence, PickRequest(1, 50, 20))
    assert values[pick.row, :2].max() < 0.25
    assert list(pick.forecasts) == ["a", "b"]


def test_batch_is_diverse_and_equals_sequential_picks_with_pending_rows():
    values = sample_uniform(3000, 2)
    table = make_table(values, np.sin(5 * values[:, 0]) + np.cos(6 * values[:, 1]))
    evidence = table.build_evidence(range(6))
    request = PickRequest(1, 50, 6, question_count=6)
    rows = get_picked_rows(pick_batch(GuidedDescent(), table.space, evidence, request))
    distances = np.linalg.norm(values[rows, np.newaxis] - values[rows], axis=2)
    assert distances[np.triu_indices(6, 1)].min() > 0.05

    request = replace(request, question_count=3, pending_rows=tuple(rows[:3]))
    remaining_rows = get_picked_rows(pick_batch(GuidedDescent(), table.space, evidence, request))
    assert remaining_rows.tolist() == rows[3:].tolist()


@pytest.mark.slow
def test_forecast_intervals_have_about_80_percent_coverage():
    values = sample_uniform(1000, 4)
    noise = np.random.default_rng(1).normal(0, 3, 1000)
    table = make_table(values, 100 + 40 * values[:, 0] * values[:, 1] + 10 * np.sin(6 * values[:, 2]) + noise)
    is_covered = []
    for seed in range(4):
        for pick in run_study(table, 30, seed)[4:]:
            forecast = pick.forecasts["loss"]
            is_covered.append(forecast.low <= table.outcomes[pick.row, 0] <= forecast.high)
    assert 0.68 < np.mean(is_covered) < 0.92


def test_predictions_are_in_goal_units_and_require_minimum_label_count():
    values = sample_uniform(300, 3)
    new_values = sample_uniform(200, 3, seed=1)
    outcomes = np.column_stack([500 * values[:40, 0], values[:40, 1], np.ceil(5 * values[:40, 2])])
    outcomes[3:, 1] = np.nan
    goals = (Goal("mass"), Goal("cost"), Goal("stars", words=tuple("12345")))
    space = Space(values, np.zeros(3, dtype=bool))
    evidence = Evidence(goals, np.arange(40), outcomes)
    mass, cost, stars = (predict_goal(space, evidence, index, new_values).value for index in range(3))
    assert np.abs(mass - 500 * new_values[:, 0]).mean() < 10
    assert np.isnan(cost).all()
    assert 1 <= stars.min() < 1.5
    assert 4.5 < stars.max() <= 5
