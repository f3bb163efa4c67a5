"""The `compare` aim: ranking, picks and stopping advice from pairwise comparisons."""

import numpy as np
import polars as pl
import pytest

from labeler import Study
from labeler.core.evidence import Comparison, PickRequest
from labeler.core.models.preferences import MAX_COMPARISON_COUNT, fit_preferences
from labeler.core.strategies import resolve_strategy
from labeler.core.strategies.harness import pick_batch
from labeler.core.strategies.strategy import Context
from tests.support.comparisons import (
    make_comparison_evidence,
    make_comparison_oracle,
    replay_comparisons,
    replay_crashes,
)
from tests.support.synthetic_tables import SYNTHETIC_TABLE, make_synthetic_table


def make_context(comparisons, table=SYNTHETIC_TABLE):
    return Context(table.space, make_comparison_evidence(comparisons), PickRequest())


def evaluate_stopping(comparisons, table=SYNTHETIC_TABLE):
    context = make_context(comparisons, table)
    return context.aim.evaluate_stopping(context)


def compare_random_pairs(pair_count, error_rate=0, table=SYNTHETIC_TABLE):
    rng = np.random.default_rng(0)
    oracle = make_comparison_oracle(table, 0, error_rate)
    return [oracle(*rng.choice(len(table.space), 2, replace=False).tolist()) for _ in range(pair_count)]


def run_guided_comparisons(budget, **oracle_options):
    oracle = make_comparison_oracle(SYNTHETIC_TABLE, **oracle_options)
    return replay_comparisons(SYNTHETIC_TABLE, "guided", budget, 1, oracle).comparisons


@pytest.mark.parametrize("pair_count", [40, 600])
@pytest.mark.parametrize("error_rate", [0, 0.2])
def test_scores_and_advice_are_independent_of_comparison_order(pair_count, error_rate):
    decisive_comparisons = compare_random_pairs(pair_count, error_rate)
    comparisons = [*decisive_comparisons, Comparison(3, 4, True)]
    reordered = [Comparison(4, 3, True), *reversed(decisive_comparisons)]
    assert make_context(reordered).scores.tolist() == make_context(comparisons).scores.tolist()
    assert evaluate_stopping(reordered) == evaluate_stopping(comparisons)


@pytest.mark.parametrize("pair_count", [60, 1500])
def test_ranking_satisfies_all_consistent_comparisons(pair_count):
    comparisons = compare_random_pairs(pair_count)
    ranks = {row: rank for rank, row in enumerate(make_context(comparisons).ranking.tolist())}
    assert all(ranks[comparison.better] < ranks[comparison.worse] for comparison in comparisons)


def test_model_size_is_bounded_and_scores_use_all_comparisons():
    table = make_synthetic_table(150)
    # The outcomes are independent of the inputs, so only the comparisons of a row can rank it.
    table.outcomes[:] = np.random.default_rng(1).random(table.outcomes.shape)
    model = fit_preferences(table.space, compare_random_pairs(2000, 0.1, table))
    assert len(model.posterior.inverse_cholesky) == MAX_COMPARISON_COUNT
    assert np.corrcoef(model.mean_scores, table.regrets[model.compared_rows])[0, 1] > 0.85


def test_row_with_many_wins_recovers_from_one_wrong_comparison():
    true_ranking = np.argsort(SYNTHETIC_TABLE.regrets).tolist()
    best_row = true_ranking[0]
    poor_row = true_ranking[300]
    wins = [Comparison(best_row, row) for row in true_ranking[10:200:12]]
    wrong_comparison = Comparison(poor_row, best_row)
    evidence = make_comparison_evidence([*wins, wrong_comparison])
    [pick] = pick_batch(resolve_strategy("guided"), SYNTHETIC_TABLE.space, evidence, PickRequest(1, 50, 17))
    assert poor_row in (pick.row, pick.other)
    assert not evaluate_stopping([*wins, *compare_random_pairs(3), wrong_comparison]).can_stop

    next_comparison = make_comparison_oracle(SYNTHETIC_TABLE)(pick.row, pick.other)
    assert make_context([*wins, wrong_comparison, next_comparison]).ranking[0] == best_row


def test_last_comparison_is_between_previously_compared_rows():
    *earlier_comparisons, last_comparison = run_guided_comparisons(20)
    compared_rows = {row for comparison in earlier_comparisons for row in comparison[:2]}
    assert set(last_comparison[:2]) <= compared_rows


@pytest.mark.slow
@pytest.mark.parametrize("failure_field", ["failed", "infeasible"])
def test_pairs_avoid_failure_region(failure_field):
    crash_mask = SYNTHETIC_TABLE.space.values[:, 0] < 0.4
    runs = [replay_crashes(SYNTHETIC_TABLE, crash_mask, failure_field, 25, seed)[1] for seed in range(3)]
    assert np.mean([crash_mask[pairs[10:]].any(axis=1) for pairs in runs]) < 0.3


@pytest.mark.slow
def test_can_stop_with_good_winner_but_not_with_random_answers():
    comparisons = run_guided_comparisons(70)
    assert not evaluate_stopping(comparisons[:10]).can_stop
    assert evaluate_stopping(comparisons).can_stop
    assert SYNTHETIC_TABLE.regrets[make_context(comparisons).ranking[0]] < 0.02

    random_comparisons = run_guided_comparisons(60, seed=1, error_rate=0.5)
    for comparison_count in range(20, 61, 10):
        assert not evaluate_stopping(random_comparisons[:comparison_count]).can_stop


def test_small_table_can_stop_when_only_one_row_is_unbeaten():
    table = make_synthetic_table(4)
    comparisons = [Comparison(0, 1), Comparison(2, 3)]
    assert not evaluate_stopping(comparisons, table).can_stop
    assert evaluate_stopping([*comparisons, Comparison(0, 2)], table).can_stop


@pytest.mark.slow
@pytest.mark.parametrize("failure_field", ["failed", "infeasible"])
def test_study_continues_after_first_rows_and_incumbent_fail(failure_field):
    table = pl.DataFrame([{"heat": heat, "time": time} for heat in range(8) for time in range(8)])
    with Study.create(None, table, compare=True, budget=30) as study:
        for step in range(14):
            [question] = study.ask()
            if step in (0, 1):
                study.tell(question.row, **{failure_field: True})
            elif step in (3, 9):
                study.tell(study.best().row, **{failure_field: True})
            else:
                study.prefer(*sorted((question.row, question.other)))
        assert len(study.ask(3)) == 3
        assert "comparisons may still help" in study.progress().advice
